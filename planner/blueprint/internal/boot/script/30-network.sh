# ---- Network and services

configure_network() {
  local nic server range unit pods='{{.PodCIDR}}' agent=/etc/default/instance_configs.cfg
  nic=$(ip -j -4 route show default | jq -er '.[0].dev')
  server=$(getent ahostsv4 "$METADATA" | awk 'NR == 1 { print $1 }')

  # Google's guest agent makes an alias range a local route, which would swallow the pods' traffic.
  if ! grep -qsx 'ip_aliases = false' "$agent"; then
    { sed '/^ *ip_aliases *=/d' "$agent" 2>/dev/null || true; printf '\n[IpForwarding]\nip_aliases = false\n'; } | put "$agent"
    for unit in google-guest-agent google-guest-agent-manager; do systemctl try-restart "$unit" 2>/dev/null || true; done
  fi
  if [[ ${env[POD_ROUTING]} == ip_aliases ]]; then
    # A machine made again under its old name may have another range than its Node remembers.
    pods=$(must "reading the alias range" metadata network-interfaces/0/ip-aliases/0)
    ip route del local "$pods" dev "$nic" table local 2>/dev/null || true
  fi

  echo 'net.ipv4.ip_forward = 1' | put /etc/sysctl.d/99-slipway.conf
  sysctl -qp /etc/sysctl.d/99-slipway.conf
  local conceal=${env[METADATA_CONCEALMENT]-block}
  [[ $conceal != proxy ]] || ip address replace "$METADATA_PROXY/32" dev lo scope host
  # No accept in another table can undo a reject in this one. The metadata server is also the DNS server.
  put /etc/slipway/rules.nft <<END
table ip slipway
delete table ip slipway
table ip slipway {
  chain protect-metadata {
    type filter hook forward priority mangle - 10
    ip daddr $server meta l4proto { tcp, udp } th dport 53 return
    $([[ $conceal == off ]] || echo "ip daddr $server reject")
  }
  chain protect-ssh {
    type filter hook input priority filter - 10
    ip saddr ${env[POD_CIDR]} tcp dport 22 reject with tcp reset
  }
  chain proxy-metadata {
    type nat hook prerouting priority dstnat - 10
    $([[ $conceal != proxy ]] || echo "iifname != \"$nic\" ip daddr $server tcp dport 80 dnat to $METADATA_PROXY:988")
    $([[ $conceal != proxy ]] || echo "iifname != \"$nic\" ip daddr $server tcp dport 8080 dnat to $METADATA_PROXY:987")
  }
  chain masquerade-pods {
    type nat hook postrouting priority srcnat + 10
$(for range in ${env[NON_MASQUERADE_CIDRS]-}; do echo "    ip daddr $range return"; done)
    $([[ ${env[MASQUERADE]-} == addon ]] || echo "ip saddr ${env[POD_CIDR]} ip daddr != ${env[POD_CIDR]} oifname \"$nic\" masquerade")
  }
}
END
  must "loading the packet rules" nft -f /etc/slipway/rules.nft

  [[ ${env[POD_NETWORK]-} != addon ]] || return 0
  put /etc/containerd/cni.template <<END
{"name": "pods", "cniVersion": "1.0.0", "plugins": [
  {"type": "ptp", "mtu": $(<"/sys/class/net/$nic/mtu"),
   "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam", "subnet": "$pods", "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}
]}
END
}

# unit NAME COMMAND [SETTING...]
unit() {
  printf '%s\n' '[Unit]' "Description=$1" StartLimitIntervalSec=0 '[Service]' "ExecStart=$2" Restart=always RestartSec=2 "${@:3}" |
    put "/etc/systemd/system/$1.service"
}

configure_registries() {
  local pair url hosts=/etc/containerd/certs.d
  grep -lsx '# Slipway' "$hosts"/*/hosts.toml | xargs -r rm || true
  for pair in ${env[REGISTRY_MIRRORS]-}; do
    url=${pair#*=}
    printf '# Slipway\n[host."%s"]\ncapabilities = ["pull", "resolve"]\noverride_path = %s\n' "$url" "$([[ $url == *://*/* ]] && echo true || echo false)" |
      put "$hosts/${pair%%=*}/hosts.toml"
  done
  [[ -z ${env[REGISTRY_CREDENTIALS]-} ]] || put /etc/slipway/credential-provider.json <<END
{"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": [{
  "name": "${SELF##*/}", "args": ["credentials"], "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
  "matchImages": ["*.pkg.dev", "gcr.io", "*.gcr.io"], "defaultCacheDuration": "1m"}]}
END
}

# credentials answers the kubelet, as its image credential provider, with the machine's own token.
credentials() {
  cat >/dev/null
  metadata service-accounts/default/token | jq -e '{username: "oauth2accesstoken", password: .access_token} as $login | {
    apiVersion: "credentialprovider.kubelet.k8s.io/v1", kind: "CredentialProviderResponse", cacheKeyType: "Global",
    auth: {"*.pkg.dev": $login, "gcr.io": $login, "*.gcr.io": $login}}'
}

configure_services() {
  local pause
  pause=$(kubeadm config images list --kubernetes-version "${env[KUBERNETES_VERSION]}" | grep /pause:)
  pause=${env[IMAGE_REPOSITORY]:-${pause%/*}}/${pause##*/}
  put /etc/containerd/config.toml <<END
version = 3
imports = ["/etc/containerd/conf.d/*.toml"]
[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "$pause"
[plugins."io.containerd.cri.v1.runtime".cni]
conf_template = "$([[ ${env[POD_NETWORK]-} == addon ]] || echo /etc/containerd/cni.template)"
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true, BinaryName = "${env[GPU_DRIVER]:+nvidia-container-runtime}" }
[plugins."io.containerd.cri.v1.images".registry]
config_path = "/etc/containerd/certs.d"
END
  unit containerd "$(command -v containerd)" Type=notify Delegate=yes KillMode=process "TasksMax=${env[CONTAINERD_TASKS_MAX]:-infinity}" LimitNOFILE=1048576 OOMScoreAdjust=-999
  unit kubelet "$(command -v kubelet) --hostname-override=$name --config=/var/lib/kubelet/config.yaml \
--kubeconfig=$K8S/kubelet.conf --bootstrap-kubeconfig=$K8S/bootstrap-kubelet.conf \$KUBELET_KUBEADM_ARGS" \
    EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
  unit slipway-agent "$SELF agent"
  mkdir -p "$K8S/manifests" # or a worker's kubelet complains every second
  systemctl daemon-reload
  # containerd fills in the template again once the kubelet gives it a range. Running pods outlive both restarts.
  rm -f /etc/cni/net.d/10-containerd-net.conflist
  must "starting containerd" systemctl restart containerd
  systemctl try-restart kubelet
}
