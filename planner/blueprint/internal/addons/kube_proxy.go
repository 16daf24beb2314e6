package addons

func kubeProxy(m *manifest, c Cluster) Addon {
	m.fill(map[string]string{"version": c.version(), "pod range": c.PodCIDR, "endpoint": c.InternalEndpoint})
	m.rollWith("DaemonSet/kube-proxy", "ConfigMap/kube-proxy")
	return Addon{NodesNeedIt: true}
}
