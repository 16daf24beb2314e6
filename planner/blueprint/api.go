package blueprint

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

var apiPort = strconv.Itoa(node.APIPort)

// Google's probes come from these ranges: the first two for an internal balancer, all four for an external one.
var healthCheckRanges = []string{"35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22"}

// apiPath is the group of the firewall rules and balancers through which the API is reached.
var apiPath = schemas.Group("api-path")

// balancer is a load balancer in front of the API servers.
type balancer struct {
	name, scheme, subnetwork string
	address                  string
}

func (lb balancer) url() string { return "https://" + lb.address + ":" + apiPort }

// reserveBalancers adds the addresses of the internal balancer and, if api_access is not empty, of the external one. It
// returns the balancers in that order. They come first because the API server's certificate names them.
func (b *builder) reserveBalancers() []balancer {
	balancers := []balancer{{name: "api_internal", scheme: "INTERNAL", subnetwork: b.subnetwork.id()}}
	if len(b.ControlPlane.APIAccess) > 0 {
		balancers = append(balancers, balancer{name: "api_external", scheme: "EXTERNAL"})
	}
	for i, lb := range balancers {
		balancers[i].address = b.add(b.ControlPlane.Block, lb.name, "", kinds.Address{
			Name: b.generated(lb.name), Region: b.Cluster.Region, Subnetwork: lb.subnetwork,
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
		Name: b.generated("api"), Region: region, Port: node.APIPort, Path: "/readyz",
		IntervalSeconds: 3, TimeoutSeconds: 3, HealthyThreshold: 1, UnhealthyThreshold: 2,
	})
	for _, lb := range balancers {
		service := b.add(block, lb.name, "", kinds.BackendService{
			Name: b.generated(lb.name), Region: region, Scheme: lb.scheme, Network: b.vpc.id(), HealthCheck: check.id(),
			Groups: groups,
		})
		b.add(block, lb.name, "", kinds.ForwardingRule{
			Name: b.generated(lb.name), Region: region, Subnetwork: lb.subnetwork, Address: lb.address,
			Ports: []string{apiPort}, BackendService: service.id(),
		}).in(apiPath)
	}
}

func (b *builder) workerTag() string { return b.Cluster.Generated("worker") }

// clusterRules adds the firewall rules that the cluster itself needs. A source tag does not match a pod's address, so
// pods are named by their range.
func (b *builder) clusterRules() {
	controlPlane := b.ControlPlane.Tag
	machines, pods := []string{controlPlane, b.workerTag()}, []string{b.Network.PodCIDR.String()}
	tcp := func(ports ...string) kinds.Traffic { return kinds.Traffic{Protocol: "tcp", Ports: ports} }
	rule := func(name, description, target string, ranges, tags []string, allow ...kinds.Traffic) {
		b.add(b.ControlPlane.Block, generatedPrefix+name, "", kinds.Firewall{
			Name: b.generated(name), Description: description, Network: b.vpc.id(), Direction: "INGRESS",
			Priority:     1000,
			SourceRanges: ranges, SourceTags: tags, TargetTags: []string{target}, Allow: allow,
		}).in(apiPath)
	}
	if access := b.ControlPlane.APIAccess; len(access) > 0 {
		rule("api_access", "The API, from api_access", controlPlane, access, nil, tcp(apiPort))
	}
	rule("api_internal", "The API, from the cluster's subnetwork", controlPlane, []string{b.Network.NodeCIDR.String()},
		nil, tcp(apiPort))
	rule("health_checks", "The API, from Google's health checks", controlPlane, healthCheckRanges, nil, tcp(apiPort))
	rule("etcd", "etcd, between its members", controlPlane, nil, []string{controlPlane}, tcp("2379-2380"))
	rule("to_control_plane", "All but SSH and etcd, from nodes and pods", controlPlane, pods, machines,
		tcp(b.openPorts()...), kinds.Traffic{Protocol: "udp"}, kinds.Traffic{Protocol: "icmp"})
	rule("to_workers", "Everything, from nodes and pods", b.workerTag(), pods, machines, kinds.Traffic{Protocol: "all"})
}

// openPorts returns the control plane's TCP ports, but for those of SSH, etcd and the addons with their own rule.
func (b *builder) openPorts() (open []string) {
	closed := []int{22, 2379, 2380, 2381, 65536}
	for _, addon := range b.Addons {
		closed = append(closed, b.needsOf(addon).Ports...)
	}
	slices.Sort(closed)
	from := 1
	for _, port := range closed {
		if from < port {
			open = append(open, fmt.Sprintf("%d-%d", from, port-1))
		}
		from = port + 1
	}
	return open
}
