package cloud

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
)

const internetGateway = "default-internet-gateway"

type route struct {
	meta
	Network         string   `json:"network"`
	DestRange       string   `json:"destRange"`
	Priority        *int     `json:"priority"`
	Tags            []string `json:"tags,omitempty"`
	NextHopGateway  string   `json:"nextHopGateway,omitempty"`
	NextHopInstance string   `json:"nextHopInstance,omitempty"`
	NextHopIP       string   `json:"nextHopIp,omitempty"`
	NextHopNetwork  string   `json:"nextHopNetwork,omitempty"`

	owner string // the network or subnetwork that Google made the route for
}

func routeKind() *kind { return &kind{name: "route", levels: "global", blank: blank[route]} }

func ownerKey(owner string) string { return "routes of " + owner }

// uses leaves out the next hop, since an instance can be deleted while a route leads to it.
func (rt *route) uses() []string { return []string{rt.Network, ownerKey(rt.owner)} }

func (rt *route) prepare(r *call, _ object) {
	r.followNetwork(&rt.Network)
	r.authorizeCompute("networks", "updatePolicy")
	fill(&rt.Description, "")
	fill(&rt.Priority, 1000)
	r.checkBetween("priority", *rt.Priority, 0, 65535)
	r.checkNames("tags", rt.Tags...)
	destination, _ := netip.ParsePrefix(rt.DestRange)
	if !destination.Addr().Is6() {
		destination = r.cidr("destRange", rt.DestRange)
	}
	rt.DestRange = destination.String() // Google gives IPv6 back in its short form
	for _, s := range usersOf[*subnetwork](r.Cloud, rt.Network) {
		for _, p := range s.ranges() {
			r.check(!p.Overlaps(destination) || destination.Bits() < p.Bits(), "destRange", rt.DestRange,
				rt.DestRange+" hides the address space of the network ("+p.String()+").")
		}
	}
	hops := slices.DeleteFunc([]string{rt.NextHopGateway, rt.NextHopInstance, rt.NextHopIP}, func(hop string) bool {
		return hop == ""
	})
	r.check(len(hops) == 1 && rt.NextHopNetwork == "", "nextHop", hops,
		"Exactly one gateway, instance or address must be given.")
	switch {
	case rt.NextHopGateway != "":
		rt.NextHopGateway = link(r.resolve("nextHopGateway", rt.NextHopGateway, "gateways"))
		r.check(path.Base(rt.NextHopGateway) == internetGateway, "nextHopGateway", rt.NextHopGateway,
			"No such gateway.")
	case rt.NextHopInstance != "":
		hop := follow[instance](r, "nextHopInstance", &rt.NextHopInstance, "instances")
		r.check(hop.nic().Network == rt.Network, "nextHopInstance", rt.NextHopInstance,
			"The instance must be on the route's network.")
	default:
		_, err := netip.ParseAddr(rt.NextHopIP)
		r.check(err == nil, "nextHopIp", rt.NextHopIP, "Must be an IP address.")
	}
}

func (rt *route) view(*Cloud) object {
	v := *rt
	v.Tags = reordered(v.Tags)
	return &v
}

func (rt *route) checkDelete(r *call) {
	r.require(rt.NextHopNetwork == "", "The local route cannot be deleted.")
}

func (r *call) addSystemRoute(owner, description string, rt *route) {
	rt.Name, rt.Description, rt.owner = fmt.Sprintf("default-route-%016x", newID()), &description, owner
	r.identify("global", "routes", &rt.meta)
	r.put(rt)
}

func (r *call) removeSystemRoutes(owner string) {
	for _, rt := range usersOf[*route](r.Cloud, ownerKey(owner)) {
		r.remove(rt)
	}
}

type router struct {
	meta
	Network string `json:"network"`
	NATs    []nat  `json:"nats,omitempty"`
}

type nat struct {
	Name                string      `json:"name"`
	Type                string      `json:"type"`
	EndpointTypes       []string    `json:"endpointTypes"`
	AllocateOption      string      `json:"natIpAllocateOption"`
	NATIPs              []string    `json:"natIps,omitempty"`
	SourceRanges        string      `json:"sourceSubnetworkIpRangesToNat"`
	Subnetworks         []natSubnet `json:"subnetworks,omitempty"`
	MinPortsPerVM       uint        `json:"minPortsPerVm,omitempty"`
	MaxPortsPerVM       uint        `json:"maxPortsPerVm,omitempty"`
	DynamicPorts        *bool       `json:"enableDynamicPortAllocation,omitempty"`
	EndpointIndependent bool        `json:"enableEndpointIndependentMapping"`
	LogConfig           *struct {
		Enable bool   `json:"enable"`
		Filter string `json:"filter,omitempty"`
	} `json:"logConfig,omitempty"`
}

type natSubnet struct {
	Name           string   `json:"name"`
	SourceRanges   []string `json:"sourceIpRangesToNat"`
	SecondaryNames []string `json:"secondaryIpRangeNames,omitempty"`
}

const listedSubnetworks = "LIST_OF_SUBNETWORKS"

func routerKind() *kind {
	return &kind{
		name: "router", levels: "regions", blank: blank[router], updates: "PATCH PUT", mutable: "nats description",
	}
}

func (ro *router) uses() []string {
	keys := []string{ro.Network}
	for _, n := range ro.NATs {
		keys = append(keys, n.NATIPs...)
		for _, s := range n.Subnetworks {
			keys = append(keys, s.Name)
		}
	}
	return keys
}

func (ro *router) prepare(r *call, _ object) {
	r.followNetwork(&ro.Network)
	var others []nat
	for _, other := range usersOf[*router](r.Cloud, ro.Network) {
		if other.scope == ro.scope && other.path != ro.path {
			others = append(others, other.NATs...)
		}
	}
	for i := range ro.NATs {
		n := &ro.NATs[i]
		n.prepare(r, ro.Network)
		r.check(!slices.ContainsFunc(ro.NATs[:i], func(o nat) bool { return o.Name == n.Name }), "nats.name", n.Name,
			"Names must be unique.")
		for _, other := range others {
			shared := n.SourceRanges != listedSubnetworks || other.SourceRanges != listedSubnetworks ||
				slices.ContainsFunc(n.Subnetworks, func(s natSubnet) bool {
					return n.serves(s.Name) && other.serves(s.Name)
				})
			r.check(!shared, "nats", n.Name, "NAT '"+other.Name+"' serves some of the same ranges in this region.")
		}
		others = append(others, *n)
	}
}

func (n *nat) prepare(r *call, networkLink string) {
	r.checkNames("nats.name", n.Name)
	r.choose("nats.type", &n.Type, "PUBLIC")
	r.check(len(n.EndpointTypes) == 0 || slices.Equal(n.EndpointTypes, []string{"ENDPOINT_TYPE_VM"}),
		"nats.endpointTypes", n.EndpointTypes, "Must be ENDPOINT_TYPE_VM.")
	n.EndpointTypes = []string{"ENDPOINT_TYPE_VM"}
	r.check(n.AllocateOption != "" && n.SourceRanges != "", "nats", n.Name,
		"natIpAllocateOption and sourceSubnetworkIpRangesToNat are required.")
	r.choose("nats.natIpAllocateOption", &n.AllocateOption, "AUTO_ONLY", "MANUAL_ONLY")
	r.choose("nats.sourceSubnetworkIpRangesToNat", &n.SourceRanges,
		"ALL_SUBNETWORKS_ALL_IP_RANGES", "ALL_SUBNETWORKS_ALL_PRIMARY_IP_RANGES", listedSubnetworks)
	r.check((n.AllocateOption == "MANUAL_ONLY") == (len(n.NATIPs) > 0), "nats.natIps", n.NATIPs,
		"Must be given with MANUAL_ONLY, and only then.")
	r.check((n.SourceRanges == listedSubnetworks) == (len(n.Subnetworks) > 0), "nats.subnetworks", "",
		"Must be given with LIST_OF_SUBNETWORKS, and only then.")
	n.preparePorts(r)
	if n.LogConfig != nil {
		r.choose("nats.logConfig.filter", &n.LogConfig.Filter, "ALL", "ERRORS_ONLY", "TRANSLATIONS_ONLY")
	}
	for i := range n.NATIPs {
		a := follow[address](r, "nats.natIps", &n.NATIPs[i], "addresses")
		r.check(a.AddressType == external && a.scope == r.scope, "nats.natIps", a.Name,
			"Must be an external address in the router's region.")
	}
	for i := range n.Subnetworks {
		listed := &n.Subnetworks[i]
		s := r.followSubnetwork("nats.subnetworks.name", &listed.Name, &networkLink)
		if len(listed.SourceRanges) == 0 {
			listed.SourceRanges = []string{""}
		}
		for j := range listed.SourceRanges {
			r.choose("nats.subnetworks.sourceIpRangesToNat", &listed.SourceRanges[j], "ALL_IP_RANGES",
				"PRIMARY_IP_RANGE", "LIST_OF_SECONDARY_IP_RANGES")
		}
		for _, name := range listed.SecondaryNames {
			r.check(s.ranges()[name].IsValid(), "nats.subnetworks.secondaryIpRangeNames", name,
				"The subnetwork has no such range.")
		}
	}
}

// serves reports whether the NAT translates the primary range of a subnetwork in its network and region.
func (n *nat) serves(subnetworkLink string) bool {
	return n.SourceRanges != listedSubnetworks || slices.ContainsFunc(n.Subnetworks, func(s natSubnet) bool {
		return s.Name == subnetworkLink &&
			(slices.Contains(s.SourceRanges, "ALL_IP_RANGES") || slices.Contains(s.SourceRanges, "PRIMARY_IP_RANGE"))
	})
}

func (ro *router) view(*Cloud) object {
	v := *ro
	v.NATs = slices.Clone(v.NATs)
	for i, n := range v.NATs {
		v.NATs[i].NATIPs, v.NATs[i].Subnetworks = reordered(n.NATIPs), reordered(n.Subnetworks)
	}
	return &v
}
