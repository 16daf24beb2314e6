package spec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// Google allows 2,048 characters, and the owner's mark takes some.
const maxDescription = 2048 - 200

func firewallSchema() *lang.Schema {
	traffic := []lang.Attribute{
		{Name: "protocol", Type: cty.String, Required: true, Rule: protocol,
			Doc: "`tcp`, `udp`, `icmp`, `esp`, `ah`, `sctp`, `ipip`, `all`, or a number"},
		{Name: "ports", Type: lang.TextList, Rule: ports,
			Doc: `for TCP, UDP and SCTP, ports and ranges such as [80, "8000-8080"]; by default all`},
	}
	return &lang.Schema{
		Name: "firewall", Labelled: true, ForEach: true, DependsOn: true, RawBlocks: lifecycleOnly,
		Doc: "a rule on the cluster's network. It has one or more `allow` blocks, or one or more `deny` blocks. " +
			"Google reads an empty list as everything, " +
			"so an ingress rule needs a source, and an empty `target_tags`, " +
			"`ports` or egress `destination_ranges` is an error: leave it out to mean all",
		Attributes: []lang.Attribute{
			{Name: "name", Type: cty.String, Doc: "its name in Google; by default `CLUSTER-LABEL`"},
			{Name: "description", Type: cty.String, Rule: upTo(maxDescription, nil),
				Doc: "what it is for, in at most 1,848 characters"},
			{Name: "direction", Type: cty.String, Default: cty.StringVal("ingress"),
				Rule: oneOf("ingress", "egress"), Doc: "`ingress` or `egress`"},
			{Name: "priority", Type: cty.Number, Default: cty.NumberIntVal(1000), Rule: between(0, 65535),
				Doc: "0 to 65535; the lowest wins"},
			{Name: "source_ranges", Type: lang.TextList, Late: true, Rule: addressRange, MaxElements: 5000,
				Doc: "the ranges or bare addresses that traffic comes from, all IPv4 or all IPv6"},
			{Name: "source_tags", Type: lang.TextList, Rule: googleName, MaxElements: 30,
				Doc: "for ingress, the machines that traffic comes from"},
			{Name: "destination_ranges", Type: lang.TextList, Late: true, Rule: addressRange, MaxElements: 5000,
				Doc: "the addresses that traffic goes to"},
			{Name: "target_tags", Type: lang.TextList, Rule: googleName, MaxElements: 70,
				Doc: "the machines that it applies to; by default all"},
			{Name: "disabled", Type: cty.Bool, Default: cty.False, Doc: "keep the rule, without effect"},
			{Name: "logging", Type: cty.Bool, Default: cty.False, Doc: "log the connections that it matches"},
		},
		Blocks: []*lang.Schema{
			{Name: "allow", Attributes: traffic, Doc: "traffic to let through"},
			{Name: "deny", Attributes: traffic, Doc: "traffic to drop"},
		},
	}
}

var namedProtocol = oneOf("tcp", "udp", "icmp", "esp", "ah", "sctp", "ipip", "all")

func protocol(text string) (string, *lang.Problem) {
	if _, err := strconv.ParseUint(text, 10, 8); err == nil {
		return kinds.SpellProtocol(text), nil
	}
	return namedProtocol(text)
}

func ports(text string) (string, *lang.Problem) {
	first, last, ranged := strings.Cut(text, "-")
	if !ranged {
		last = first
	}
	low, errLow := strconv.ParseUint(first, 10, 16)
	high, errHigh := strconv.ParseUint(last, 10, 16)
	if errLow != nil || errHigh != nil || low > high {
		return notA(text, "a port or a range of ports",
			`write a number up to 65535, or a rising range such as "8000-8080"`)
	}
	return kinds.SpellPorts(text), nil
}

func buildFirewall(d *draft, b *lang.Block) {
	rule := Firewall{
		Block: d.origin(b), Name: readName(d, b, maxName), Description: b.Text("description"),
		Direction: strings.ToUpper(b.Text("direction")), Priority: b.Int("priority"),
		SourceRanges: b.Texts("source_ranges"), DestinationRanges: b.Texts("destination_ranges"),
		SourceTags: b.Texts("source_tags"), TargetTags: b.Texts("target_tags"),
		Allow: readTraffic(b, "allow"), Deny: readTraffic(b, "deny"), Disabled: b.Bool("disabled"),
		Logging: b.Bool("logging"),
	}
	if b.Has("allow") && b.Has("deny") {
		d.Errorf(b.At("deny"), "%s has both allow and deny", b.Path()).Fix("split it into two rules")
	} else if !b.Has("allow") && !b.Has("deny") {
		d.Errorf(b.Range, "%s has neither allow nor deny", b.Path()).
			Fix(`add a block such as allow { protocol = "tcp" }`)
	}
	switch {
	case rule.Direction == "INGRESS" &&
		len(rule.SourceRanges)+len(rule.SourceTags) == 0 && !b.Invalid("source_ranges", "source_tags"):
		d.Errorf(b.At("source_ranges"),
			"%s is an ingress rule with no source, which Google would apply to the whole internet", b.Path()).
			Fix(`set source_ranges or source_tags; write ["0.0.0.0/0"] if you mean everyone`)
	case rule.Direction == "EGRESS" && len(rule.SourceTags) > 0:
		d.Errorf(b.At("source_tags"), "an egress rule cannot have source_tags").
			Fix("pick the sending machines with target_tags")
	case rule.Direction == "EGRESS" && b.IsEmpty("destination_ranges"):
		d.Errorf(b.At("destination_ranges"), "destination_ranges is empty, which Google would read as every address").
			Fix("name at least one range; leave it out if you mean every address")
	}
	if b.IsEmpty("target_tags") {
		d.Errorf(b.At("target_tags"), "target_tags is empty, which Google would read as every machine").
			Fix("name at least one tag; leave it out if you mean every machine")
	}
	ranges := slices.Concat(rule.SourceRanges, rule.DestinationRanges)
	if slices.ContainsFunc(ranges, isIPv6) && slices.ContainsFunc(ranges, func(r string) bool { return !isIPv6(r) }) {
		at := b.At("destination_ranges")
		if slices.ContainsFunc(rule.SourceRanges, isIPv6) {
			at = b.At("source_ranges")
		}
		d.Errorf(at, "%s mixes IPv4 and IPv6 ranges", b.Path()).Fix("write one rule for each")
	}
	d.spec.Firewalls = append(d.spec.Firewalls, rule)
}

func readTraffic(rule *lang.Block, sort string) []Traffic {
	var list []Traffic
	for _, b := range rule.Nested(sort) {
		t := Traffic{Protocol: b.Text("protocol"), Ports: b.Texts("ports")}
		switch hasPorts := slices.Contains([]string{"tcp", "udp", "sctp"}, t.Protocol); {
		case !hasPorts && len(t.Ports) > 0 && !b.Invalid("protocol"):
			b.Errorf(b.At("ports"), "the protocol %s has no ports", t.Protocol).
				Fix("remove ports, or use tcp, udp or sctp")
		case hasPorts && b.IsEmpty("ports"):
			b.Errorf(b.At("ports"), "ports is empty, which Google would read as every port").
				Fix("name at least one port; leave it out if you mean every port")
		}
		list = append(list, t)
	}
	return list
}
