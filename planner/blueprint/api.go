package blueprint

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/planner/blueprint/internal/boot"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var apiPort = strconv.Itoa(boot.APIPort)

// Google's probes come from these ranges: the first two for an internal balancer, all four for an external one.
var healthCheckRanges = []string{"35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22"}

// apiPath holds the rules and balancers that the API is reached through.
var apiPath = schemas.Group("api-path")

// balancer is one way to the API.
type balancer struct {
	name, scheme, subnetwork string
	address                  string
}

func (l balancer) url() string { return "https://" + l.address + ":" + apiPort }

// reserveBalancers returns the internal balancer and then, if anyone outside may use it, the external one.
// Certificates need their addresses before there is a machine to balance.
func (b *builder) reserveBalancers() []balancer {
	balancers := []balancer{{name: "api_internal", scheme: "INTERNAL", subnetwork: b.subnetwork.id()}}
	if len(b.ControlPlane.APIAccess) > 0 {
		balancers = append(balancers, balancer{name: "api_external", scheme: "EXTERNAL"})
	}
	for i, l := range balancers {
		balancers[i].address = b.add(b.ControlPlane.Block, l.name, "", kinds.Address{
			Name: b.generated(l.name), Region: b.Cluster.Region, Subnetwork: l.subnetwork,
		}).attr("address")
	}
	return balancers
}

func (b *builder) generated(name string) string {
	return b.Cluster.Generated(strings.ReplaceAll(name, "_", "-"))
}

// balance puts the instances, which are given by zone, behind the balancers.
func (b *builder) balance(balancers []balancer, instances map[string][]string) {
	block, region := b.ControlPlane.Block, b.Cluster.Region
	var groups []string
	for _, zone := range slices.Sorted(maps.Keys(instances)) {
		groups = append(groups, b.add(block, "control_plane", zone, kinds.InstanceGroup{
			Name: b.generated("control_plane"), Zone: zone, Network: b.vpc.id(), Instances: instances[zone],
		}).id())
	}
	check := b.add(block, "api", "", kinds.HealthCheck{
		Name: b.generated("api"), Region: region, Port: boot.APIPort, Path: "/readyz",
		IntervalSeconds: 3, TimeoutSeconds: 3, HealthyThreshold: 1, UnhealthyThreshold: 2,
	})
	for _, l := range balancers {
		service := b.add(block, l.name, "", kinds.BackendService{
			Name: b.generated(l.name), Region: region, Scheme: l.scheme, Network: b.vpc.id(), HealthCheck: check.id(), Groups: groups,
		})
		b.add(block, l.name, "", kinds.ForwardingRule{
			Name: b.generated(l.name), Region: region, Subnetwork: l.subnetwork, Address: l.address,
			Ports: []string{apiPort}, BackendService: service.id(),
		}).in(apiPath)
	}
}

func (b *builder) workerTag() string { return b.Cluster.Generated("worker") }

// clusterRules opens what the cluster itself needs. A source tag does not match a pod's address, so pods are named
// by their range.
func (b *builder) clusterRules() {
	members := b.ControlPlane.Tag
	machines, pods := []string{members, b.workerTag()}, []string{b.Network.PodCIDR.String()}
	tcp := func(ports ...string) kinds.Traffic { return kinds.Traffic{Protocol: "tcp", Ports: ports} }
	rule := func(name, description, target string, ranges, tags []string, allow ...kinds.Traffic) {
		b.add(b.ControlPlane.Block, own+name, "", kinds.Firewall{
			Name: b.generated(name), Description: description, Network: b.vpc.id(), Direction: "INGRESS", Priority: 1000,
			SourceRanges: ranges, SourceTags: tags, TargetTags: []string{target}, Allow: allow,
		}).in(apiPath)
	}
	if access := b.ControlPlane.APIAccess; len(access) > 0 {
		rule("api_access", "The API, from api_access", members, access, nil, tcp(apiPort))
	}
	rule("api_internal", "The API, from the cluster's subnetwork", members, []string{b.Network.NodeCIDR.String()}, nil, tcp(apiPort))
	rule("health_checks", "The API, from Google's health checks", members, healthCheckRanges, nil, tcp(apiPort))
	rule("etcd", "etcd, between its members", members, nil, []string{members}, tcp("2379-2380"))
	rule("to_control_plane", "All but SSH and etcd, from nodes and pods", members, pods, machines,
		tcp("1-21", "23-2378", "2382-65535"), kinds.Traffic{Protocol: "udp"}, kinds.Traffic{Protocol: "icmp"})
	rule("to_workers", "Everything, from nodes and pods", b.workerTag(), pods, machines, kinds.Traffic{Protocol: "all"})
}
