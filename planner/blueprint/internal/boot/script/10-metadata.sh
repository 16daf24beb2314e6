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
  local text peer key value entry=$'^\n*([A-Za-z0-9_.-]+): (\'(([^\']|\'\')*)\'|"([^"]*)")\n'
  fetch kube-env /etc/slipway/kube-env
  text=$(</etc/slipway/kube-env)$'\n' env=() peers=()
  while [[ $text =~ $entry ]]; do
    key=${BASH_REMATCH[1]} value=${BASH_REMATCH[3]//\'\'/\'}
    [[ -z ${BASH_REMATCH[5]} ]] || LC_ALL=C.UTF-8 printf -v value %b "${BASH_REMATCH[5]}"
    env[$key]=$value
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
