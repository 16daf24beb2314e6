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
	"github.com/slipway-dev/slipway/schemas/lang"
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
	FlowLogPercent      int64
}

func networkSchema() *lang.Schema {
	return &lang.Schema{
		Name: "network", Single: true, Shared: true, RawBlocks: lifecycleOnly,
		Doc: "the VPC and its ranges. The three are IPv4, may not overlap, " +
			"and need room for the control plane and every pool at its largest",
		Attributes: []lang.Attribute{
			{Name: "name", Type: cty.String, Rule: googleName, Doc: "the VPC's name; by default the cluster's"},
			{Name: "existing", Type: cty.Bool,
				Doc: "use the VPC that `name` names. `subnetwork`, or another `project`, implies it"},
			{Name: "project", Type: cty.String, Rule: projectID, Doc: "the host project of a shared VPC"},
			{Name: "subnetwork", Type: cty.String, Rule: googleName,
				Doc: "the name of a subnetwork that exists; by default Slipway makes one"},
			{Name: "pod_range", Type: cty.String, Default: cty.StringVal("pods"), Rule: googleName,
				Doc: "the name of the subnetwork's secondary range for pods"},
			{Name: "node_cidr", Type: cty.String, Default: cty.StringVal("10.40.0.0/20"), Rule: subnet(8, 29),
				Doc: "one address for each machine; /8 to /29"},
			{Name: "pod_cidr", Type: cty.String, Default: cty.StringVal("10.64.0.0/14"), Rule: subnet(8, 24),
				Doc: "a block for each node, sized by its `max_pods`; /8 to /24"},
			{Name: "service_cidr", Type: cty.String, Default: cty.StringVal("10.96.0.0/16"), Rule: subnet(12, 28),
				Doc: "the Services' addresses; /12 to /28"},
			{Name: "pod_routing", Type: cty.String, Default: cty.StringVal(string(IPAliases)),
				Rule: oneOf(string(IPAliases), string(Routes)),
				Doc:  "how other machines reach a pod: `ip_aliases` or `routes`"},
			{Name: "non_masquerade_cidrs", Type: lang.TextList, Rule: subnet(0, 32),
				Doc: "destinations that see a pod's own address, besides `node_cidr` and `pod_cidr`"},
			{
				Name: "metadata_concealment", Type: cty.String, Default: cty.StringVal(string(ConcealBlock)),
				Rule: oneOf(string(ConcealBlock), string(ConcealProxy), string(ConcealOff)),
				Doc: "what pods get from the metadata server besides DNS: nothing (`block`), " +
					"what addon `metadata_proxy` lets through (`proxy`), " +
					"or all (`off`). The last two let any pod fetch its machine's token, and are plan risks",
			},
			{Name: "nat", Type: cty.Bool,
				Doc: "make a Cloud NAT; on by default, except with `subnetwork`. Fixed addresses imply it"},
			{Name: "nat_address_count", Type: cty.Number, Default: cty.Zero, Rule: between(0, maxNATAddresses),
				Doc: "how many fixed addresses to reserve for the NAT, as `CLUSTER--nat-0` and so on. " +
					"It changes in place"},
			{Name: "nat_addresses", Type: lang.TextList, Rule: googleName, MaxElements: maxNATAddresses,
				Doc: "the names of external addresses that exist in the network's project, for the NAT. " +
					"They change in place. With no fixed address, Google picks"},
			{Name: "nat_min_ports", Type: cty.Number, Default: cty.NumberIntVal(256),
				Rule: oneOf("32", "64", "128", "256", "512", "1024", "2048", "4096"),
				Doc: "the NAT's ports that each machine has before it asks for more: a power of two from 32 to 4096. " +
					"One address has 64,512"},
			{Name: "flow_log_percent", Type: cty.Number, Rule: between(1, 100),
				Doc: "turn on the subnetwork's VPC Flow Logs, for this share of its flows"},
		},
	}
}

func buildNetwork(d *draft, b *lang.Block) {
	d.network = b
	n := &d.spec.Network
	n.Block, n.PodRouting = d.origin(b), PodRouting(b.Text("pod_routing"))
	b.Node.NothingToApply = !n.Used
	if n.MetadataConcealment = Concealment(b.Text("metadata_concealment")); n.MetadataConcealment == ConcealProxy {
		d.Warnf(b.At("metadata_concealment"),
			"the metadata proxy is old, and lets pods use their node's service account").
			Fix("use %q, the default", ConcealBlock)
	}
	locateNetwork(d, b, n)
	readNAT(b, n)
	if n.FlowLogPercent = b.Int("flow_log_percent"); n.FlowLogPercent > 0 && n.ExistingSubnetwork {
		d.Errorf(b.At("flow_log_percent"), "Slipway does not change a subnetwork that exists").
			Fix("remove flow_log_percent, and have the subnetwork's owner turn its logs on")
	}
	names := []string{"node_cidr", "pod_cidr", "service_cidr"}
	ranges := make([]netip.Prefix, len(names))
	for i, name := range names {
		ranges[i], _ = netip.ParsePrefix(b.Text(name)) // one with an error stays invalid, and overlaps nothing
	}
	n.NodeCIDR, n.PodCIDR, n.ServiceCIDR = ranges[0], ranges[1], ranges[2]
	own := []string{n.NodeCIDR.String(), n.PodCIDR.String()}
	for _, text := range distinct(append(own, b.Texts("non_masquerade_cidrs")...)) {
		prefix, _ := netip.ParsePrefix(text)
		n.NonMasqueradeCIDRs = append(n.NonMasqueradeCIDRs, prefix)
	}
	for later := range ranges {
		for earlier := range later {
			if !ranges[later].Overlaps(ranges[earlier]) {
				continue
			}
			blamed, other := later, earlier
			if !b.Has(names[later]) {
				blamed, other = earlier, later
			}
			report := d.Errorf(b.At(names[blamed]), "%s %s overlaps %s %s", names[blamed], ranges[blamed], names[other],
				ranges[other])
			// Check the remaining ranges against the suggestion, so that the fixes do not conflict.
			size := ranges[blamed].Bits()
			ranges[blamed] = netip.Prefix{}
			ranges[blamed] = freeRange(size, ranges)
			report.Fix("choose a free range, such as %s", ranges[blamed])
		}
	}
}

// locateNetwork sets the names and the project of the VPC and the subnetwork, and whether they exist already.
func locateNetwork(d *draft, b *lang.Block, n *Network) {
	cluster := d.spec.Cluster
	n.Project, n.PodRange = cmp.Or(b.Text("project"), cluster.Project), b.Text("pod_range")
	n.Subnetwork, n.ExistingSubnetwork = cmp.Or(b.Text("subnetwork"), d.generated("nodes")), b.Has("subnetwork")
	shared := n.Project != cluster.Project && cluster.Project != ""
	n.Existing = b.Bool("existing") || shared || n.ExistingSubnetwork
	b.Derive("existing", cty.BoolVal(n.Existing))
	b.Derive("project", cty.StringVal(n.Project))
	b.Derive("subnetwork", cty.StringVal(n.Subnetwork))
	if b.Has("name") || d.origin(b).Kept.Kept {
		n.Name = readName(d, b, maxName)
	} else {
		n.Name = b.DeriveText("name", cluster.Name)
	}

	switch {
	case n.Existing && b.Text("existing") == "false":
		d.Errorf(b.At("existing"), "existing is false, but project or subnetwork names what exists").
			Fix("remove existing, or those")
	case n.Existing && !b.Has("name"):
		d.Errorf(b.Range, "network needs name, since the VPC exists").Fix("set name to the VPC's name")
	case shared && n.PodRouting == Routes:
		d.Errorf(b.At("pod_routing"), "a route of a shared VPC cannot lead to a machine of another project").
			Fix(`use "ip_aliases"`)
	case b.Has("pod_range") && n.PodRouting == Routes:
		d.Errorf(b.At("pod_range"), "pods take no secondary range under routes").Fix("remove pod_range or pod_routing")
	case n.ExistingSubnetwork && !b.Has("node_cidr"):
		d.Errorf(b.At("subnetwork"), "network needs node_cidr, since the subnetwork exists").
			Fix("set node_cidr to its primary range")
	case n.ExistingSubnetwork && !b.Has("pod_cidr") && n.PodRouting == IPAliases && d.Declares("control_plane"):
		d.Errorf(b.At("subnetwork"), "network needs pod_cidr, since the subnetwork exists").
			Fix("set pod_cidr to the secondary range that pod_range names")
	}
}

// freeRange returns a private range that overlaps none of those taken. If none of that size is free, it is smaller.
func freeRange(size int, taken []netip.Prefix) netip.Prefix {
	for ; ; size++ {
		for space := range strings.FieldsSeq("10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10") {
			within := netip.MustParsePrefix(space)
			start := binary.BigEndian.Uint32(within.Addr().AsSlice())
			step := uint32(1) << (32 - min(size, 24))
			for at := start; size >= within.Bits() && at-start < 1<<(32-within.Bits()); at += step {
				candidate := netip.PrefixFrom(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, at))), size)
				if !slices.ContainsFunc(taken, candidate.Overlaps) {
					return candidate
				}
			}
		}
	}
}

// checkAddressSpace compares the network's ranges with the most machines that the spec allows.
func checkAddressSpace(d *draft) {
	if d.network == nil {
		return
	}
	network, routed := d.spec.Network, d.spec.RoutedPodBits()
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
	if plane := d.spec.ControlPlane; plane != nil {
		add(d.spec.Nodes.Node, int64(plane.Replicas), 0)
		balancers = 1
	}
	for _, pool := range d.spec.NodePools {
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
			d.failCheck(schemas.RangeRoom, d.network.At(name),
				"%s %s has room for %d addresses, and the spec may need %d", name, prefix, room, needed).
				Fix("set the network's %s to a /%d or larger, or lower the pools' %s", name,
					32-bits.Len64(uint64(needed+reserved-1)), lower)
		} else if peak := needed + surge; peak > room {
			d.Warnf(d.network.At(name), "%s %s has room for %d addresses, and a rollout may need %d", name,
				prefix, room, peak).
				Fix("set the network's %s to a /%d or larger, "+
					"or give the pools a rollout with max_surge = 0 and max_unavailable = 1",
					name, 32-bits.Len64(uint64(peak+reserved-1)))
		}
	}
	const keptByGoogle, mostSplits = 4, 16
	check("pod_cidr", network.PodCIDR, 0, podAddresses, surgePodAddresses, "sizes or max_pods")
	check("node_cidr", network.NodeCIDR, keptByGoogle, nodes+balancers+int64(len(d.spec.Instances)),
		surgeNodes, "sizes")
	checkNATPorts(d, nodes+surgeNodes)
	if network.PodRouting == Routes && network.PodCIDR.IsValid() && routed-network.PodCIDR.Bits() > mostSplits {
		d.Errorf(d.network.At("pod_cidr"), "Kubernetes cannot split pod_cidr %s into blocks as small as /%d",
			network.PodCIDR, routed).
			Fix("use a /%d or smaller, or raise max_pods", routed-mostSplits)
	}
}
