package cluster

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// These names and descriptions show that some cluster's controller made an object, but not which cluster's.

var (
	probeRuleName = regexp.MustCompile(`^(k8s-.*-hc|a[0-9a-f]{31}-hc|k8s2-.*-fw)$`)
	probeRanges   = []string{"35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22"}
)

// ServiceOf returns the Service, as NAMESPACE/NAME, that a controller's description names, or "".
func ServiceOf(description string) string {
	var mark struct {
		Classic string `json:"kubernetes.io/service-name"`
		Newer   string `json:"networking.gke.io/service-name"`
	}
	if json.Unmarshal([]byte(description), &mark) != nil {
		return ""
	}
	return cmp.Or(mark.Classic, mark.Newer)
}

// IsProbeRule reports whether a rule is a controller's, for a balancer's health checks.
func IsProbeRule(rule kinds.Firewall) bool {
	return probeRuleName.MatchString(rule.Name) && rule.Direction != "EGRESS" && len(rule.SourceRanges) > 0 &&
		!slices.ContainsFunc(rule.SourceRanges, func(r string) bool { return !slices.Contains(probeRanges, r) })
}

// NodeRouteDescription is how the cloud controller describes its routes.
const NodeRouteDescription = "k8s-node-route"

func nodeRoute(route kinds.SeenRoute) bool {
	return route.Description == NodeRouteDescription && strings.Contains(route.NextHop, "/instances/")
}

// IsPodRoute reports whether a route takes a part of the pods' range to a node.
func IsPodRoute(route kinds.SeenRoute, pods netip.Prefix) bool {
	to, err := netip.ParsePrefix(route.Destination)
	return err == nil && nodeRoute(route) && pods.Contains(to.Addr()) && to.Bits() >= pods.Bits()
}

func controllersName(name string) bool {
	return strings.HasPrefix(name, "k8s-") || strings.HasPrefix(name, "k8s2-")
}
