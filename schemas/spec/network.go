package spec

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

func networkSchema() *schema {
	return &schema{
		name: "network", single: true, build: (*loader).buildNetwork, doc: "the VPC and its ranges",
		attributes: []attribute{
			{name: "name", typ: cty.String, rule: googleName, doc: "the VPC's name; by default the cluster's"},
			{name: "node_cidr", typ: cty.String, def: cty.StringVal("10.40.0.0/20"), rule: subnet(8, 29), doc: "the machines' addresses"},
			{name: "pod_cidr", typ: cty.String, def: cty.StringVal("10.64.0.0/14"), rule: subnet(8, 24), doc: "the pods' addresses, a /24 for each node"},
			{name: "service_cidr", typ: cty.String, def: cty.StringVal("10.96.0.0/16"), rule: subnet(12, 28), doc: "the Services' addresses"},
			{name: "pod_routing", typ: cty.String, def: cty.StringVal(string(IPAliases)), rule: oneOf(string(IPAliases), string(Routes)), doc: "how other machines reach a pod"},
		},
	}
}

func (l *loader) buildNetwork(b *body) {
	l.network = b
	n := &l.spec.Network
	n.Block, n.PodRouting = b.Block, PodRouting(b.text("pod_routing"))
	l.nodes["network"].absent = !n.Used
	if b.set("name") {
		n.Name = l.name(b, maxName)
	} else {
		n.Name = b.derive("name", l.spec.Cluster.Name)
	}
	names := []string{"node_cidr", "pod_cidr", "service_cidr"}
	ranges := make([]netip.Prefix, len(names))
	for i, name := range names {
		ranges[i], _ = netip.ParsePrefix(b.text(name)) // one with an error stays invalid, and overlaps nothing
	}
	n.NodeCIDR, n.PodCIDR, n.ServiceCIDR = ranges[0], ranges[1], ranges[2]
	for later := range ranges {
		for earlier := range later {
			if !ranges[later].Overlaps(ranges[earlier]) {
				continue
			}
			blamed, other := later, earlier
			if !b.set(names[later]) {
				blamed, other = earlier, later
			}
			report := l.errorf(b.at(names[blamed]), "%s %s overlaps %s %s", names[blamed], ranges[blamed], names[other], ranges[other])
			// The ranges that follow are checked against the suggestion, so that all the fixes hold together.
			size := ranges[blamed].Bits()
			ranges[blamed] = netip.Prefix{}
			ranges[blamed] = freeRange(size, ranges)
			report.fix("choose a free range, such as %s", ranges[blamed])
		}
	}
}

// freeRange returns a private range that overlaps none of those taken, smaller than asked if it must be.
func freeRange(size int, taken []netip.Prefix) netip.Prefix {
	for ; ; size++ {
		for space := range strings.FieldsSeq("10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10") {
			within := netip.MustParsePrefix(space)
			start := binary.BigEndian.Uint32(within.Addr().AsSlice())
			for at := start; size >= within.Bits() && at-start < 1<<(32-within.Bits()); at += 1 << (32 - min(size, 24)) {
				candidate := netip.PrefixFrom(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, at))), size)
				if !slices.ContainsFunc(taken, candidate.Overlaps) {
					return candidate
				}
			}
		}
	}
}

// checkRoom compares the network's ranges with the most machines that the spec allows.
func (l *loader) checkRoom() {
	if l.network == nil {
		return
	}
	var nodes, balancers int64
	if plane := l.spec.ControlPlane; plane != nil {
		nodes, balancers = int64(plane.Replicas), 1
	}
	for _, pool := range l.spec.NodePools {
		if pool.Autoscaling != nil {
			nodes += pool.Autoscaling.Max
		} else {
			nodes += pool.Size
		}
	}
	check := func(name string, prefix netip.Prefix, unit int, reserved, needed int64, what string) {
		if !prefix.IsValid() {
			return
		}
		if room := 1<<(unit-prefix.Bits()) - reserved; needed > room {
			size := unit - bits.Len64(uint64(needed+reserved-1))
			l.errorf(l.network.at(name), "%s %s has room for %d %s, and the spec may need %d", name, prefix, room, what, needed).
				fix("set the network's %s to a /%d or larger, or lower the pools' sizes", name, size)
		}
	}
	const keptByGoogle = 4
	check("pod_cidr", l.spec.Network.PodCIDR, 24, 0, nodes, "nodes")
	check("node_cidr", l.spec.Network.NodeCIDR, 32, keptByGoogle, nodes+balancers+int64(len(l.spec.Instances)), "addresses")
}
