#!/bin/bash
# Slipway's startup script. It is the same on every machine and runs at every boot: all that differs is in
# instance metadata. It enables no service, so nothing starts before the etcd disk and the packet rules are there.
set -Eeuo pipefail
shopt -s inherit_errexit
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=true # they would crowd out the cause in a report

readonly CONTAINERD=2.2.10 RUNC=1.4.1 CNI_PLUGINS=1.9.1
readonly METADATA=metadata.google.internal METADATA_PROXY=169.254.169.252 SELF=/usr/local/sbin/slipway-boot
readonly K8S=/etc/kubernetes PKI=/etc/kubernetes/pki CONFIG=/etc/slipway/kubeadm.yaml
readonly RUN=/run/slipway KEPT=/var/lib/slipway ETCD=/mnt/etcd
declare -A env peers
