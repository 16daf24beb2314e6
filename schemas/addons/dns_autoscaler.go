package addons

import "fmt"

func init() {
	register(Definition{
		Name: "dns_autoscaler", Doc: "keeps the DNS replicas in proportion to the cluster",
		Settings: []Setting{
			{Name: "cores_per_replica", Type: Count, Default: "256", Doc: "the CPUs that one replica serves"},
			{Name: "nodes_per_replica", Type: Count, Default: "16", Doc: "the nodes that one replica serves"},
			{Name: "min_replicas", Type: Count, Default: "2", Doc: "the fewest replicas"},
		},
		imagePrefix: "registry.k8s.io/cpa/cluster-proportional-autoscaler:", complete: dnsAutoscaler,
	})
}

func dnsAutoscaler(m *manifest, c Cluster, s Settings) {
	target := "coredns"
	if c.has("kube_dns") {
		target = "kube-dns"
	} else if !c.has("coredns") {
		m.refuse("", "turn on coredns or kube_dns, or remove this block", "it has no DNS server to scale")
	}
	m.fill(map[string]string{"target": target, "rule": fmt.Sprintf(
		`{"coresPerReplica": %d, "nodesPerReplica": %d, "min": %d, `+
			`"preventSinglePointFailure": %t, "includeUnschedulableNodes": true}`,
		s.count("cores_per_replica"), s.count("nodes_per_replica"), s.count("min_replicas"),
		s.count("min_replicas") > 1,
	)})
}
