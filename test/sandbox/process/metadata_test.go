package process_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/test/sandbox/internal/certs"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const initConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
patches: {directory: /etc/kubernetes/patches}
nodeRegistration:
  taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v` + tools.DefaultKubernetesVersion + `
etcd: {local: {dataDir: /mnt/etcd/data}}
apiServer:
  extraArgs: [{name: encryption-provider-config, value: /etc/kubernetes/config/encryption.yaml}]
  extraVolumes: [{name: config, hostPath: /etc/kubernetes/config, mountPath: /etc/kubernetes/config}]
controllerManager:
  extraArgs: [{name: cloud-provider, value: external}]
` + schedulerVolume

const schedulerVolume = `scheduler:
  extraVolumes: [{name: pki, hostPath: /etc/kubernetes/pki, mountPath: /etc/kubernetes/pki}]
`

const joinConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
patches: {directory: /etc/kubernetes/patches}
discovery: {file: {kubeConfigPath: /etc/kubernetes/discovery.conf}}
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  taints: [{key: team, value: web, effect: NoSchedule}]
  kubeletExtraArgs: [{name: node-labels, value: pool=web}]
`

const encryptionConfig = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [{secretbox: {keys: [{name: one, secret: "@ENCRYPTION_KEY@"}]}}]}]
`

const kubeconfig = `apiVersion: v1
kind: Config
current-context: own
contexts: [{name: own, context: {cluster: own, user: own}}]
clusters: [{name: own, cluster: {server: "https://127.0.0.1:6443", certificate-authority: /etc/kubernetes/pki/ca.crt}}]
users:
- name: own
  user: {client-certificate: /etc/kubernetes/pki/%[1]s.crt, client-key: /etc/kubernetes/pki/%[1]s.key}
`

var encode = base64.StdEncoding.EncodeToString

type metadata map[string]string

func (m metadata) env(name, value string) { m["kube-env"] += fmt.Sprintf("%s: '%s'\n", name, value) }

func (w *world) metadata(role, kubeadm string) metadata {
	m := metadata{
		"startup-script": "#!/bin/sh", "enable-guest-attributes": "TRUE", "kubeadm-config": kubeadm,
		"kubelet-config": "kind: KubeletConfiguration",
	}
	m.env("ROLE", role)
	m.env("CLUSTER_NAME", "demo")
	m.env("KUBERNETES_VERSION", "v"+tools.DefaultKubernetesVersion)
	m.env("CA_CERT", encode(w.ca.Cert))
	m.env("POD_ROUTING", "ip_aliases")
	m.env("POD_CIDR", "10.4.0.0/16")
	return m
}

func (w *world) worker() metadata {
	m := w.metadata("worker", joinConfig)
	m.env("API_ENDPOINT", internalBalancer+":6443")
	m.env("JOIN_TOKEN_SECRET", w.secret([]byte("abcdef.0123456789abcdef"), true))
	return m
}

// addressOf gives "m1" the address 10.0.0.11, and so on.
func addressOf(name string) string { return "10.0.0.1" + name[1:] }

func (w *world) controlPlane(name string) metadata {
	m := w.metadata("control-plane", initConfig)
	m.env("ETCD_CA_CERT", encode(w.etcdCA.Cert))
	m.env("FRONT_PROXY_CA_CERT", encode(w.proxyCA.Cert))
	m.env("ETCD_DISK", "etcd")
	m.env("ETCD_PEERS", "m1=10.0.0.11 m2=10.0.0.12 m3=10.0.0.13")
	m.env("ENCRYPTION_KEY_SECRET", w.secret([]byte(encode(make([]byte, 32))), true))
	m.env("KEYPAIR_SA", "sa="+w.secret(slices.Concat(w.signer.Key, w.signer.Public), true))
	own := []string{"127.0.0.1", addressOf(name)}
	for base, pair := range map[string]*certs.Pair{
		"ca":                       w.ca,
		"apiserver":                w.ca.Issue("kube-apiserver", "", append(own, internalBalancer, w.external)...),
		"apiserver-kubelet-client": w.ca.Issue("kube-apiserver-kubelet-client", ""),
		"apiserver-etcd-client":    w.etcdCA.Issue("kube-apiserver-etcd-client", ""),
		"front-proxy-client":       w.proxyCA.Issue("front-proxy-client", ""),
		"etcd/server":              w.etcdCA.Issue(name, "", own...),
		"etcd/peer":                w.etcdCA.Issue(name, "", own...),
		"controller-manager":       w.ca.Issue("system:kube-controller-manager", ""),
		"scheduler":                w.ca.Issue("system:kube-scheduler", ""),
		"kubelet":                  w.ca.Issue("system:node:"+name, "system:nodes"),
	} {
		w.keyPair(m, base, pair, true)
	}
	for _, user := range []string{"controller-manager", "scheduler", "kubelet"} {
		m["file-"+user] = fmt.Sprintf(kubeconfig, user)
		m.env("FILE_"+variable(user), fmt.Sprintf("file-%[1]s=%[1]s.conf", user))
	}
	m["file-encryption"] = encryptionConfig
	m.env("FILE_ENCRYPTION", "file-encryption=config/encryption.yaml")
	return m
}

func (w *world) keyPair(m metadata, base string, pair *certs.Pair, granted bool) {
	m.env("KEYPAIR_"+variable(base), base+"="+w.secret(slices.Concat(pair.Key, pair.Cert), granted))
}

func variable(name string) string {
	return strings.ToUpper(strings.NewReplacer("-", "_", "/", "_").Replace(name))
}
