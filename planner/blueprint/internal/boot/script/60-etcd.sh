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
