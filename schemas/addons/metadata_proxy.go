package addons

func init() {
	register(Definition{
		Name: "metadata_proxy", Doc: "lets pods read metadata, except kube-env and identity tokens",
		Wanted:      func(c Cluster) bool { return c.ProxiesMetadata },
		imagePrefix: "registry.k8s.io/metadata-proxy:",
		// The label is in the same instance template as the packet rules, so the proxy runs only on nodes that have its
		// address.
		needs: always(Needs{WorkerLabels: map[string]string{"cloud.google.com/metadata-proxy-ready": "true"}}),
		complete: func(m *manifest, c Cluster, _ Settings) {
			if !c.ProxiesMetadata {
				m.refuse("", `set metadata_concealment = "proxy" in the network block, or remove this one`,
					"no request would reach it")
			}
		},
	})
}
