package blueprint

import (
	"maps"

	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// podRange names the secondary range that alias ranges come from.
const podRange = "pods"

func (b *builder) network() {
	network, region := b.Network, b.Cluster.Region
	b.vpc = b.add(network.Block, "main", "", kinds.Network{Name: network.Name, RoutingMode: "REGIONAL"})
	if b.ControlPlane == nil && len(b.Instances) == 0 {
		return
	}
	subnetwork := kinds.Subnetwork{
		Name: b.Cluster.Generated("nodes"), Region: region, Network: b.vpc.id(), Range: network.NodeCIDR.String(),
		PrivateGoogleAccess: true,
	}
	if b.ControlPlane != nil && network.PodRouting == spec.IPAliases {
		subnetwork.SecondaryRanges = map[string]string{podRange: network.PodCIDR.String()}
	}
	b.subnetwork = b.add(network.Block, "nodes", "", subnetwork)
	b.router = b.add(network.Block, "nat", "", kinds.Router{
		Name: b.Cluster.Generated("nat"), Region: region, Network: b.vpc.id(), NATSubnetworks: []string{b.subnetwork.id()},
	})
}

func (b *builder) firewall(f spec.Firewall) {
	traffic := func(list []spec.Traffic) (out []kinds.Traffic) {
		for _, t := range list {
			out = append(out, kinds.Traffic(t))
		}
		return out
	}
	b.add(f.Block, f.Label, f.Key, kinds.Firewall{
		Name: f.Name, Description: f.Description, Network: b.vpc.id(), Direction: f.Direction, Priority: f.Priority,
		SourceRanges: f.SourceRanges, SourceTags: f.SourceTags, DestinationRanges: f.DestinationRanges, TargetTags: f.TargetTags,
		Allow: traffic(f.Allow), Deny: traffic(f.Deny), Disabled: f.Disabled, Logging: f.Logging,
	})
}

func (b *builder) instance(i spec.Instance) {
	machine := b.machine(i.Machine, i.Tags...)
	machine.PublicIP, machine.ServiceAccount, machine.Metadata = i.PublicIP, i.ServiceAccount, i.Metadata
	maps.Copy(machine.Labels, i.Labels)
	instance := b.add(i.Block, i.Label, i.Key, kinds.Instance{Name: i.Name, Zone: i.Zone, Machine: machine}).after(b.router.Address)
	b.define(i.Block, "internal_ip", instance.attr("internal_ip"))
	b.define(i.Block, "external_ip", instance.attr("external_ip"))
}
