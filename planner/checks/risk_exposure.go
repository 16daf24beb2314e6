package checks

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var exposure = []rule{
	{code: "internet-ingress", severity: High, kind: kinds.FirewallKind, check: opensRule},
	{code: "deny-removed", severity: High, kind: kinds.FirewallKind, check: weakensDenial},
	{code: "public-address", severity: Medium, kind: kinds.InstanceKind, check: getsAddress("gets a public address")},
	{code: "public-address", severity: Medium, kind: kinds.InstanceTemplateKind, check: getsAddress("gives each machine a public address")},
	{code: "public-address", severity: Medium, kind: kinds.ForwardingRuleKind, check: gains("listens on a public address, at port %s",
		func(attrs schemas.Attrs) []string {
			if attrs["subnetwork"] != nil {
				return nil
			}
			return texts(attrs, "ports")
		})},
	{code: "public-service", severity: High, kind: kinds.ObjectKind, check: gains("gets a public load balancer for %s", balanced)},
}

// A public range with a prefix this short is no office or partner, but a part of the internet.
const wideIPv4, wideIPv6 = 12, 24

var private = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "240.0.0.0/4", "fc00::/7"}

func wide(cidr string) bool {
	prefix, err := netip.ParsePrefix(cidr)
	return err == nil && (prefix.Bits() <= wideIPv4 || prefix.Addr().Is6() && prefix.Bits() <= wideIPv6) &&
		len(uncovered([]string{cidr}, private)) > 0
}

// uncovered returns the ranges that none of the others contains.
func uncovered(ranges, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ranges), func(cidr string) bool {
		inner, _ := netip.ParsePrefix(cidr) // an invalid prefix is in no other
		return slices.ContainsFunc(others, func(other string) bool {
			outer, _ := netip.ParsePrefix(other)
			return other == cidr || outer.Contains(inner.Addr()) && outer.Bits() <= inner.Bits()
		})
	})
}

// traffic lists what a rule that is in force allows or denies, a port or range at a time.
func traffic(rule schemas.Attrs, verb string) (out []string) {
	if rule["disabled"] == schemas.Bool(true) {
		return nil
	}
	for _, item := range items(rule, verb) {
		protocol, ports := text(item, "protocol"), texts(item, "ports")
		if ports == nil {
			out = append(out, strings.Replace(protocol, "all", "everything", 1))
		}
		for _, port := range ports {
			out = append(out, protocol+":"+port)
		}
	}
	return out
}

// sources returns where an ingress rule's traffic comes from. Google takes no source at all for everywhere.
func sources(rule schemas.Attrs) []string {
	if rule["source_ranges"] == nil && rule["source_tags"] == nil && rule["source_service_accounts"] == nil {
		return []string{"0.0.0.0/0"}
	}
	return texts(rule, "source_ranges")
}

// reachesMore reports whether rule a applies to a machine or an address that rule b does not.
func reachesMore(a, b schemas.Attrs) bool {
	targets := func(rule schemas.Attrs) []string {
		return append(texts(rule, "target_tags"), texts(rule, "target_service_accounts")...)
	}
	exceeds := func(ours, theirs []string, rest func(_, _ []string) []string) bool {
		return theirs != nil && (ours == nil || len(rest(ours, theirs)) > 0)
	}
	return exceeds(targets(a), targets(b), without) || !schemas.Equal(a["network"], b["network"]) || !schemas.Equal(a["direction"], b["direction"]) ||
		exceeds(texts(a, "destination_ranges"), texts(b, "destination_ranges"), uncovered)
}

// outranks reports whether rule a is looked at before rule b.
func outranks(a, b schemas.Attrs) bool {
	ours := a.Int("priority")
	theirs := b.Int("priority")
	return ours < theirs
}

func opensRule(c change) string {
	from := slices.DeleteFunc(sources(c.After), func(cidr string) bool { return !wide(cidr) })
	opened := traffic(c.After, "allow")
	if !reachesMore(c.After, c.Before) && !outranks(c.After, c.Before) && len(uncovered(from, sources(c.Before))) == 0 {
		opened = without(opened, traffic(c.Before, "allow"))
	}
	return when(c.After["direction"] != schemas.String("EGRESS") && len(from) > 0 && len(opened) > 0, "opens "+schemas.Some(opened)+" to "+schemas.Some(from))
}

func weakensDenial(c change) string {
	denied := traffic(c.Before, "deny")
	if c.Action == schemas.Forget || c.Retired || denied == nil {
		return ""
	}
	if lifted := without(denied, traffic(c.After, "deny")); len(lifted) > 0 {
		return "no longer denies " + schemas.Some(lifted)
	}
	peers := func(rule schemas.Attrs) []string {
		return slices.Concat(sources(rule), texts(rule, "source_tags"), texts(rule, "source_service_accounts"))
	}
	narrower := reachesMore(c.Before, c.After) || outranks(c.Before, c.After) || len(uncovered(peers(c.Before), peers(c.After))) > 0
	return when(narrower, "denies "+schemas.Some(denied)+" in fewer cases")
}

func getsAddress(sentence string) func(change) string {
	return func(c change) string {
		return when(c.After["public_ip"] == schemas.Bool(true) && c.Before["public_ip"] != schemas.Bool(true), sentence)
	}
}

// balanced lists the ports of a Service that has an external load balancer, each with who may reach it.
func balanced(attrs schemas.Attrs) (out []string) {
	service := manifestOf(attrs, "Service")
	annotations := at(service, "metadata", "annotations")
	scheme := cmp.Or(text(annotations, "networking.gke.io/load-balancer-type"), text(annotations, "cloud.google.com/load-balancer-type"))
	if text(service, "spec", "type") != "LoadBalancer" || strings.EqualFold(scheme, "internal") {
		return nil
	}
	from := cmp.Or(strings.Join(texts(service, "spec", "loadBalancerSourceRanges"), " "), "anywhere")
	for _, port := range items(service, "spec", "ports") {
		out = append(out, "port "+text(port, "port")+" from "+from)
	}
	return out
}
