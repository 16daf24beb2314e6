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
