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
backups) backups ;;
credentials) credentials ;;
*)
  put "$SELF" 755 <"${BASH_SOURCE[0]}"
  # Each attempt reads the metadata anew, so a machine recovers once the cause is mended.
  until attempt; do sleep 60; done
  ;;
esac
