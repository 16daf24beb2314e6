package addons

func kubeProxy(m *manifest, c Cluster) {
	m.fill(map[string]string{"version": c.version(), "pod range": c.PodCIDR, "endpoint": c.InternalEndpoint})
	m.rollWith("DaemonSet/kube-proxy", "ConfigMap/kube-proxy")
	m.NodesNeedIt = true
}
