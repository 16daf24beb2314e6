# ---- Restoring a snapshot. The agent leaves marks on the etcd disk, and only the boot moves etcd's data.

# request_fetch TICKET OBJECT GENERATION unpacks a snapshot beside the data, as a cluster of this member alone.
request_fetch() {
  local revision file=$SNAPSHOTS/fetched url=https://${peers[$name]}:2380
  [[ $(cat "$ETCD/restored" 2>/dev/null) != "$1" ]] || { echo "answer: loaded" && return; }
  [[ ! -d $ETCD/fetched-$1 ]] || return 0
  # shellcheck source=/dev/null
  . "$RUN/backup" && install -d -m 700 "$SNAPSHOTS" && rm -rf "$ETCD"/fetched-* "$ETCD/unpacking" || return
  expect 200 "$file" "$(object_url "$2")?alt=media&generation=$3" || return
  revision=$(verify_snapshot "$file" | jq -er .revision) || return
  # Clients wait for revisions above the last that they saw. One that follows the clock is above any earlier restore's too.
  etcd_tool etcdutl snapshot restore "$file" --data-dir "$ETCD/unpacking" --name "$name" --initial-cluster "$name=$url" \
    --initial-advertise-peer-urls "$url" --initial-cluster-token "$1" --mark-compacted --bump-revision $((EPOCHSECONDS * 100000 - revision)) ||
    { rm -rf "$ETCD/unpacking" && return 1; }
  sync -f "$ETCD" && mv "$ETCD/unpacking/member" "$ETCD/fetched-$1" && rm -rf "$ETCD/unpacking" "$file"
}

# request_hold WORD comes before a reset, which loses whatever is not on a disk.
request_hold() { rm -rf "$ETCD/restored" "$ETCD/next" && echo "$1" | put "$ETCD/hold" && sync; }

# request_release [TICKET] ends a hold. With a ticket, what was fetched becomes this member's data.
request_release() {
  if [[ -n ${1-} && $(cat "$ETCD/restored" 2>/dev/null) != "$1" ]]; then
    [[ -e $ETCD/hold && -d $ETCD/fetched-$1 ]] || { echo "it is not held with that snapshot fetched" && return 1; }
    mv "$ETCD/fetched-$1" "$ETCD/next" && echo "$1" | put "$ETCD/restored" || return
  fi
  rm -f "$ETCD/hold" && sync -f "$ETCD"
}

take_up_restore() {
  local word
  if word=$(cat "$ETCD/hold" 2>/dev/null); then
    set_data_aside
    rm -f "$ETCD/found"
    enter "restoring $word"
    # This report is waited for, so one that was dropped is sent again.
    while [[ -e $ETCD/hold ]]; do publish boot "$stage" 9 || true; sleep 1; done
  fi
  [[ -d $ETCD/next ]] || return 0
  install -d -m 700 "$ETCD/data"
  mv -T "$ETCD/next" "$ETCD/data/member"
}
