# ---- Programs

# download NAME HOST/PATH CHECKSUMS leaves the file in $KEPT/download, verified by SHA256_NAME or by the list beside it.
download() {
  local url=${env[DOWNLOAD_MIRROR]:-https:/}/$2 want=${env[SHA256_$1]-} got
  local get=(curl -fsSL --connect-timeout 10 --speed-limit 1000 --speed-time 30)
  if [[ -z $want ]]; then
    retry 300 "downloading ${url%/*}/$3" "${get[@]}" -o "$KEPT/download" "${url%/*}/$3"
    want=$(awk -v file="${url##*/}" 'length($1) == 64 && (NF == 1 || $2 == file || $2 == "*" file) { print $1; exit }' "$KEPT/download")
  fi
  retry 300 "downloading $url" "${get[@]}" -o "$KEPT/download" "$url"
  got=$(sha256sum <"$KEPT/download")
  [[ ${got%% *} == "${want,,}" ]] || fail "$url has the checksum ${got%% *}, not ${want:-one that is published}"
}

# unpack DIR LAST installs the programs of the downloaded archive. LAST is the one whose presence stands for all.
unpack() {
  local file
  rm -rf "$KEPT/unpacked" && mkdir "$KEPT/unpacked"
  must "unpacking $2" tar -xzf "$KEPT/download" -C "$KEPT/unpacked" --transform 's,.*/,,'
  for file in "$KEPT"/unpacked/*; do
    [[ ! -f $file || ${file##*/} == "$2" ]] || put "$1/${file##*/}" 755 <"$file"
  done
  put "$1/$2" 755 <"$KEPT/unpacked/$2"
}

apt_install() {
  export DEBIAN_FRONTEND=noninteractive
  dpkg --configure -a && apt-get -q update && apt-get -qy install --no-install-recommends "$@"
}

# install_release VERSION PROGRAM ARGUMENT... installs a Kubernetes program, unless the arguments make it print that version.
install_release() {
  [[ $("${@:2}" 2>/dev/null || true) =~ "$1"([^0-9]|$) ]] && return
  download "${2^^}" "dl.k8s.io/release/$1/bin/linux/$(dpkg --print-architecture)/$2" "$2.sha256"
  put "/usr/local/bin/$2" 755 <"$KEPT/download"
  hash -r
}

install_programs() {
  local arch pair file missing=() version=${env[KUBERNETES_VERSION]}
  for pair in jq:jq nft:nftables iptables:iptables openssl:openssl mkfs.ext4:e2fsprogs; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]} == 0)) || retry 300 "installing ${missing[*]}" apt_install "${missing[@]}" >/dev/null

  arch=$(dpkg --print-architecture)
  install_release "$version" kubeadm version -o short
  install_release "$version" kubelet --version
  install_release "$version" kubectl version --client
  if [[ $(containerd --version 2>/dev/null || true) != *containerd/v2\ * ]]; then
    file=containerd-$CONTAINERD-linux-$arch.tar.gz
    download CONTAINERD "github.com/containerd/containerd/releases/download/v$CONTAINERD/$file" "$file.sha256sum"
    unpack /usr/local/bin containerd
  fi
  if ! command -v runc >/dev/null; then
    download RUNC "github.com/opencontainers/runc/releases/download/v$RUNC/runc.$arch" runc.sha256sum
    put /usr/local/sbin/runc 755 <"$KEPT/download"
  fi
  if [[ ! -x /opt/cni/bin/ptp ]]; then
    file=cni-plugins-linux-$arch-v$CNI_PLUGINS.tgz
    download CNI_PLUGINS "github.com/containernetworking/plugins/releases/download/v$CNI_PLUGINS/$file" "$file.sha256"
    unpack /opt/cni/bin ptp
  fi
  rm -rf "$KEPT/download" "$KEPT/unpacked"
  hash -r
}
