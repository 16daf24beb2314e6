#!/bin/bash
# Leaves the file layer in the current folder: a Debian with what upstream's test images add to Alpine.
set -euo pipefail
umask 022

debootstrap --variant=minbase --include=busybox,bind9-dnsutils,curl,netcat-openbsd,iproute2,socat,nginx \
  bookworm root http://deb.debian.org/debian
# shellcheck disable=SC2016 # the inner shell expands it
chroot root sh -ec '
  for applet in $(busybox --list); do command -v "$applet" >/dev/null || ln -s busybox "/bin/$applet"; done
  ln -sf busybox /bin/sh
  groupadd --gid 50000 group-defined-in-image
  useradd --uid 1000 --groups 50000 user-defined-in-image
  mkdir /uploads
  ln -s agnhost /agnhost-2'
rm -r root/var/cache/apt root/var/lib/apt/lists root/usr/share/{doc,locale,man}
tar -C root --exclude='./dev/*' -cf layer .
rm -r root
