#!/bin/sh
# Runs a command with no network but loopback, where this user may make a network namespace.
if [ "$(id -u)" = 0 ] && command -v ip >/dev/null && unshare --net true 2>/dev/null; then
  exec unshare --net sh -c 'ip link set lo up && exec "$@"' - "$@"
fi
exec "$@"
