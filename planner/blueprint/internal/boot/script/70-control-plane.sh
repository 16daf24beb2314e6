# ---- A control-plane machine

write_control_plane_files() {
  local key text path encryption others=() i inputs=${env[ENCRYPTION_KEY_SECRET]}${env[CA_CERT]}
  base64 -d <<<"${env[ETCD_CA_CERT]}" | put "$PKI/etcd/ca.crt"
  base64 -d <<<"${env[FRONT_PROXY_CA_CERT]}" | put "$PKI/front-proxy-ca.crt"
  encryption=$(secret ENCRYPTION_KEY_SECRET "${env[ENCRYPTION_KEY_SECRET]}")
  for key in ${env[OTHER_ENCRYPTION_KEY_SECRETS]-}; do
    text=$(secret "OTHER_ENCRYPTION_KEY_${#others[@]}" "$key")
    others+=("$text") inputs+=$key
  done
  for key in $(printf '%s\n' "${!env[@]}" | sort); do
    case $key in
    KEYPAIR_*)
      path=$PKI/${env[$key]%%=*} inputs+=${env[$key]}
      text=$(secret "$key" "${env[$key]#*=}")
      write_pem "$text" 'PRIVATE KEY' "$path.key" 600
      write_pem "$text" CERTIFICATE "$path.crt" 644
      write_pem "$text" 'PUBLIC KEY' "$path.pub" 644
      ;;
    AUDIT_TOKEN_SECRET)
      text=$(secret "$key" "${env[$key]}") inputs+=${env[$key]}
      printf %s "$text" | put "$K8S/config/audit-token" 600
      ;;
    FILE_*)
      path=${env[$key]#*=}
      text=$(attribute "${env[$key]%%=*}") inputs+=$text
      if [[ $key == FILE_ENCRYPTION ]]; then
        text=${text//@ENCRYPTION_KEY@/"$encryption"}
        for i in "${!others[@]}"; do text=${text//@OTHER_ENCRYPTION_KEY_$i@/"${others[i]}"}; done
      fi
      printf '%s\n' "$text" | put "$K8S/${path#"$K8S"/}" 600
      ;;
    esac
  done
  # The pair has left only the CA that signs. What the kubelet has renewed for itself may be from an older one.
  base64 -d <<<"${env[CA_CERT]}" | put "$PKI/ca.crt"
  rm -f /var/lib/kubelet/pki/kubelet-client-*
  [[ -n ${env[FILE_KMS_PLUGIN]-} ]] || rm -f "$K8S/manifests/kms-plugin.yaml"
  # A changed file or key restarts the programs that read it. The digest covers no secret.
  inputs=$(sha256sum <<<"$inputs")
  for key in kube-apiserver kube-controller-manager kube-scheduler; do
    echo "metadata: {annotations: {slipway.dev/inputs: '${inputs%% *}'}}" | put "$K8S/patches/$key+merge.yaml"
  done
}

# A kubelet may not give itself a role. The admin key that does is never on a disk.
label_node() {
  local admin
  admin=$(must "signing a certificate" openssl req -x509 -config /dev/null -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -days 1 -noenc -keyout - \
    -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj "/O=system:masters/CN=slipway-boot" -addext extendedKeyUsage=clientAuth)
  api() {
    curl -fsS --noproxy '*' --max-time 10 -o /dev/null --cacert "$PKI/ca.crt" --cert <(printf '%s\n' "$admin") --key <(printf '%s\n' "$admin") \
      "https://127.0.0.1:6443$1" "${@:2}"
  }
  retry 600 "waiting for the API server" api /readyz
  retry 300 "labelling the Node" api "/api/v1/nodes/$name" -X PATCH -H 'Content-Type: application/merge-patch+json' \
    -d '{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}'
}

boot_control_plane() {
  need ETCD_CA_CERT FRONT_PROXY_CA_CERT ETCD_DISK ETCD_PEERS ENCRYPTION_KEY_SECRET
  [[ -n ${peers[$name]-} ]] || fail "ETCD_PEERS does not name $name"
  { cat "$CONFIG" && printf '\n---\n' && attribute kubelet-config; } | put "$CONFIG"
  write_control_plane_files
  mount_etcd_disk
  configure_backups
  systemctl restart slipway-agent
  take_up_restore
  prepare_etcd
  init_phase control-plane all
  init_phase kubelet-start
  retry 600 "waiting for etcd to have a quorum" become_voter
  label_node
}
