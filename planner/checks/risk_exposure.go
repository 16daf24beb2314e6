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
	{code: "public-address", severity: Medium, kind: kinds.InstanceTemplateKind,
		check: getsAddress("gives each machine a public address")},
	{code: "public-address", severity: Medium, kind: kinds.ForwardingRuleKind,
		check: reportNew("listens on a public address, at port %s", externalPorts)},
	{code: "public-service", severity: High, kind: kinds.ObjectKind,
		check: reportNew("gets a public load balancer for %s", publicPorts)},
}

// A public range with a prefix this short is too large for an office or a partner, so it counts as the internet.
const wideIPv4, wideIPv6 = 12, 24

var privateRanges = []string{
	"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "240.0.0.0/4", "fc00::/7",
}

func isWidePublic(cidr string) bool {
	prefix, err := netip.ParsePrefix(cidr)
	return err == nil && (prefix.Bits() <= wideIPv4 || prefix.Addr().Is6() && prefix.Bits() <= wideIPv6) &&
		len(uncovered([]string{cidr}, privateRanges)) > 0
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

// traffic lists what an enabled firewall rule allows or denies, one port or range of ports at a time.
func traffic(rule schemas.Attrs, verb string) (out []string) {
	if rule.Bool("disabled") {
		return nil
	}
	for _, item := range itemsOf(rule, verb) {
		protocol, ports := describe(item, "protocol"), describeAll(item, "ports")
		if ports == nil {
			out = append(out, strings.Replace(protocol, "all", "everything", 1))
		}
		for _, port := range ports {
			out = append(out, protocol+":"+port)
		}
	}
	return out
}

// sources returns where an ingress rule's traffic comes from. To Google, a rule with no source means everywhere.
func sources(rule schemas.Attrs) []string {
	if rule["source_ranges"] == nil && rule["source_tags"] == nil && rule["source_service_accounts"] == nil {
		return []string{"0.0.0.0/0"}
	}
	return describeAll(rule, "source_ranges")
}

// reachesMore reports whether rule a applies to a machine or an address that rule b does not.
func reachesMore(a, b schemas.Attrs) bool {
	targets := func(rule schemas.Attrs) []string {
		return append(describeAll(rule, "target_tags"), describeAll(rule, "target_service_accounts")...)
	}
	exceeds := func(ours, theirs []string, rest func(_, _ []string) []string) bool {
		return theirs != nil && (ours == nil || len(rest(ours, theirs)) > 0)
	}
	return exceeds(targets(a), targets(b), without) ||
		!schemas.Equal(a["network"], b["network"]) || !schemas.Equal(a["direction"], b["direction"]) ||
		exceeds(describeAll(a, "destination_ranges"), describeAll(b, "destination_ranges"), uncovered)
}

// hasPriority reports whether Google evaluates rule a before rule b.
func hasPriority(a, b schemas.Attrs) bool {
	return a.Int("priority") < b.Int("priority")
}

func opensRule(c change) string {
	from := slices.DeleteFunc(sources(c.After), func(cidr string) bool { return !isWidePublic(cidr) })
	opened := traffic(c.After, "allow")
	newSources := uncovered(from, sources(c.Before))
	if !reachesMore(c.After, c.Before) && !hasPriority(c.After, c.Before) && len(newSources) == 0 {
		opened = without(opened, traffic(c.Before, "allow"))
	}
	return when(c.After.Text("direction") != "EGRESS" && len(from) > 0 && len(opened) > 0,
		"opens "+schemas.Some(opened)+" to "+schemas.Some(from))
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
		tags, accounts := describeAll(rule, "source_tags"), describeAll(rule, "source_service_accounts")
		return slices.Concat(sources(rule), tags, accounts)
	}
	narrower := reachesMore(c.Before, c.After) ||
		hasPriority(c.Before, c.After) || len(uncovered(peers(c.Before), peers(c.After))) > 0
	return when(narrower, "denies "+schemas.Some(denied)+" in fewer cases")
}

// externalPorts lists the ports of a forwarding rule, unless it is internal.
func externalPorts(rule schemas.Attrs) []string {
	if rule["subnetwork"] != nil {
		return nil
	}
	return describeAll(rule, "ports")
}

func getsAddress(sentence string) func(change) string {
	return func(c change) string {
		return when(c.After.Bool("public_ip") && !c.Before.Bool("public_ip"), sentence)
	}
}

// publicPorts lists the ports of a Service that has an external load balancer, each with who may reach it.
func publicPorts(attrs schemas.Attrs) (out []string) {
	service := manifestOf(attrs, "Service")
	annotations := service.Map("metadata", "annotations")
	scheme := cmp.Or(
		annotations.Text("networking.gke.io/load-balancer-type"),
		annotations.Text("cloud.google.com/load-balancer-type"),
	)
	if service.Text("spec", "type") != "LoadBalancer" || strings.EqualFold(scheme, "internal") {
		return nil
	}
	from := cmp.Or(strings.Join(describeAll(service, "spec", "loadBalancerSourceRanges"), " "), "anywhere")
	for _, port := range itemsOf(service, "spec", "ports") {
		out = append(out, "port "+describe(port, "port")+" from "+from)
	}
	return out
}
