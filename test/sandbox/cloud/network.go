package cloud

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

type network struct {
	meta
	AutoCreateSubnetworks *bool `json:"autoCreateSubnetworks"`
	MTU                   int   `json:"mtu,omitempty"`
	RoutingConfig         struct {
		RoutingMode   string `json:"routingMode"`
		SelectionMode string `json:"bgpBestPathSelectionMode"`
	} `json:"routingConfig"`
	EnforcementOrder string   `json:"networkFirewallPolicyEnforcementOrder"`
	SelfLinkWithID   string   `json:"selfLinkWithId"`
	Subnetworks      []string `json:"subnetworks,omitempty"`
}

func networkKind() *kind {
	return &kind{
		name: "network", levels: "global", blank: blank[network], updates: "PATCH", mutable: "routingConfig mtu",
	}
}

func (n *network) uses() []string { return nil }

func (n *network) prepare(r *call, old object) {
	r.check(n.AutoCreateSubnetworks != nil, "autoCreateSubnetworks", "",
		"Legacy networks can no longer be made: send false.")
	r.checkBetween("mtu", cmp.Or(n.MTU, 1460), 1300, 8896)
	r.choose("routingConfig.routingMode", &n.RoutingConfig.RoutingMode, "REGIONAL", "GLOBAL")
	r.choose("routingConfig.bgpBestPathSelectionMode", &n.RoutingConfig.SelectionMode, "LEGACY", "STANDARD")
	r.choose("networkFirewallPolicyEnforcementOrder", &n.EnforcementOrder, "AFTER_CLASSIC_FIREWALL",
		"BEFORE_CLASSIC_FIREWALL")
	n.SelfLinkWithID, n.Subnetworks = link(r.pathIn("global", "networks", fmt.Sprint(n.ID))), nil
	if old == nil {
		r.addSystemRoute(n.path, "Default route to the Internet.", &route{
			Network: n.SelfLink, DestRange: "0.0.0.0/0", Priority: new(1000),
			NextHopGateway: link(r.pathIn("global", "gateways", internetGateway)),
		})
		if n.auto() {
			n.addAutoSubnetworks(r)
		}
	}
}

func (n *network) view(c *Cloud) object {
	v := *n
	v.Subnetworks = linksOf(usersOf[*subnetwork](c, n.path))
	return &v
}

func (n *network) checkDelete(r *call) {
	r.requireUnused(n, func(user object) bool {
		if s, ok := user.(*subnetwork); ok && s.auto {
			r.requireUnused(s, neverShare)
			return true
		}
		rt, ok := user.(*route)
		return ok && rt.owner != ""
	})
}

func (n *network) removed(r *call) {
	r.removeSystemRoutes(n.path)
	for _, s := range usersOf[*subnetwork](r.Cloud, n.path) {
		r.remove(s)
	}
}

// followNetwork is follow for a network field, where an empty value means the network "default".
func (r *call) followNetwork(reference *string) {
	*reference = cmp.Or(*reference, "global/networks/default")
	n := follow[network](r, "network", reference, "networks")
	r.check(n.project == r.project.id, "network", *reference,
		"Cross-project references for this resource are not allowed.")
}

type subnetwork struct {
	meta
	Network           string           `json:"network"`
	IPCidrRange       string           `json:"ipCidrRange"`
	GatewayAddress    string           `json:"gatewayAddress"`
	SecondaryIPRanges []secondaryRange `json:"secondaryIpRanges,omitempty"`
	PrivateAccess     bool             `json:"privateIpGoogleAccess"`
	PrivateAccessV6   string           `json:"privateIpv6GoogleAccess"`
	Purpose           string           `json:"purpose"`
	StackType         string           `json:"stackType"`
	EnableFlowLogs    *bool            `json:"enableFlowLogs,omitempty"`
	LogConfig         *struct {
		Enable              bool     `json:"enable"`
		AggregationInterval string   `json:"aggregationInterval,omitempty"`
		FlowSampling        *float64 `json:"flowSampling,omitempty"`
		Metadata            string   `json:"metadata,omitempty"`
	} `json:"logConfig,omitempty"`
	Fingerprint string `json:"fingerprint"`

	auto bool // made with its network
}

type secondaryRange struct {
	RangeName   string `json:"rangeName"`
	IPCidrRange string `json:"ipCidrRange"`
}

func subnetworkKind() *kind {
	return &kind{
		name: "subnetwork", levels: "regions", blank: blank[subnetwork],
		updates: "PATCH", mutable: "secondaryIpRanges logConfig enableFlowLogs",
		actions: map[string]action{
			"expandIpCidrRange":        edit((*subnetwork).expand),
			"setPrivateIpGoogleAccess": edit((*subnetwork).setPrivateAccess),
		},
	}
}

func (s *subnetwork) uses() []string { return []string{s.Network} }

// prefixOf parses a range or a lone address that has been validated already.
func prefixOf(text string) netip.Prefix {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	p, _ := netip.ParsePrefix(text)
	return p
}

// ranges returns the secondary ranges by name, and the primary one under "".
func (s *subnetwork) ranges() map[string]netip.Prefix {
	ranges := map[string]netip.Prefix{"": prefixOf(s.IPCidrRange)}
	for _, secondary := range s.SecondaryIPRanges {
		ranges[secondary.RangeName] = prefixOf(secondary.IPCidrRange)
	}
	return ranges
}

var forbiddenRanges = []netip.Prefix{
	prefixOf("0.0.0.0/8"), prefixOf("127.0.0.0/8"), prefixOf("169.254.0.0/16"), prefixOf("224.0.0.0/4"),
	prefixOf("199.36.153.4/30"), prefixOf("199.36.153.8/30"), prefixOf("255.255.255.255/32"),
}

func (s *subnetwork) prepare(r *call, old object) {
	r.followNetwork(&s.Network)
	r.choose("purpose", &s.Purpose, "PRIVATE")
	r.choose("stackType", &s.StackType, "IPV4_ONLY")
	r.choose("privateIpv6GoogleAccess", &s.PrivateAccessV6, "DISABLE_GOOGLE_ACCESS")
	if s.LogConfig != nil {
		s.EnableFlowLogs = new(s.LogConfig.Enable)
	}
	s.GatewayAddress, s.Fingerprint = r.cidr("ipCidrRange", s.IPCidrRange).Addr().Next().String(), newFingerprint()
	for _, secondary := range s.SecondaryIPRanges {
		r.checkNames("secondaryIpRanges.rangeName", secondary.RangeName)
		r.cidr("secondaryIpRanges.ipCidrRange", secondary.IPCidrRange)
	}
	if before, ok := old.(*subnetwork); ok {
		s.auto = before.auto
	}
	n, _ := r.at(s.Network).(*network)
	ranges := s.ranges()
	r.check(len(ranges) == len(s.SecondaryIPRanges)+1, "secondaryIpRanges", "", "Range names must be unique.")
	neighbours := slices.DeleteFunc(usersOf[*subnetwork](r.Cloud, s.Network), func(o *subnetwork) bool {
		return o.path == s.path
	})
	for name, p := range ranges {
		r.check(p.Bits() >= 4 && p.Bits() <= 29, "ipCidrRange", p, "The prefix length must be between 4 and 29.")
		r.check(!slices.ContainsFunc(forbiddenRanges, p.Overlaps), "ipCidrRange", p,
			"The range overlaps a reserved one.")
		r.check(n == nil || !n.auto() || (s.auto && name == "") || !p.Overlaps(autoRange), "ipCidrRange", p,
			"The range overlaps 10.128.0.0/9, which an auto mode network keeps for itself.")
		for _, other := range append(neighbours, s) {
			for otherName, q := range other.ranges() {
				r.require(!p.Overlaps(q) || (other == s && otherName == name),
					"Invalid IPCidrRange: %s conflicts with existing subnetwork '%s' in region '%s'.", p, other.Name,
					other.scope[len("regions/"):])
			}
		}
	}
	if before, ok := old.(*subnetwork); ok {
		s.checkRangesKept(r, before)
	}
	s.routeRanges(r)
}

func (s *subnetwork) checkRangesKept(r *call, before *subnetwork) {
	ranges := s.ranges()
	for _, was := range before.SecondaryIPRanges {
		now, kept := ranges[was.RangeName]
		r.check(!kept || now == prefixOf(was.IPCidrRange), "secondaryIpRanges", now,
			"Existing secondary range cannot be modified.")
	}
	for _, user := range usersOf[*instance](r.Cloud, s.path) {
		for _, alias := range user.nic().AliasIPRanges {
			if _, kept := ranges[alias.RangeName]; !kept {
				r.inUse(s, user.path)
			}
		}
	}
}

// routeRanges keeps one route for each range.
func (s *subnetwork) routeRanges(r *call) {
	missing := map[string]bool{}
	for _, p := range s.ranges() {
		missing[p.String()] = true
	}
	for _, rt := range usersOf[*route](r.Cloud, ownerKey(s.path)) {
		if !missing[rt.DestRange] {
			r.remove(rt)
		}
		delete(missing, rt.DestRange)
	}
	for destination := range missing {
		r.addSystemRoute(s.path, "Default local route to the subnetwork "+destination+".",
			&route{Network: s.Network, DestRange: destination, Priority: new(0), NextHopNetwork: s.Network})
	}
}

func (s *subnetwork) removed(r *call) { r.removeSystemRoutes(s.path) }

func (s *subnetwork) expand(r *call) {
	var sent struct {
		IPCidrRange string `json:"ipCidrRange"`
	}
	r.decode(&sent)
	wider, current := r.cidr("ipCidrRange", sent.IPCidrRange), prefixOf(s.IPCidrRange)
	r.check(wider.Bits() < current.Bits() && wider.Contains(current.Addr()), "ipCidrRange", sent.IPCidrRange,
		"The new range must be a superset of the original one.")
	s.IPCidrRange = sent.IPCidrRange
	s.prepare(r, nil)
}

func (s *subnetwork) setPrivateAccess(r *call) {
	var sent struct {
		Enabled bool `json:"privateIpGoogleAccess"`
	}
	r.decode(&sent)
	s.PrivateAccess, s.Fingerprint = sent.Enabled, newFingerprint()
}

// followSubnetwork also checks that the subnetwork is in the call's region and, if one is given, in the network.
func (r *call) followSubnetwork(field string, reference, networkReference *string) *subnetwork {
	if *reference == "" {
		s := r.autoSubnetwork(field, networkReference)
		if r.scope != "global" {
			*reference = s.SelfLink
		}
		return s
	}
	s := follow[subnetwork](r, field, reference, "subnetworks")
	r.check(s.project == r.project.id || s.project == r.project.host, field, *reference,
		"Cross-project references for this resource are not allowed.")
	r.check(r.scope == "global" || s.scope == regionOf(r.scope), field, *reference,
		"The subnetwork must be in the same region.")
	if *networkReference != "" {
		follow[network](r, "network", networkReference, "networks")
		r.check(*networkReference == s.Network, field, *reference, "The subnetwork does not belong to the network.")
	}
	*networkReference = s.Network
	return s
}
