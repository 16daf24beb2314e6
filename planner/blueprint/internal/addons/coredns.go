package addons

// coreDNS needs no checksum of its Corefile, which it reloads by itself.
func coreDNS(m *manifest, c Cluster) {
	m.fill(map[string]string{"DNS address": c.DNSAddress})
}
