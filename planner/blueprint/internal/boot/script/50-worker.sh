# ---- A worker

join_once() {
  systemctl stop kubelet
  rm -f "$K8S/kubelet.conf" "$K8S/bootstrap-kubelet.conf"
  kubeadm join --config "$CONFIG" --node-name "$name" --ignore-preflight-errors FileAvailable--etc-kubernetes-pki-ca.crt
}

boot_worker() {
  local token served inputs patch=$K8S/patches/kubeletconfiguration+merge.yaml
  need API_ENDPOINT JOIN_TOKEN_SECRET
  fetch kubelet-config "$patch"
  inputs=$(sha256sum <"$patch")
  if [[ -s $KEPT/joined ]]; then
    enter starting
    systemctl start kubelet
    if [[ $(<"$KEPT/joined") != "$inputs" ]]; then
      retry 600 "updating the kubelet's configuration" kubeadm upgrade node phase kubelet-config --patches "$K8S/patches"
      systemctl restart kubelet
    fi
  else
    token=$(secret JOIN_TOKEN_SECRET "${env[JOIN_TOKEN_SECRET]}")
    printf '%s\n' 'apiVersion: v1' 'kind: Config' 'current-context: join' \
      'contexts: [{name: join, context: {cluster: cluster, user: token}}]' \
      "clusters: [{name: cluster, cluster: {server: 'https://${env[API_ENDPOINT]}', certificate-authority-data: '${env[CA_CERT]}'}}]" \
      "users: [{name: token, user: {token: '$token'}}]" | put "$K8S/discovery.conf" 600
    enter joining
    # kubeadm would wait for minutes without saying why.
    served=$(retry 1800 "reaching the API" curl -fsS --noproxy '*' --max-time 5 --cacert "$PKI/ca.crt" \
      "https://${env[API_ENDPOINT]}/version" | jq -er .gitVersion)
    # A pool that stays behind joins with the control plane's kubeadm, since an older one may refuse its configuration.
    [[ ${served%.*} == "${env[KUBERNETES_VERSION]%.*}" ]] || install_release "$served" kubeadm version -o short
    retry 900 "kubeadm join" join_once >/dev/null
  fi
  echo "$inputs" | put "$KEPT/joined"
  rm -f "$K8S/discovery.conf"
  retry 120 "waiting for the kubelet" curl -fsS --noproxy '*' --max-time 5 -o /dev/null http://127.0.0.1:10248/healthz
}
