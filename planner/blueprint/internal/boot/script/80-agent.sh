# ---- The agent of a control-plane machine. A request that fails prints why, and one with a result prints "answer: TEXT".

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

is_well() {
  [[ $(cat "$RUN/sent-boot") == ready ]] || { echo "its boot is not done" >&2 && return 1; }
  members 127.0.0.1 >/dev/null && curl -fsS --noproxy '*' --max-time 10 -o /dev/null --cacert "$PKI/ca.crt" https://127.0.0.1:6443/readyz
}

# Unlike a report, which outlives a boot, the answer says how things are now. An election is no illness.
soon() {
  local deadline=$((SECONDS + 20))
  until "$@" >/dev/null; do
    ((SECONDS < deadline)) || return 1
    sleep 1
  done
}

request_check() { soon is_well; }

request_quorum() { soon members 127.0.0.1; }

answer() {
  local text verb=${2-}
  if ! declare -F "request_${verb//-/_}" >/dev/null; then
    text="unknown request $verb"
  elif text=$("request_${verb//-/_}" "${@:3}" 2>&1); then
    one_line "$1 ok $(sed -n 's/^answer: //p' <<<"$text")"
    return
  fi
  echo "$1 error $(one_line "$(uniq <<<"$text" | tail -n 2)")"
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
