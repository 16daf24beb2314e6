package spec

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"net/netip"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// PodRouting is how a pod's address is reached from other machines.
type PodRouting string

// The ways to route pods.
const (
	IPAliases PodRouting = "ip_aliases"
	Routes    PodRouting = kinds.PodRoutes
)

// Concealment is what pods get from the metadata server, besides DNS.
type Concealment string

// The degrees of concealment.
const (
	ConcealBlock Concealment = "block"
	ConcealProxy Concealment = "proxy"
	ConcealOff   Concealment = "off"
)

// Network is the VPC and its ranges.
type Network struct {
	Block
	// Used is false for a spec that only manages objects on a cluster that exists.
	Used bool
	// Project holds the network, its rules and its NAT. It is the cluster's, unless the VPC is shared.
	Project string
	// Name, Subnetwork and PodRange name the VPC, the machines' subnetwork and its secondary range for pods.
	Name, Subnetwork, PodRange string
	// Existing and ExistingSubnetwork say that Slipway uses them, and neither makes nor changes them.
	Existing, ExistingSubnetwork   bool
	NodeCIDR, PodCIDR, ServiceCIDR netip.Prefix
	PodRouting                     PodRouting
	// NonMasqueradeCIDRs are the destinations that see a pod's own address. They start with NodeCIDR and PodCIDR.
	NonMasqueradeCIDRs  []netip.Prefix
	MetadataConcealment Concealment
	NAT                 *NAT
}

// NAT is the machines' way to the internet. With no addresses of either sort, Google picks them.
type NAT struct {
	// Reserved is how many addresses Slipway reserves.
	Reserved int64
	// Addresses name those that exist, in the network's project and the cluster's region.
	Addresses []string
}

const maxNATAddresses = 300

func networkSchema() *schema {
	return &schema{
		name: "network", single: true, build: (*loader).buildNetwork, doc: "the VPC and its ranges. The three are IPv4, may not overlap, and need room for the control plane and every pool at its largest",
		attributes: []attribute{
			{name: "name", typ: cty.String, rule: googleName, doc: "the VPC's name; by default the cluster's"},
			{name: "existing", typ: cty.Bool, doc: "use the VPC that `name` names. `subnetwork`, or another `project`, implies it"},
			{name: "project", typ: cty.String, rule: projectID, doc: "the host project of a shared VPC"},
			{name: "subnetwork", typ: cty.String, rule: googleName, doc: "the name of a subnetwork that exists; by default Slipway makes one"},
			{name: "pod_range", typ: cty.String, def: cty.StringVal("pods"), rule: googleName, doc: "the name of the subnetwork's secondary range for pods"},
			{name: "node_cidr", typ: cty.String, def: cty.StringVal("10.40.0.0/20"), rule: subnet(8, 29), doc: "one address for each machine; /8 to /29"},
			{name: "pod_cidr", typ: cty.String, def: cty.StringVal("10.64.0.0/14"), rule: subnet(8, 24),
				doc: "a block for each node, sized by its `max_pods`; /8 to /24"},
			{name: "service_cidr", typ: cty.String, def: cty.StringVal("10.96.0.0/16"), rule: subnet(12, 28), doc: "the Services' addresses; /12 to /28"},
			{name: "pod_routing", typ: cty.String, def: cty.StringVal(string(IPAliases)), rule: oneOf(string(IPAliases), string(Routes)),
				doc: "how other machines reach a pod: `ip_aliases` or `routes`"},
			{name: "non_masquerade_cidrs", typ: textList, rule: subnet(0, 32),
				doc: "destinations that see a pod's own address, besides `node_cidr` and `pod_cidr`"},
			{
				name: "metadata_concealment", typ: cty.String, def: cty.StringVal(string(ConcealBlock)),
				rule: oneOf(string(ConcealBlock), string(ConcealProxy), string(ConcealOff)), doc: "what pods get from the metadata server besides DNS: nothing (`block`), what addon `metadata_proxy` lets through (`proxy`), " +
					"or all (`off`). The last two let any pod fetch its machine's token, and are plan risks",
			},
			{name: "nat", typ: cty.Bool, doc: "make a Cloud NAT; on by default, except with `subnetwork`. Fixed addresses imply it"},
			{name: "nat_address_count", typ: cty.Number, def: cty.Zero, rule: between(0, maxNATAddresses),
				doc: "how many fixed addresses to reserve for the NAT, as `CLUSTER--nat-0` and so on. It changes in place"},
			{name: "nat_addresses", typ: textList, rule: googleName, most: maxNATAddresses,
				doc: "the names of external addresses that exist in the network's project, for the NAT. They change in place. With no fixed address, Google picks"},
		},
	}
}

func (l *loader) buildNetwork(b *body) {
	l.network = b
	n := &l.spec.Network
	n.Block, n.PodRouting = b.Block, PodRouting(b.text("pod_routing"))
	l.nodes["network"].absent = !n.Used
	n.MetadataConcealment = Concealment(b.text("metadata_concealment"))
	l.locateNetwork(b, n)
	l.buildNAT(b, n)
	names := []string{"node_cidr", "pod_cidr", "service_cidr"}
	ranges := make([]netip.Prefix, len(names))
	for i, name := range names {
		ranges[i], _ = netip.ParsePrefix(b.text(name)) // one with an error stays invalid, and overlaps nothing
	}
	n.NodeCIDR, n.PodCIDR, n.ServiceCIDR = ranges[0], ranges[1], ranges[2]
	for _, text := range distinct(append([]string{n.NodeCIDR.String(), n.PodCIDR.String()}, b.list("non_masquerade_cidrs")...)) {
		prefix, _ := netip.ParsePrefix(text)
		n.NonMasqueradeCIDRs = append(n.NonMasqueradeCIDRs, prefix)
	}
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

// locateNetwork says which VPC and subnetwork are meant, and whose they are.
func (l *loader) locateNetwork(b *body, n *Network) {
	cluster := l.spec.Cluster
	n.Project, n.PodRange = cmp.Or(b.text("project"), cluster.Project), b.text("pod_range")
	n.Subnetwork, n.ExistingSubnetwork = cmp.Or(b.text("subnetwork"), l.generated("nodes")), b.set("subnetwork")
	shared := n.Project != cluster.Project && cluster.Project != ""
	n.Existing = b.flag("existing") || shared || n.ExistingSubnetwork
	b.derived["existing"], b.derived["project"], b.derived["subnetwork"] = cty.BoolVal(n.Existing), cty.StringVal(n.Project), cty.StringVal(n.Subnetwork)
	if b.set("name") || b.Kept.Kept {
		n.Name = l.name(b, maxName)
	} else {
		n.Name = b.derive("name", cluster.Name)
	}

	switch {
	case n.Existing && b.text("existing") == "false":
		l.errorf(b.at("existing"), "existing is false, but project or subnetwork names what exists").fix("remove existing, or those")
	case n.Existing && !b.set("name"):
		l.errorf(b.Range, "network needs name, since the VPC exists").fix("set name to the VPC's name")
	case shared && n.PodRouting == Routes:
		l.errorf(b.at("pod_routing"), "a route of a shared VPC cannot lead to a machine of another project").fix(`use "ip_aliases"`)
	case b.set("pod_range") && n.PodRouting == Routes:
		l.errorf(b.at("pod_range"), "pods take no secondary range under routes").fix("remove pod_range or pod_routing")
	case n.ExistingSubnetwork && !b.set("node_cidr"):
		l.errorf(b.at("subnetwork"), "network needs node_cidr, since the subnetwork exists").fix("set node_cidr to its primary range")
	case n.ExistingSubnetwork && !b.set("pod_cidr") && n.PodRouting == IPAliases && l.written("control_plane"):
		l.errorf(b.at("subnetwork"), "network needs pod_cidr, since the subnetwork exists").fix("set pod_cidr to the secondary range that pod_range names")
	}
}

func (l *loader) buildNAT(b *body, n *Network) {
	nat := &NAT{Reserved: b.number("nat_address_count"), Addresses: distinct(b.list("nat_addresses"))}
	fixed := nat.Reserved + int64(len(nat.Addresses))
	switch off := b.text("nat") == "false"; {
	case off && fixed > 0:
		l.errorf(b.at("nat"), "nat is false, so there is no NAT to give addresses to").fix("remove nat, or nat_address_count and nat_addresses")
	case fixed > maxNATAddresses:
		l.errorf(b.at("nat_address_count"), "the NAT has %d addresses, and Google allows %d", fixed, maxNATAddresses).fix("use fewer")
	case !off && (b.flag("nat") || fixed > 0 || !n.ExistingSubnetwork):
		n.NAT = nat
	}
	b.derived["nat"] = cty.BoolVal(n.NAT != nil)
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
	network, routed := l.spec.Network, l.spec.RoutedPodBits()
	var nodes, balancers, podAddresses, surgeNodes, surgePodAddresses int64
	add := func(n Node, count, surge int64) {
		size := n.PodBits()
		if network.PodRouting == Routes {
			size = routed
		}
		nodes, podAddresses = nodes+count, podAddresses+count<<(32-size)
		// Pools may roll at the same time, so their surges add up.
		surgeNodes, surgePodAddresses = surgeNodes+surge, surgePodAddresses+surge<<(32-size)
	}
	if plane := l.spec.ControlPlane; plane != nil {
		add(l.spec.Nodes.Node, int64(plane.Replicas), 0)
		balancers = 1
	}
	for _, pool := range l.spec.NodePools {
		most := pool.Size
		if pool.Autoscaling != nil {
			most = pool.Autoscaling.Max
		}
		add(pool.Node, most, min(pool.Rollout.MaxSurge, most))
	}
	check := func(name string, prefix netip.Prefix, reserved, needed, surge int64, lower string) {
		if !prefix.IsValid() {
			return
		}
		if room := 1<<(32-prefix.Bits()) - reserved; needed > room {
			l.checkf(schemas.RangeRoom, l.network.at(name), "%s %s has room for %d addresses, and the spec may need %d", name, prefix, room, needed).
				fix("set the network's %s to a /%d or larger, or lower the pools' %s", name, 32-bits.Len64(uint64(needed+reserved-1)), lower)
		} else if peak := needed + surge; peak > room {
			l.warnf(l.network.at(name), "%s %s has room for %d addresses, and a rollout may need %d", name, prefix, room, peak).
				fix("set the network's %s to a /%d or larger, or give the pools a rollout with max_surge = 0 and max_unavailable = 1",
					name, 32-bits.Len64(uint64(peak+reserved-1)))
		}
	}
	const keptByGoogle, mostSplits = 4, 16
	check("pod_cidr", network.PodCIDR, 0, podAddresses, surgePodAddresses, "sizes or max_pods")
	check("node_cidr", network.NodeCIDR, keptByGoogle, nodes+balancers+int64(len(l.spec.Instances)), surgeNodes, "sizes")
	if network.PodRouting == Routes && network.PodCIDR.IsValid() && routed-network.PodCIDR.Bits() > mostSplits {
		l.errorf(l.network.at("pod_cidr"), "Kubernetes cannot split pod_cidr %s into blocks as small as /%d", network.PodCIDR, routed).
			fix("use a /%d or smaller, or raise max_pods", routed-mostSplits)
	}
}
