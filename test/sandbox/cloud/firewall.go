package cloud

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

type firewall struct {
	meta
	Network               string         `json:"network"`
	Direction             string         `json:"direction"`
	Priority              *int           `json:"priority"`
	Disabled              bool           `json:"disabled"`
	Allowed               []firewallPart `json:"allowed,omitempty"`
	Denied                []firewallPart `json:"denied,omitempty"`
	SourceRanges          []string       `json:"sourceRanges,omitempty"`
	DestinationRanges     []string       `json:"destinationRanges,omitempty"`
	SourceTags            []string       `json:"sourceTags,omitempty"`
	TargetTags            []string       `json:"targetTags,omitempty"`
	SourceServiceAccounts []string       `json:"sourceServiceAccounts,omitempty"`
	TargetServiceAccounts []string       `json:"targetServiceAccounts,omitempty"`
	LogConfig             struct {
		Enable   bool   `json:"enable"`
		Metadata string `json:"metadata,omitempty"`
	} `json:"logConfig"`

	rule Firewall
}

type firewallPart struct {
	Protocol string   `json:"IPProtocol"`
	Ports    []string `json:"ports,omitempty"`
}

var protocolNumbers = map[string]string{
	"icmp": "1", "ipip": "4", "tcp": "6", "udp": "17", "esp": "50", "ah": "51", "sctp": "132", "all": "all",
}

func protocolNumber(protocol string) string { return cmp.Or(protocolNumbers[protocol], protocol) }

func firewallKind() *kind {
	return &kind{
		name: "firewall", levels: "global", blank: blank[firewall], updates: "PATCH PUT",
		mutable: `description priority disabled allowed denied sourceRanges destinationRanges sourceTags targetTags
			sourceServiceAccounts targetServiceAccounts logConfig`,
	}
}

func (f *firewall) uses() []string { return []string{f.Network} }

func (f *firewall) prepare(r *call, _ object) {
	r.followNetwork(&f.Network)
	r.authorizeCompute("networks", "updatePolicy")
	fill(&f.Description, "")
	fill(&f.Priority, 1000)
	r.checkBetween("priority", *f.Priority, 0, 65535)
	r.choose("direction", &f.Direction, "INGRESS", "EGRESS")
	if f.LogConfig.Enable {
		r.choose("logConfig.metadata", &f.LogConfig.Metadata, "INCLUDE_ALL_METADATA", "EXCLUDE_ALL_METADATA")
	}
	r.check((len(f.Allowed) > 0) != (len(f.Denied) > 0), "allowed", "",
		"Exactly one of allowed and denied must be specified.")
	tags, accounts := slices.Concat(f.SourceTags, f.TargetTags), slices.Concat(f.SourceServiceAccounts,
		f.TargetServiceAccounts)
	r.checkNames("tags", tags...)
	r.check(len(tags) == 0 || len(accounts) == 0, "targetServiceAccounts", accounts,
		"Service accounts and tags cannot be used in one rule.")
	r.check(len(f.SourceTags) <= 30 && len(f.TargetTags) <= 70, "targetTags", len(tags),
		"At most 30 source and 70 target tags are allowed.")
	for _, email := range accounts {
		r.check(emailPattern.MatchString(email), "serviceAccounts", email, "Must be a service account's email address.")
	}
	egress, named := f.Direction == "EGRESS", len(f.SourceTags)+len(f.SourceServiceAccounts) > 0
	r.check(!egress || !named, "sourceTags", f.SourceTags,
		"An egress rule cannot have source tags or service accounts.")
	switch {
	case egress && len(f.DestinationRanges) == 0:
		f.DestinationRanges = []string{"0.0.0.0/0"}
	case !egress && !named && len(f.SourceRanges) == 0:
		f.SourceRanges = []string{"0.0.0.0/0"}
	}
	f.rule = Firewall{
		Project: f.project, Name: f.Name, Network: unlink(f.Network), Priority: *f.Priority,
		Egress: egress, Deny: len(f.Denied) > 0, Disabled: f.Disabled,
		SourceRanges:      r.firewallRanges("sourceRanges", f.SourceRanges),
		DestinationRanges: r.firewallRanges("destinationRanges", f.DestinationRanges),
		SourceTags:        f.SourceTags, TargetTags: f.TargetTags,
		SourceServiceAccounts: f.SourceServiceAccounts, TargetServiceAccounts: f.TargetServiceAccounts,
	}
	for _, parts := range [][]firewallPart{f.Allowed, f.Denied} {
		for i := range parts {
			f.rule.Traffic = append(f.rule.Traffic, parts[i].parse(r))
		}
	}
}

func (p *firewallPart) parse(r *call) Traffic {
	p.Protocol = strings.ToLower(p.Protocol)
	number := protocolNumber(p.Protocol)
	_, err := strconv.ParseUint(number, 10, 8)
	r.check(err == nil || number == "all", "IPProtocol", p.Protocol,
		"Must be tcp, udp, icmp, esp, ah, ipip, sctp, all or a protocol number.")
	r.check(len(p.Ports) == 0 || number == "6" || number == "17" || number == "132", "ports", p.Ports,
		"Ports may only be specified on rules whose protocol is one of [TCP, UDP, SCTP].")
	return Traffic{Protocol: p.Protocol, Ports: r.portRanges("ports", p.Ports...)}
}

func (r *call) portRanges(field string, texts ...string) (ranges []PortRange) {
	for _, text := range texts {
		first, last, isRange := strings.Cut(text, "-")
		if !isRange {
			last = first
		}
		from, errFrom := strconv.ParseUint(first, 10, 16)
		to, errTo := strconv.ParseUint(last, 10, 16)
		r.check(errFrom == nil && errTo == nil && from <= to, field, text,
			"Must be a port or a range of ports, up to 65535.")
		ranges = append(ranges, PortRange{int(from), int(to)})
	}
	return ranges
}

func (r *call) firewallRanges(field string, texts []string) (ranges []netip.Prefix) {
	r.check(len(texts) <= 5000, field, len(texts), "At most 5000 ranges are allowed.")
	for i, text := range texts {
		p := prefixOf(text)
		r.check(p.IsValid(), field, text, "Must be a CIDR address range.")
		// Google gives IPv6 back in its short form. A bare address gains no length.
		if texts[i] = p.String(); !strings.Contains(text, "/") {
			texts[i] = p.Addr().String()
		}
		ranges = append(ranges, p.Masked())
		r.check(p.Addr().Is4() == ranges[0].Addr().Is4(), field, text,
			"IPv4 and IPv6 ranges cannot be mixed in one rule.")
	}
	return ranges
}

func (f *firewall) view(*Cloud) object {
	v := *f
	for _, set := range []*[]string{
		&v.SourceRanges, &v.DestinationRanges, &v.SourceTags, &v.TargetTags, &v.SourceServiceAccounts,
		&v.TargetServiceAccounts,
	} {
		*set = reordered(*set)
	}
	return &v
}

// Allows reports whether firewall rules let a new connection through.
func (c *Cloud) Allows(from Source, to Instance, protocol string, port int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	target := c.instanceByID(to.ID)
	if target == nil {
		return false
	}
	p := packet{
		from: from.Addr.Unmap(), to: prefixOf(target.nic().NetworkIP).Addr(),
		protocol: protocolNumber(strings.ToLower(protocol)), port: port,
	}
	var sender *instance
	if from.Instance == nil {
		sender = c.holderOf(target.nic().Network, p.from)
	} else if sender = c.instanceByID(from.Instance.ID); sender == nil {
		return false
	}
	if sender != nil {
		own := prefixOf(sender.nic().NetworkIP).Addr()
		p.from = cmp.Or(p.from, own)
		// Source tags and accounts stand for a machine's primary address on the same network, not its alias ranges.
		if p.from == own && sender.nic().Network == target.nic().Network {
			p.sender = sender
		}
		if !c.passes(p, sender, true) {
			return false
		}
	}
	return c.passes(p, target, false)
}

type packet struct {
	from, to netip.Addr
	sender   *instance
	protocol string
	port     int
}

func (c *Cloud) holderOf(networkLink string, addr netip.Addr) *instance {
	for _, i := range usersOf[*instance](c, networkLink) {
		if slices.ContainsFunc(i.nic().held(), func(p netip.Prefix) bool { return p.Contains(addr) }) {
			return i
		}
	}
	return nil
}

// passes applies one direction's rules at a machine. The lowest priority wins, and a denial wins a tie.
func (c *Cloud) passes(p packet, at *instance, egress bool) bool {
	allowed, priority := egress, 65536
	for _, o := range c.users[unlink(at.nic().Network)] {
		f, ok := o.(*firewall)
		if !ok || f.Disabled || f.rule.Egress != egress || f.rule.Priority > priority || !p.matches(&f.rule, at) {
			continue
		}
		allowed = !f.rule.Deny && (allowed || f.rule.Priority < priority)
		priority = f.rule.Priority
	}
	return allowed
}

func (p packet) matches(f *Firewall, at *instance) bool {
	within := func(ranges []netip.Prefix, addr netip.Addr) bool {
		return slices.ContainsFunc(ranges, func(q netip.Prefix) bool { return q.Contains(addr) })
	}
	target := len(f.TargetTags)+len(f.TargetServiceAccounts) == 0 || at.isNamedBy(f.TargetTags, f.TargetServiceAccounts)
	source := within(f.SourceRanges, p.from) || (f.Egress && len(f.SourceRanges) == 0) ||
		(p.sender != nil && p.sender.isNamedBy(f.SourceTags, f.SourceServiceAccounts))
	destination := len(f.DestinationRanges) == 0 || within(f.DestinationRanges, p.to)
	return target && source && destination && slices.ContainsFunc(f.Traffic, func(t Traffic) bool {
		return (t.Protocol == "all" || protocolNumber(t.Protocol) == p.protocol) &&
			(len(t.Ports) == 0 ||
				slices.ContainsFunc(t.Ports, func(q PortRange) bool { return q.From <= p.port && p.port <= q.To }))
	})
}

func (i *instance) isNamedBy(tags, accounts []string) bool {
	return slices.Contains(accounts, i.account().Email) ||
		slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(i.Tags.Items, tag) })
}
