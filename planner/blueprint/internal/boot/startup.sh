#!/bin/bash
# Slipway's startup script. It is the same on every machine and runs at every boot: all that differs is in
# instance metadata. It enables no service, so nothing starts before the etcd disk and the packet rules are there.
set -Eeuo pipefail
shopt -s inherit_errexit
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

readonly CONTAINERD=2.2.10 RUNC=1.4.1 CNI_PLUGINS=1.9.1
readonly METADATA=metadata.google.internal METADATA_PROXY=169.254.169.252 SELF=/usr/local/sbin/slipway-boot
readonly K8S=/etc/kubernetes PKI=/etc/kubernetes/pki CONFIG=/etc/slipway/kubeadm.yaml
readonly RUN=/run/slipway KEPT=/var/lib/slipway ETCD=/mnt/etcd
declare -A env peers

# ---- Metadata and reports

metadata() {
  curl -fsS --noproxy '*' --max-time 70 --retry 5 --retry-connrefused -H 'Metadata-Flavor: Google' \
    "http://$METADATA/computeMetadata/v1/instance/$1" "${@:2}"
}

# publish KEY VALUE BUDGET writes a guest attribute, unless BUDGET writes were made in the last minute.
# Google may drop those beyond 10 a minute or 3 a second.
publish() (
  flock 8
  [[ -e $RUN/sent-$1 && $(<"$RUN/sent-$1") == "$2" ]] && return
  touch "$RUN/writes"
  (($(awk -v since=$((EPOCHSECONDS - 61)) '$1 >= since' "$RUN/writes" | wc -l) < $3)) || return 1
  echo "$EPOCHSECONDS" >>"$RUN/writes"
  sleep 0.35
  metadata "guest-attributes/slipway/$1" -X PUT --data-raw "$2" -o /dev/null && echo "$2" >"$RUN/sent-$1"
) 8>"$RUN/publishing"

# insist KEY VALUE waits for its turn, but a machine that cannot report still boots.
insist() {
  local deadline=$((SECONDS + 70))
  until publish "$1" "$2" 9 || ((SECONDS > deadline)); do sleep 3; done
}

one_line() { tr -s '[:cntrl:]' ' ' <<<"$*" | cut -c1-900 | sed 's/ $//'; }

enter() {
  [[ $1 == "${stage-}" ]] || echo "slipway: $1"
  stage=$1
  insist boot "$stage"
}

detail() {
  local text
  text="$stage $(one_line "$*")"
  [[ ${text//[0-9]/} != "${last_detail-}" ]] || return 0 # a new count of milliseconds is no news
  if publish boot "$text" 4; then
    echo "slipway: $text"
    last_detail=${text//[0-9]/}
  fi
}

# The first cause is kept, since the shells around a failed one fail too.
fail() {
  [[ -s $RUN/cause ]] || one_line "$*" >"$RUN/cause"
  exit 1
}

# retry SECONDS WHAT COMMAND... passes the output on, and fails with the last error.
retry() {
  local start=$SECONDS errors
  until { errors=$("${@:3}" 2>&1 >&3); } 3>&1; do
    errors=$(sed -E '/^(\s*\[WARNING|W[0-9]{4} |To see the stack trace|$)/d' <<<"$errors" | tail -n 4)
    ((SECONDS - start < $1)) || fail "$2: $errors"
    if ((SECONDS - start < 15)); then sleep 1; else detail "$2: $errors" >&2 && sleep 4; fi
  done
}

must() { retry 0 "$@"; }

init_phase() { must "kubeadm init phase $*" kubeadm init phase "$@" --config "$CONFIG" >/dev/null; }

# put PATH [MODE] replaces a file with standard input, whole or not at all.
put() {
  local new=${1%/*}/.$BASHPID.new
  mkdir -p "${1%/*}"
  (umask 077 && cat >"$new") && chmod "${2:-644}" "$new" && sync "$new" && mv "$new" "$1"
}

attribute() { must "reading the metadata key $1" metadata "attributes/$1"; }

# fetch KEY PATH leaves the old file if the key cannot be read.
fetch() {
  local text
  text=$(attribute "$1")
  printf '%s\n' "$text" | put "$2" 600
}

load() {
  local text peer entry=$'^\n*([A-Za-z0-9_.-]+): \'(([^\']|\'\')*)\'\n'
  fetch kube-env /etc/slipway/kube-env
  text=$(</etc/slipway/kube-env)$'\n' env=() peers=()
  while [[ $text =~ $entry ]]; do
    env[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]//\'\'/\'}
    text=${text:${#BASH_REMATCH[0]}}
  done
  [[ $text != *[^$'\n']* ]] || fail "kube-env is not NAME: 'value' at: ${text:0:40}"
  name=$(metadata name)
  for peer in ${env[ETCD_PEERS]-}; do peers[${peer%%=*}]=${peer#*=}; done
}

need() {
  local key
  for key; do [[ -n ${env[$key]-} ]] || fail "kube-env has no $key"; done
}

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

install_programs() {
  local arch pair program file missing=() version=${env[KUBERNETES_VERSION]}
  for pair in jq:jq nft:nftables iptables:iptables openssl:openssl mkfs.ext4:e2fsprogs; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]} == 0)) || retry 300 "installing ${missing[*]}" apt_install "${missing[@]}" >/dev/null

  arch=$(dpkg --print-architecture)
  for pair in 'kubeadm:version -o short' kubelet:--version 'kubectl:version --client'; do
    program=${pair%%:*}
    # shellcheck disable=SC2086 # the arguments are words
    [[ $("$program" ${pair#*:} 2>/dev/null || true) =~ "$version"([^0-9]|$) ]] && continue
    download "${program^^}" "dl.k8s.io/release/$version/bin/linux/$arch/$program" "$program.sha256"
    put "/usr/local/bin/$program" 755 <"$KEPT/download"
  done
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

# ---- Hardware

# mount_local_ssds puts the kubelet's and containerd's folders on the local SSDs, as one striped disk.
mount_local_ssds() {
  local dir disk disks=() count=${env[LOCAL_SSDS]} at=/mnt/local-ssd
  while ((${#disks[@]} < count)); do disks+=("/dev/disk/by-id/google-local-nvme-ssd-${#disks[@]}"); done
  retry 120 "waiting for the local SSDs" ls "${disks[@]}" >/dev/null
  disk=${disks[0]}
  if ((count > 1)); then
    disk=/dev/md/slipway
    command -v mdadm >/dev/null || retry 300 "installing mdadm" apt_install mdadm
    [[ -e $disk ]] || mdadm --assemble "$disk" "${disks[@]}" ||
      must "striping the local SSDs" mdadm --create "$disk" --run --homehost=any --level=0 --raid-devices="$count" "${disks[@]}"
  fi
  if ! blkid -p "$disk" >/dev/null; then
    rm -f "$KEPT/joined" # a stop wipes them, and the kubelet's certificate with them
    must "formatting the local SSDs" mkfs.ext4 -q -m 0 "$disk"
  fi
  mountpoint -q "$at" || must "mounting the local SSDs" mount --mkdir "$disk" "$at"
  for dir in kubelet containerd; do
    mkdir -p "/var/lib/$dir"
    # The image may bring container images of its own.
    [[ -d $at/$dir ]] || { rm -rf "$at/new" && cp -a "/var/lib/$dir" "$at/new" && mv "$at/new" "$at/$dir"; }
    mountpoint -q "/var/lib/$dir" || mount --bind "$at/$dir" "/var/lib/$dir"
  done
}

# install_gpu takes the driver from Debian and the container toolkit from NVIDIA, unless the image has them.
install_gpu() {
  local toolkit=${env[DOWNLOAD_MIRROR]:-https:/}/nvidia.github.io/libnvidia-container key=/etc/apt/keyrings/nvidia.asc
  if ! command -v nvidia-smi >/dev/null || ! nvidia-smi -L; then
    sed -i 's/^Components: main$/& contrib non-free non-free-firmware/' /etc/apt/sources.list.d/*.sources
    retry 900 "installing the GPU driver" apt_install "linux-headers-$(uname -r)" nvidia-kernel-dkms nvidia-smi libcuda1
    modprobe -r nouveau 2>/dev/null || true
  fi
  if ! command -v nvidia-container-runtime >/dev/null; then
    retry 300 "downloading NVIDIA's key" curl -fsSL --max-time 60 "$toolkit/gpgkey" | put "$key"
    echo "deb [signed-by=$key] $toolkit/stable/deb/\$(ARCH) /" | put /etc/apt/sources.list.d/nvidia.list
    retry 300 "installing NVIDIA's container toolkit" apt_install nvidia-container-toolkit
  fi
  must "loading the GPU driver" nvidia-smi -L
}

# ---- Network and services

configure_network() {
  local nic server range unit pods='{{.PodCIDR}}' agent=/etc/default/instance_configs.cfg
  nic=$(ip -j -4 route show default | jq -er '.[0].dev')
  server=$(getent ahostsv4 "$METADATA" | awk 'NR == 1 { print $1 }')

  # Google's guest agent makes an alias range a local route, which would swallow the pods' traffic.
  if ! grep -qsx 'ip_aliases = false' "$agent"; then
    { sed '/^ *ip_aliases *=/d' "$agent" 2>/dev/null || true; printf '\n[IpForwarding]\nip_aliases = false\n'; } | put "$agent"
    for unit in google-guest-agent google-guest-agent-manager; do systemctl try-restart "$unit" 2>/dev/null || true; done
  fi
  if [[ ${env[POD_ROUTING]} == ip_aliases ]]; then
    # A machine made again under its old name may have another range than its Node remembers.
    pods=$(must "reading the alias range" metadata network-interfaces/0/ip-aliases/0)
    ip route del local "$pods" dev "$nic" table local 2>/dev/null || true
  fi

  echo 'net.ipv4.ip_forward = 1' | put /etc/sysctl.d/99-slipway.conf
  sysctl -qp /etc/sysctl.d/99-slipway.conf
  local conceal=${env[METADATA_CONCEALMENT]-block}
  [[ $conceal != proxy ]] || ip address replace "$METADATA_PROXY/32" dev lo scope host
  # No accept in another table can undo a reject in this one. The metadata server is also the DNS server.
  put /etc/slipway/rules.nft <<END
table ip slipway
delete table ip slipway
table ip slipway {
  chain protect-metadata {
    type filter hook forward priority mangle - 10
    ip daddr $server meta l4proto { tcp, udp } th dport 53 return
    $([[ $conceal == off ]] || echo "ip daddr $server reject")
  }
  chain proxy-metadata {
    type nat hook prerouting priority dstnat - 10
    $([[ $conceal != proxy ]] || echo "iifname != \"$nic\" ip daddr $server tcp dport 80 dnat to $METADATA_PROXY:988")
    $([[ $conceal != proxy ]] || echo "iifname != \"$nic\" ip daddr $server tcp dport 8080 dnat to $METADATA_PROXY:987")
  }
  chain masquerade-pods {
    type nat hook postrouting priority srcnat + 10
$(for range in ${env[NON_MASQUERADE_CIDRS]-}; do echo "    ip daddr $range return"; done)
    $([[ ${env[MASQUERADE]-} == addon ]] || echo "ip saddr ${env[POD_CIDR]} ip daddr != ${env[POD_CIDR]} oifname \"$nic\" masquerade")
  }
}
END
  must "loading the packet rules" nft -f /etc/slipway/rules.nft

  [[ ${env[POD_NETWORK]-} != addon ]] || return 0
  put /etc/containerd/cni.template <<END
{"name": "pods", "cniVersion": "1.0.0", "plugins": [
  {"type": "ptp", "mtu": $(<"/sys/class/net/$nic/mtu"),
   "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam", "subnet": "$pods", "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}
]}
END
}

# unit NAME COMMAND [SETTING...]
unit() {
  printf '%s\n' '[Unit]' "Description=$1" StartLimitIntervalSec=0 '[Service]' "ExecStart=$2" Restart=always RestartSec=2 "${@:3}" |
    put "/etc/systemd/system/$1.service"
}

configure_registries() {
  local pair url hosts=/etc/containerd/certs.d
  grep -lsx '# Slipway' "$hosts"/*/hosts.toml | xargs -r rm || true
  for pair in ${env[REGISTRY_MIRRORS]-}; do
    url=${pair#*=}
    printf '# Slipway\n[host."%s"]\ncapabilities = ["pull", "resolve"]\noverride_path = %s\n' "$url" "$([[ $url == *://*/* ]] && echo true || echo false)" |
      put "$hosts/${pair%%=*}/hosts.toml"
  done
  [[ -z ${env[REGISTRY_CREDENTIALS]-} ]] || put /etc/slipway/credential-provider.json <<END
{"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": [{
  "name": "${SELF##*/}", "args": ["credentials"], "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
  "matchImages": ["*.pkg.dev", "gcr.io", "*.gcr.io"], "defaultCacheDuration": "1m"}]}
END
}

# credentials answers the kubelet, as its image credential provider, with the machine's own token.
credentials() {
  cat >/dev/null
  metadata service-accounts/default/token | jq -e '{username: "oauth2accesstoken", password: .access_token} as $login | {
    apiVersion: "credentialprovider.kubelet.k8s.io/v1", kind: "CredentialProviderResponse", cacheKeyType: "Global",
    auth: {"*.pkg.dev": $login, "gcr.io": $login, "*.gcr.io": $login}}'
}

configure_services() {
  local pause
  pause=$(kubeadm config images list --kubernetes-version "${env[KUBERNETES_VERSION]}" | grep /pause:)
  pause=${env[IMAGE_REPOSITORY]:-${pause%/*}}/${pause##*/}
  put /etc/containerd/config.toml <<END
version = 3
imports = ["/etc/containerd/conf.d/*.toml"]
[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "$pause"
[plugins."io.containerd.cri.v1.runtime".cni]
conf_template = "$([[ ${env[POD_NETWORK]-} == addon ]] || echo /etc/containerd/cni.template)"
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true, BinaryName = "${env[GPU_DRIVER]:+nvidia-container-runtime}" }
[plugins."io.containerd.cri.v1.images".registry]
config_path = "/etc/containerd/certs.d"
END
  unit containerd "$(command -v containerd)" Type=notify Delegate=yes KillMode=process "TasksMax=${env[CONTAINERD_TASKS_MAX]:-infinity}" LimitNOFILE=1048576 OOMScoreAdjust=-999
  unit kubelet "$(command -v kubelet) --hostname-override=$name --config=/var/lib/kubelet/config.yaml \
--kubeconfig=$K8S/kubelet.conf --bootstrap-kubeconfig=$K8S/bootstrap-kubelet.conf \$KUBELET_KUBEADM_ARGS" \
    EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
  unit slipway-agent "$SELF agent"
  mkdir -p "$K8S/manifests" # or a worker's kubelet complains every second
  systemctl daemon-reload
  # containerd fills in the template again once the kubelet gives it a range. Running pods outlive both restarts.
  rm -f /etc/cni/net.d/10-containerd-net.conflist
  must "starting containerd" systemctl restart containerd
  systemctl try-restart kubelet
}

# ---- Secrets. They pass through pipes and shell variables, never through a program's arguments.

access_secret() {
  local token reply
  token=$(metadata service-accounts/default/token | jq -er .access_token) || return
  if ! reply=$(printf 'Authorization: Bearer %s\n' "$token" |
    curl -sS --fail-with-body --connect-timeout 10 --max-time 30 -H @- "https://secretmanager.googleapis.com/v1/$1:access"); then
    printf %s "$reply" | jq -r '.error.message // empty' >&2 2>/dev/null
    return 1
  fi
  reply=$(printf %s "$reply" | jq -er .payload.data) || return
  printf '%s\n%s\n' "$1" "$reply" | put "$KEPT/secrets/$2" 600
}

# secret VARIABLE VERSION prints a secret. The last copy serves if Secret Manager does not, so a reboot never needs it.
secret() {
  if [[ $(head -n 1 "$KEPT/secrets/$1" 2>/dev/null || true) == "$2" ]]; then
    access_secret "$2" "$1" || true
  else
    retry 600 "reading $2" access_secret "$2" "$1" # a new grant takes minutes
  fi
  tail -n 1 "$KEPT/secrets/$1" | base64 -d
}

# write_pem PEM TYPE PATH MODE writes the blocks of one type, if there are any.
write_pem() {
  local blocks
  blocks=$(printf '%s\n' "$1" | sed -n "/^-----BEGIN .*$2-----/,/^-----END /p")
  [[ -z $blocks ]] || printf '%s\n' "$blocks" | put "$3" "$4"
}

# ---- A worker

join_once() {
  systemctl stop kubelet
  rm -f "$K8S/kubelet.conf" "$K8S/bootstrap-kubelet.conf"
  kubeadm join --config "$CONFIG" --node-name "$name" --ignore-preflight-errors FileAvailable--etc-kubernetes-pki-ca.crt
}

boot_worker() {
  local token inputs patch=$K8S/patches/kubeletconfiguration+merge.yaml
  need API_ENDPOINT JOIN_TOKEN_SECRET
  fetch kubelet-config "$patch"
  inputs=$(sha256sum <"$patch")
  if [[ -s $KEPT/joined ]]; then
    enter starting
    systemctl start kubelet
    if [[ $(<"$KEPT/joined") != "$inputs" ]]; then
      retry 600 "updating the kubelet's configuration" kubeadm upgrade node phase kubelet-config --patches "$K8S/patches"
      systemctl restart kubelet
    fi
  else
    token=$(secret JOIN_TOKEN_SECRET "${env[JOIN_TOKEN_SECRET]}")
    printf '%s\n' 'apiVersion: v1' 'kind: Config' 'current-context: join' \
      'contexts: [{name: join, context: {cluster: cluster, user: token}}]' \
      "clusters: [{name: cluster, cluster: {server: 'https://${env[API_ENDPOINT]}', certificate-authority-data: '${env[CA_CERT]}'}}]" \
      "users: [{name: token, user: {token: '$token'}}]" | put "$K8S/discovery.conf" 600
    enter joining
    # kubeadm would wait for minutes without saying why.
    retry 1800 "reaching the API" curl -sS --noproxy '*' --max-time 5 -o /dev/null --cacert "$PKI/ca.crt" "https://${env[API_ENDPOINT]}/livez"
    retry 900 "kubeadm join" join_once >/dev/null
  fi
  echo "$inputs" | put "$KEPT/joined"
  rm -f "$K8S/discovery.conf"
  retry 120 "waiting for the kubelet" curl -fsS --noproxy '*' --max-time 5 -o /dev/null http://127.0.0.1:10248/healthz
}

# ---- etcd

# etcd_call ADDRESS PATH BODY uses etcd's JSON gateway.
etcd_call() {
  local reply
  reply=$(curl -sS --fail-with-body --noproxy '*' --connect-timeout 2 --max-time 10 --cacert "$PKI/etcd/ca.crt" \
    --cert "$PKI/apiserver-etcd-client.crt" --key "$PKI/apiserver-etcd-client.key" -d "$3" "https://$1:2379/v3/$2") ||
    { echo "$reply" >&2 && return 1; }
  echo "$reply"
}

# members ADDRESS prints "ID ADDRESS NAME voter|learner" lines, as a quorum agrees. One that never started has no name.
members() {
  local id address member role peer
  etcd_call "$1" cluster/member/list '{"linearizable": true}' |
    jq -r '.members[] | "\(.ID) \(.peerURLs[0] | ltrimstr("https://") | rtrimstr(":2380")) \(if .isLearner then "learner" else "voter" end) \(.name // "")"' |
    while read -r id address role member; do
      for peer in "${!peers[@]}"; do [[ -n $member || ${peers[$peer]} != "$address" ]] || member=$peer; done
      echo "$id $address ${member:-$address} $role"
    done
}

# find_peer sets $via to another member that has a quorum, $list to the members, and $own to this machine's line.
find_peer() {
  for via in "${peers[@]}"; do
    [[ $via != "${peers[$name]}" ]] || continue
    list=$(members "$via" 2>/dev/null) || continue
    own=$(awk -v address="${peers[$name]}" -v name="$name" '$2 == address || $3 == name { print; exit }' <<<"$list")
    return 0
  done
  return 1
}

listens() { timeout 2 bash -c ": </dev/tcp/$1/2379" 2>/dev/null; }

peer_listens() {
  local address
  for address in "${peers[@]}"; do
    [[ $address != "${peers[$name]}" ]] && listens "$address" && return
  done
  return 1
}

# etcd makes its log's folder in one step, and takes a folder without one as new.
has_data() { [[ -d $ETCD/data/member/wal ]]; }

mount_etcd_disk() {
  local disk=/dev/disk/by-id/google-${env[ETCD_DISK]} found=0
  mountpoint -q "$ETCD" && return
  retry 120 "waiting for the etcd disk" ls "$disk" >/dev/null
  blkid -p "$disk" >/dev/null || found=$?
  # A damaged file system has no signature either, so the place of its superblock must be empty too.
  if ((found == 2)) && cmp -sn 4096 "$disk" /dev/zero; then
    must "formatting the etcd disk" mkfs.ext4 -q -m 0 "$disk"
  fi
  mkdir -p "$ETCD"
  must "mounting the etcd disk, which is not blank" mount -t ext4 "$disk" "$ETCD"
}

# write_etcd STATE CLUSTER writes etcd's manifest. etcd reads both only when it has no data.
write_etcd() {
  jq -n '[$ARGS.positional[] | {op: "add", path: "/spec/containers/0/command/-", value: "--\(.)"}]' \
    --args "initial-cluster-state=$1" "initial-cluster=$2" | put "$K8S/patches/etcd+json.json"
  init_phase etcd local
}

kill_etcd() {
  local id
  for id in $(ctr -n k8s.io containers list -q "labels.\"io.kubernetes.pod.name\"==etcd-$name"); do
    ctr -n k8s.io tasks kill "$id" 2>/dev/null || true
  done
  ! listens 127.0.0.1 || { echo "it still listens" >&2 && return 1; }
}

# A kubelet that has not reached an API server yet never ends a pod, even one whose manifest is gone.
stop_etcd() {
  systemctl stop kubelet
  rm -f "$K8S/manifests/etcd.yaml"
  retry 120 "stopping etcd" kill_etcd
}

# Nothing is deleted: whatever was there stays on the disk under another name.
set_data_aside() {
  stop_etcd
  rm -f "$K8S"/manifests/kube-{apiserver,controller-manager,scheduler}.yaml
  [[ ! -d $ETCD/data/member ]] || mv "$ETCD/data/member" "$ETCD/aside-$EPOCHSECONDS"
  sync -f "$ETCD"
}

# add_learner starts afresh each time, so it also clears up after a crash or a lost reply. etcd takes one learner at a time.
add_learner() {
  find_peer || { echo "no peer has a quorum" >&2 && return 1; }
  [[ -z $own ]] || etcd_call "$via" cluster/member/remove "{\"ID\": \"${own%% *}\"}" >/dev/null || return
  etcd_call "$via" cluster/member/add "{\"isLearner\": true, \"peerURLs\": [\"https://${peers[$name]}:2380\"]}" |
    jq -er --arg name "$name" '.member.ID as $own | [.members[] | "\(if .ID == $own then $name else .ID end)=\(.peerURLs[0])"] | join(",")'
}

# A learner refuses to list members, so one that lists them votes.
become_voter() {
  members 127.0.0.1 >/dev/null && return
  find_peer && [[ $own == *learner ]] && etcd_call "$via" cluster/member/promote "{\"ID\": \"${own%% *}\"}" >/dev/null
  return 1
}

prepare_etcd() {
  local cluster alone=$name=https://${peers[$name]}:2380
  if has_data && find_peer; then
    # To come back unasked could cost the quorum, since a removed machine is about to be deleted.
    [[ -n $own ]] || fail "this machine was removed from etcd: to bring it back, replace it and its etcd disk"
    [[ $own == *voter ]] || set_data_aside
  fi
  if ! has_data; then
    set_data_aside
    [[ -e $ETCD/found ]] || enter waiting-for-etcd
    until peer_listens || [[ -e $ETCD/found ]]; do sleep 1; done
    if peer_listens; then
      rm -f "$ETCD/found"
      enter joining
      cluster=$(retry 600 "joining etcd" add_learner)
      write_etcd existing "$cluster"
    else
      enter starting
      write_etcd new "$alone"
    fi
    init_phase kubelet-start
    retry 300 "waiting for etcd to start" ls "$ETCD/data/member/wal" >/dev/null
    retry 300 "waiting for etcd to vote" become_voter
  fi
  rm -f "$ETCD/found"
  sync -f "$ETCD"
  enter starting
  # The manifest that stays can never found a cluster. A joiner keeps its own, as a restart would stall two members.
  cluster=$(jq -r 'select(.[0].value | endswith("=existing"))[1].value | ltrimstr("--initial-cluster=")' "$K8S/patches/etcd+json.json" 2>/dev/null || true)
  [[ -n $cluster ]] || stop_etcd
  write_etcd existing "${cluster:-$alone}"
}

# ---- A control-plane machine

write_control_plane_files() {
  local key text path encryption inputs=${env[ENCRYPTION_KEY_SECRET]}
  base64 -d <<<"${env[ETCD_CA_CERT]}" | put "$PKI/etcd/ca.crt"
  base64 -d <<<"${env[FRONT_PROXY_CA_CERT]}" | put "$PKI/front-proxy-ca.crt"
  encryption=$(secret ENCRYPTION_KEY_SECRET "${env[ENCRYPTION_KEY_SECRET]}")
  for key in $(printf '%s\n' "${!env[@]}" | sort); do
    case $key in
    KEYPAIR_*)
      path=$PKI/${env[$key]%%=*} inputs+=${env[$key]}
      text=$(secret "$key" "${env[$key]#*=}")
      write_pem "$text" 'PRIVATE KEY' "$path.key" 600
      write_pem "$text" CERTIFICATE "$path.crt" 644
      write_pem "$text" 'PUBLIC KEY' "$path.pub" 644
      ;;
    AUDIT_TOKEN_SECRET)
      text=$(secret "$key" "${env[$key]}") inputs+=${env[$key]}
      printf %s "$text" | put "$K8S/config/audit-token" 600
      ;;
    FILE_*)
      path=${env[$key]#*=}
      text=$(attribute "${env[$key]%%=*}") inputs+=$text
      [[ $key != FILE_ENCRYPTION ]] || text=${text//@ENCRYPTION_KEY@/"$encryption"}
      printf '%s\n' "$text" | put "$K8S/${path#"$K8S"/}" 600
      ;;
    esac
  done
  [[ -n ${env[FILE_KMS_PLUGIN]-} ]] || rm -f "$K8S/manifests/kms-plugin.yaml"
  # A changed file or key restarts the programs that read it. The digest covers no secret.
  inputs=$(sha256sum <<<"$inputs")
  for key in kube-apiserver kube-controller-manager kube-scheduler; do
    echo "metadata: {annotations: {slipway.dev/inputs: '${inputs%% *}'}}" | put "$K8S/patches/$key+merge.yaml"
  done
}

# A kubelet may not give itself a role. The admin key that does is never on a disk.
label_node() {
  local admin
  admin=$(must "signing a certificate" openssl req -x509 -config /dev/null -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -days 1 -noenc -keyout - \
    -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj "/O=system:masters/CN=slipway-boot" -addext extendedKeyUsage=clientAuth)
  api() {
    curl -fsS --noproxy '*' --max-time 10 -o /dev/null --cacert "$PKI/ca.crt" --cert <(printf '%s\n' "$admin") --key <(printf '%s\n' "$admin") \
      "https://127.0.0.1:6443$1" "${@:2}"
  }
  retry 600 "waiting for the API server" api /readyz
  retry 300 "labelling the Node" api "/api/v1/nodes/$name" -X PATCH -H 'Content-Type: application/merge-patch+json' \
    -d '{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}'
}

boot_control_plane() {
  need ETCD_CA_CERT FRONT_PROXY_CA_CERT ETCD_DISK ETCD_PEERS ENCRYPTION_KEY_SECRET
  [[ -n ${peers[$name]-} ]] || fail "ETCD_PEERS does not name $name"
  { cat "$CONFIG" && printf '\n---\n' && attribute kubelet-config; } | put "$CONFIG"
  write_control_plane_files
  mount_etcd_disk
  systemctl restart slipway-agent
  prepare_etcd
  init_phase control-plane all
  init_phase kubelet-start
  retry 600 "waiting for etcd to have a quorum" become_voter
  label_node
}

# ---- The agent of a control-plane machine. A request that fails prints why.

request_found() {
  ! has_data || { echo "the etcd disk is not blank" && return 1; }
  ! peer_listens || { echo "another member runs etcd" && return 1; }
  put "$ETCD/found" </dev/null && sync -f "$ETCD"
}

# etcd refuses a removal that would cost the quorum, so going round until none is left takes the dead ones first.
request_keep_members() {
  local list id address member own extra deadline=$((SECONDS + 90))
  [[ " $* " == *" $name "* ]] || { echo "$name cannot remove itself: ask a member that stays" && return 1; }
  while ((SECONDS < deadline)); do
    list=$(members 127.0.0.1) || { sleep 2 && continue; }
    extra=$(awk -v keep=" $* " '!index(keep, " " $3 " ")' <<<"$list")
    [[ -n $extra ]] || return 0
    for member; do
      [[ $extra != *voter* || $list == *" $member voter"* ]] || { echo "$member is not a voting member" && return 1; }
    done
    own=$(awk -v name="$name" '$3 == name { print $1 }' <<<"$list")
    while read -r id address _; do
      # A leader that removes itself may stop before the last member learns of it. Only a leader accepts this call.
      etcd_call "$address" maintenance/transfer-leadership "{\"targetID\": \"$own\"}" &>/dev/null
      etcd_call 127.0.0.1 cluster/member/remove "{\"ID\": \"$id\"}" >/dev/null || sleep 2
    done <<<"$extra"
  done
  return 1
}

answer() {
  local text
  case ${2-} in
  found | keep-members) text=$("request_${2//-/_}" "${@:3}" 2>&1) && echo "$1 ok" && return ;;
  *) text="unknown request ${2-}" ;;
  esac
  echo "$1 error $(one_line "$(tail -n 2 <<<"$text")")"
}

agent() {
  local request reply list next=0
  load
  while sleep 1; do
    read -ra request <<<"$(metadata attributes/slipway-request 2>/dev/null || true)"
    if ((${#request[@]} > 0)); then
      # The answer is kept, so that a request that outlasts a reboot is not carried out twice.
      reply=$(cat "$KEPT/answer" 2>/dev/null || true)
      if [[ ${reply%% *} != "${request[0]}" ]]; then
        load # the peers may have changed since the boot
        reply=$(answer "${request[@]}") next=0
        echo "$reply" | put "$KEPT/answer"
        echo "${request[*]}: $reply"
      fi
    fi
    if ((SECONDS >= next)); then
      list=$(members 127.0.0.1 2>/dev/null | awk '{ print $3 "=" $4 }' | sort | paste -sd ' ') || true
      # A starting machine has better uses for its writes than to withdraw the last boot's report.
      [[ -z $list && $SECONDS -lt 60 ]] || publish etcd "$list" 8 || true
      next=$((SECONDS + 5))
    fi
    ((${#request[@]} == 0)) || publish answer "$reply" 9 || true
  done
}

# ---- One attempt, and the loop around it

boot() {
  trap 'fail "line $LINENO of the startup script: $BASH_COMMAND"' ERR
  enter installing
  load
  need ROLE KUBERNETES_VERSION CA_CERT POD_ROUTING POD_CIDR
  install_programs
  [[ -z ${env[GPU_DRIVER]-} ]] || install_gpu
  enter configuring
  fetch kubeadm-config "$CONFIG"
  base64 -d <<<"${env[CA_CERT]}" | put "$PKI/ca.crt"
  [[ -z ${env[LOCAL_SSDS]-} ]] || mount_local_ssds
  configure_network
  configure_registries
  configure_services
  case ${env[ROLE]} in
  control-plane) boot_control_plane ;;
  worker) boot_worker ;;
  *) fail "kube-env has the unknown ROLE ${env[ROLE]}" ;;
  esac
  enter ready
}

attempt() (
  flock 9
  rm -f "$RUN/cause"
  "$SELF" boot 9>&- && return
  enter "failed $(cat "$RUN/cause" 2>/dev/null || echo 'for a reason that the serial log gives')"
  return 1
) 9>"$RUN/lock"

install -d -m 700 "$RUN" "$KEPT"
case ${1-} in
boot) boot ;;
agent) agent ;;
credentials) credentials ;;
*)
  put "$SELF" 755 <"${BASH_SOURCE[0]}"
  # Each attempt reads the metadata anew, so a machine recovers once the cause is mended.
  until attempt; do sleep 60; done
  ;;
esac
