package spec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Google allows 2,048 characters, and the owner's mark takes some.
const maxDescription = 2048 - 200

func firewallSchema() *schema {
	traffic := []attribute{
		{name: "protocol", typ: cty.String, required: true, rule: protocol, doc: "`tcp`, `udp`, `icmp`, `esp`, `ah`, `sctp`, `ipip`, `all`, or a number"},
		{name: "ports", typ: textList, rule: ports, doc: `for TCP, UDP and SCTP, ports and ranges such as [80, "8000-8080"]; by default all`},
	}
	return &schema{
		name: "firewall", labelled: true, forEach: true, dependsOn: true, build: (*loader).buildFirewall,
		doc: "a rule on the cluster's network. It has one or more `allow` blocks, or one or more `deny` blocks. Google reads an empty list as everything, " +
			"so an ingress rule needs a source, and an empty `target_tags`, `ports` or egress `destination_ranges` is an error: leave it out to mean all",
		attributes: []attribute{
			{name: "name", typ: cty.String, doc: "its name in Google; by default `CLUSTER-LABEL`"},
			{name: "description", typ: cty.String, rule: upTo(maxDescription, nil), doc: "what it is for, in at most 1,848 characters"},
			{name: "direction", typ: cty.String, def: cty.StringVal("ingress"), rule: oneOf("ingress", "egress"), doc: "`ingress` or `egress`"},
			{name: "priority", typ: cty.Number, def: cty.NumberIntVal(1000), rule: between(0, 65535), doc: "0 to 65535; the lowest wins"},
			{name: "source_ranges", typ: textList, late: true, rule: addressRange, most: 5000,
				doc: "the ranges or bare addresses that traffic comes from, all IPv4 or all IPv6"},
			{name: "source_tags", typ: textList, rule: googleName, most: 30, doc: "for ingress, the machines that traffic comes from"},
			{name: "destination_ranges", typ: textList, late: true, rule: addressRange, most: 5000, doc: "the addresses that traffic goes to"},
			{name: "target_tags", typ: textList, rule: googleName, most: 70, doc: "the machines that it applies to; by default all"},
			{name: "disabled", typ: cty.Bool, def: cty.False, doc: "keep the rule, without effect"},
			{name: "logging", typ: cty.Bool, def: cty.False, doc: "log the connections that it matches"},
		},
		blocks: []*schema{
			{name: "allow", attributes: traffic, doc: "traffic to let through"},
			{name: "deny", attributes: traffic, doc: "traffic to drop"},
		},
	}
}

var namedProtocol = oneOf("tcp", "udp", "icmp", "esp", "ah", "sctp", "ipip", "all")

func protocol(text string) (string, *problem) {
	if _, err := strconv.ParseUint(text, 10, 8); err == nil {
		return kinds.SpellProtocol(text), nil
	}
	return namedProtocol(text)
}

func ports(text string) (string, *problem) {
	first, last, ranged := strings.Cut(text, "-")
	if !ranged {
		last = first
	}
	low, errLow := strconv.ParseUint(first, 10, 16)
	high, errHigh := strconv.ParseUint(last, 10, 16)
	if errLow != nil || errHigh != nil || low > high {
		return notA(text, "a port or a range of ports", `write a number up to 65535, or a rising range such as "8000-8080"`)
	}
	return kinds.SpellPorts(text), nil
}

// emptied reports whether a list is written and has no elements.
func (b *body) emptied(name string) bool {
	return b.set(name) && !b.bad(name) && len(b.list(name)) == 0
}

func (l *loader) buildFirewall(b *body) {
	rule := Firewall{
		Block: b.Block, Name: l.name(b, maxName), Description: b.text("description"),
		Direction: strings.ToUpper(b.text("direction")), Priority: b.number("priority"),
		SourceRanges: b.list("source_ranges"), DestinationRanges: b.list("destination_ranges"),
		SourceTags: b.list("source_tags"), TargetTags: b.list("target_tags"),
		Allow: l.traffic(b, "allow"), Deny: l.traffic(b, "deny"), Disabled: b.flag("disabled"), Logging: b.flag("logging"),
	}
	if b.set("allow") && b.set("deny") {
		l.errorf(b.at("deny"), "%s has both allow and deny", b.Path()).fix("split it into two rules")
	} else if !b.set("allow") && !b.set("deny") {
		l.errorf(b.Range, "%s has neither allow nor deny", b.Path()).fix(`add a block such as allow { protocol = "tcp" }`)
	}
	switch {
	case rule.Direction == "INGRESS" && len(rule.SourceRanges)+len(rule.SourceTags) == 0 && !b.bad("source_ranges", "source_tags"):
		l.errorf(b.at("source_ranges"), "%s is an ingress rule with no source, which Google would apply to the whole internet", b.Path()).
			fix(`set source_ranges or source_tags; write ["0.0.0.0/0"] if you mean everyone`)
	case rule.Direction == "EGRESS" && len(rule.SourceTags) > 0:
		l.errorf(b.at("source_tags"), "an egress rule cannot have source_tags").fix("pick the sending machines with target_tags")
	case rule.Direction == "EGRESS" && b.emptied("destination_ranges"):
		l.errorf(b.at("destination_ranges"), "destination_ranges is empty, which Google would read as every address").
			fix("name at least one range; leave it out if you mean every address")
	}
	if b.emptied("target_tags") {
		l.errorf(b.at("target_tags"), "target_tags is empty, which Google would read as every machine").
			fix("name at least one tag; leave it out if you mean every machine")
	}
	ranges := slices.Concat(rule.SourceRanges, rule.DestinationRanges)
	if slices.ContainsFunc(ranges, isIPv6) && slices.ContainsFunc(ranges, func(r string) bool { return !isIPv6(r) }) {
		at := b.at("destination_ranges")
		if slices.ContainsFunc(rule.SourceRanges, isIPv6) {
			at = b.at("source_ranges")
		}
		l.errorf(at, "%s mixes IPv4 and IPv6 ranges", b.Path()).fix("write one rule for each")
	}
	l.spec.Firewalls = append(l.spec.Firewalls, rule)
}

func (l *loader) traffic(rule *body, sort string) []Traffic {
	var list []Traffic
	for _, b := range rule.nested[sort] {
		t := Traffic{Protocol: b.text("protocol"), Ports: b.list("ports")}
		switch hasPorts := slices.Contains([]string{"tcp", "udp", "sctp"}, t.Protocol); {
		case !hasPorts && len(t.Ports) > 0 && !b.bad("protocol"):
			l.errorf(b.at("ports"), "the protocol %s has no ports", t.Protocol).fix("remove ports, or use tcp, udp or sctp")
		case hasPorts && b.emptied("ports"):
			l.errorf(b.at("ports"), "ports is empty, which Google would read as every port").
				fix("name at least one port; leave it out if you mean every port")
		}
		list = append(list, t)
	}
	return list
}
