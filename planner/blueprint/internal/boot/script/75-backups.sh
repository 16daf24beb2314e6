# ---- Snapshots of etcd. The agent runs these without errexit, so each step returns its own failure.

readonly SNAPSHOTS=$KEPT/snapshots STORAGE=https://storage.googleapis.com
declare -A backup

# etcd_tool PROGRAM ARGUMENT... runs etcdctl or etcdutl, which are static, from a copy out of etcd's own image.
etcd_tool() {
  local image dir
  image=$(kubeadm config images list --config "$CONFIG" 2>/dev/null | grep /etcd:) || { echo "kubeadm names no etcd image" >&2 && return 1; }
  dir=$KEPT/etcd-tools/${image//[\/:]/_}
  [[ -x $dir/$1 ]] || copy_from_image "$image" "$1" "$dir" >&2 || return
  "$dir/$1" "${@:2}"
}

copy_from_image() (
  local program=$2
  flock 7
  [[ -n $(ctr -n k8s.io images list -q "name==\"$1\"") ]] || pull_image "$1" >/dev/null || return
  # containerd 2.2 refuses to mount at a path that it has used until it has collected its garbage.
  at=$(mktemp -d "$RUN/image.XXXXXX") && ctr -n k8s.io images mount "$1" "$at" >/dev/null || return
  trap 'ctr -n k8s.io images unmount --rm "$at" >/dev/null && rmdir "$at"' EXIT
  # Kubernetes' images of etcd 3.5 have no etcdutl, and their etcdctl has its commands.
  [[ -e $at/usr/local/bin/$program ]] || program=etcdctl
  put "$3/$2" 755 <"$at/usr/local/bin/$program"
) 7>"$RUN/copying"

# pull_image serves a machine whose kubelet has never run etcd.
pull_image() {
  local token host=${1%%/*} hosts=/etc/containerd/certs.d
  if [[ -n ${env[REGISTRY_CREDENTIALS]-} && ! -d $hosts/$host && .$host =~ \.(pkg\.dev|gcr\.io)$ ]]; then
    token=$(metadata service-accounts/default/token | jq -er .access_token) && hosts=$RUN/hosts || return
    printf '[host."https://%s".header]\nauthorization = "Bearer %s"\n' "$host" "$token" | put "$hosts/$host/hosts.toml" 600
  fi
  ctr -n k8s.io images pull --local --hosts-dir "$hosts" "$1"
}

# storage FILE URL [OPTION...] calls Cloud Storage, leaves the reply in FILE, and prints the status.
storage() {
  local token
  token=$(metadata service-accounts/default/token | jq -er .access_token) || return
  printf 'Authorization: Bearer %s\n' "$token" |
    curl -sS --retry 3 --connect-timeout 10 --speed-limit 1000 --speed-time 60 -H @- -w '%{http_code}' -o "$1" "$STORAGE/$2" "${@:3}"
}

# expect STATUSES FILE URL [OPTION...] is a call that fails, with Google's reason, unless its status is among those.
expect() {
  local status
  status=$(storage "${@:2}") || return
  [[ $1 != *"$status"* ]] || return 0
  echo "Cloud Storage answered $status: $(jq -er .error.message "$2" 2>/dev/null || head -c 300 "$2")" >&2
  return 1
}

object_url() { echo "storage/v1/b/${backup[BUCKET]}/o/$(jq -rn --arg name "$1" '$name | @uri')"; }

# configure_backups notes the settings of this boot: newer metadata may name a version and keys that are not in use yet.
configure_backups() {
  local key
  backup=([VERSION]=${env[KUBERNETES_VERSION]#v})
  for key in BUCKET PREFIX OWNER EVERY KEEP KEYS CIPHERS; do backup[$key]=${env[BACKUP_$key]-}; done
  declare -p backup | put "$RUN/backup"
  unit slipway-backup "$SELF backups"
  systemctl daemon-reload
  if [[ -n ${backup[BUCKET]} ]]; then systemctl restart slipway-backup; else systemctl stop slipway-backup; fi
}

# A snapshot ends in the digest of the rest.
verify_snapshot() {
  [[ $(head -c -32 "$1" | sha256sum | cut -c1-64) == "$(tail -c 32 "$1" | od -An -vtx1 | tr -d ' \n')" ]] ||
    { echo "the snapshot does not match its checksum" >&2 && return 1; }
  etcd_tool etcdutl snapshot status -w json "$1"
}

# snapshot OBJECT keeps a snapshot on the boot disk, and uploads it if there is a bucket. If another member was first
# with that name, its upload stands.
snapshot() (
  local taken file reply=$RUN/upload.reply
  flock 6
  # A member that is cut off would give old data.
  members 127.0.0.1 >/dev/null || { echo "this member has no quorum" >&2 && return 1; }
  taken=$(date -u +%FT%T.%3NZ)
  file=$SNAPSHOTS/${taken//[-:]/}.db
  install -d -m 700 "$SNAPSHOTS" && rm -f "$SNAPSHOTS"/new* || return
  etcd_tool etcdctl --endpoints https://127.0.0.1:2379 --cacert "$PKI/etcd/ca.crt" --cert "$PKI/apiserver-etcd-client.crt" \
    --key "$PKI/apiserver-etcd-client.key" snapshot save "$SNAPSHOTS/new" >/dev/null || return
  verify_snapshot "$SNAPSHOTS/new" >/dev/null && mv "$SNAPSHOTS/new" "$file" || return
  printf '%s\n' "$SNAPSHOTS"/*.db | head -n -3 | xargs -r rm
  [[ -n ${backup[BUCKET]} ]] || return 0

  jq -n --arg name "$1" --arg md5 "$(openssl dgst -md5 -binary "$file" | base64)" --arg owner "${backup[OWNER]}" --arg taken "$taken" \
    --arg version "${backup[VERSION]}" --arg keys "${backup[KEYS]}" --arg ciphers "${backup[CIPHERS]}" '{name: $name, md5Hash: $md5, metadata: {
      "slipway-cluster": $owner, taken: $taken, "kubernetes-version": $version, keys: $keys, ciphers: $ciphers}}' >"$RUN/upload.json" || return
  reply=$(expect '200 412' "$reply" "upload/storage/v1/b/${backup[BUCKET]}/o?uploadType=multipart&ifGenerationMatch=0" \
    -H 'Content-Type: multipart/related' -F "about=<$RUN/upload.json;type=application/json" -F "data=<$file;type=application/octet-stream" 2>&1) ||
    { printf '\n\nnot uploaded: %s\n' "$(one_line "$reply")" >&2 && return 1; }
) 6>"$RUN/snapshotting"

object_name() { echo "${backup[PREFIX]}/${backup[OWNER]##*/}-$(date -u -d "@$1" +%Y%m%dT%H%M%SZ)${2-}.db"; }

request_snapshot() {
  local object
  # shellcheck source=/dev/null
  . "$RUN/backup" || return
  object=$(object_name "$EPOCHSECONDS" "-$(openssl rand -hex 3)")
  snapshot "$object" || return
  [[ -z ${backup[BUCKET]} ]] || echo "answer: $object"
}

# prune deletes this cluster's snapshots that are too old, but never its newest.
prune() {
  local generation object page='' list=$RUN/objects reply=$RUN/prune.reply
  : >"$list"
  while :; do
    expect 200 "$reply" "storage/v1/b/${backup[BUCKET]}/o" -G --data-urlencode "prefix=${backup[PREFIX]}/" ${page:+--data-urlencode "pageToken=$page"} &&
      jq -c '.items[]?' "$reply" >>"$list" || return
    page=$(jq -r '.nextPageToken // empty' "$reply")
    [[ -n $page ]] || break
  done
  jq -rs --arg owner "${backup[OWNER]}" --arg start "${backup[PREFIX]}/${backup[OWNER]##*/}-" \
    --arg before "$(date -u -d "@$((EPOCHSECONDS - backup[KEEP]))" +%FT%T)" '
    map(select(.metadata["slipway-cluster"] == $owner and .metadata.taken and (.name | startswith($start))
      and (.name | ltrimstr($start) | test("\\A[0-9]{8}T[0-9]{6}Z(-[0-9a-f]{6})?\\.db\\z"))))
    | sort_by(.metadata.taken)[:-1][] | select(.metadata.taken < $before) | "\(.generation) \(.name)"' "$list" |
    while read -r generation object; do
      expect '204 404 412' "$reply" "$(object_url "$object")?ifGenerationMatch=$generation" -X DELETE || return
    done
}

# backups is the schedule. A period's snapshot is named after its start, and the members look for it in turn.
backups() {
  local every turn period object covered=0
  load
  # shellcheck source=/dev/null
  . "$RUN/backup"
  every=${backup[EVERY]}
  turn=$(printf '%s\n' "${!peers[@]}" | sort | awk -v name="$name" '$0 == name { print NR - 1 }')
  while sleep 5; do
    period=$((EPOCHSECONDS / every * every))
    ((period > covered && EPOCHSECONDS >= period + turn * (every < 600 ? every / 10 : 60))) || continue
    members 127.0.0.1 &>/dev/null || continue
    object=$(object_name "$period")
    if { [[ $(storage /dev/null "$(object_url "$object")") == 200 ]] || snapshot "$object"; }; then
      covered=$period
      prune || true # the next period tries again
    else
      sleep $((every < 600 ? every / 10 : 60))
    fi
  done
}
