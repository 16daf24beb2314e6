package addons

func init() {
	register(Definition{
		Name: "coredns", Doc: "the cluster's DNS", Default: true, imagePrefix: "registry.k8s.io/coredns/coredns:",
		// It needs no checksum of its Corefile, which it reloads by itself.
		complete: func(m *manifest, c Cluster, _ Settings) { dnsServer(m, c, "coredns") },
	})
}

// dnsServer completes the objects that coredns and kube_dns have in common.
func dnsServer(m *manifest, c Cluster, deployment string) {
	m.fill(map[string]string{"DNS address": c.DNSAddress})
	if c.has("dns_autoscaler") {
		delete(ensureMap(m.object("Deployment/"+deployment), "spec"), "replicas")
	}
}
