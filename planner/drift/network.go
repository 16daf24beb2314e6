package drift

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Kubernetes holds the facts that tell the cloud controller's rules and routes from those that a person made.
type Kubernetes struct {
	PodRange netip.Prefix
	// Asked says that there is a cluster, and that Services holds all its Services of type LoadBalancer.
	Asked    bool
	Services []kinds.BalancedService
	Err      error
}

// Scope returns the networks that a cluster's records are on, and its managed groups.
func Scope(records []schemas.Record) (networks, groups []string) {
	for _, record := range records {
		switch record.Address.Type {
		case kinds.NetworkKind.Type, kinds.ExistingNetworkKind.Type:
			networks = append(networks, record.ID)
		case kinds.SubnetworkKind.Type, kinds.FirewallKind.Type:
			networks = append(networks, record.Attrs.Text("network"))
		case kinds.ManagedGroupKind.Type:
			groups = append(groups, record.ID)
		}
	}
	networks = slices.DeleteFunc(networks, func(id string) bool { return !strings.HasPrefix(id, "projects/") })
	slices.Sort(networks)
	return slices.Compact(networks), groups
}

// unmanaged finds the rules, routes and machines on the cluster's networks that neither Slipway nor Kubernetes made.
func (e Evidence) unmanaged() (findings []Finding) {
	add := func(kind Kind, severity Severity, name, format string, args ...any) {
		findings = append(findings,
			Finding{Kind: kind, Severity: severity, Name: name, Detail: fmt.Sprintf(format, args...)})
	}
	if err := e.Kubernetes.Err; err != nil {
		add(Unreadable, High, "Services", "%v", err)
	}
	ours := map[string]bool{}
	for object, seen := range e.Observed {
		// An object that could not be read has a finding of its own.
		ours[object.ID] = ours[object.ID] || seen.Ours || seen.Err != nil
	}
	for _, survey := range e.Surveys {
		survey = e.relevantPart(survey)
		for _, err := range survey.Errs {
			add(Unreadable, High, path.Base(survey.Network), "%v", err)
		}
		project := strings.Split(survey.Network, "/")[1]
		for _, rule := range survey.Rules {
			switch {
			case ours[rule.ID(project)], e.Kubernetes.madeByController(rule):
			case openToInternet(rule):
				add(Unmanaged, Critical, rule.Name, "a firewall rule, open to the internet, that %s",
					describeRule(rule))
			case rule.Disabled:
				add(Unmanaged, Low, rule.Name, "a disabled firewall rule that %s", describeRule(rule))
			default:
				add(Unmanaged, High, rule.Name, "a firewall rule that %s", describeRule(rule))
			}
		}
		for _, route := range survey.Routes {
			id := "projects/" + project + "/global/routes/" + route.Name
			if !ours[id] && !isDefaultRoute(route) && !cluster.IsPodRoute(route, e.Kubernetes.PodRange) {
				add(Unmanaged, Medium, route.Name, "a route to %s through %s", route.Destination,
					path.Base(route.NextHop))
			}
		}
		for _, m := range survey.Machines {
			switch {
			case ours[m.ID]:
			case m.PublicIP:
				add(Unmanaged, High, path.Base(m.ID), "a machine (%s) in %s, with a public address",
					m.MachineType, m.Zone)
			default:
				add(Unmanaged, Medium, path.Base(m.ID), "a machine (%s) in %s", m.MachineType, m.Zone)
			}
		}
	}
	return findings
}

func describeRule(rule kinds.Firewall) string {
	verb, traffic := "allows", rule.Allow
	if len(traffic) == 0 {
		verb, traffic = "denies", rule.Deny
	}
	for _, t := range traffic {
		verb += " " + strings.TrimSuffix(t.Protocol+":"+strings.Join(t.Ports, ","), ":")
	}
	list := func(fallback string, lists ...[]string) string {
		return cmp.Or(strings.Join(slices.Sorted(slices.Values(slices.Concat(lists...))), ", "), fallback)
	}
	from := list("anywhere", rule.SourceRanges, rule.SourceTags, rule.SourceServiceAccounts)
	to := list("every machine", rule.TargetTags, rule.TargetServiceAccounts)
	if rule.Direction == "EGRESS" {
		from, to = to, list("anywhere", rule.DestinationRanges)
	}
	return verb + " from " + from + " to " + to
}

// isInternet reports whether a range is so much of the public internet that nobody can know who is in it.
func isInternet(cidr string) bool {
	p, err := netip.ParsePrefix(cidr)
	return err == nil && (p.Bits() < 8 && p.Addr().Is4() || p.Bits() <= 8 && !p.Addr().IsPrivate())
}

func openToInternet(rule kinds.Firewall) bool {
	return rule.Direction != "EGRESS" && !rule.Disabled &&
		len(rule.Allow) > 0 && slices.ContainsFunc(rule.SourceRanges, isInternet)
}

// rateFirewallEdit sets the severity of an edit to a firewall rule.
func rateFirewallEdit(f *Finding, live schemas.Attrs) {
	affectsTraffic := func(field Field) bool { return field.Path != "description" && field.Path != "logging" }
	if !slices.ContainsFunc(f.Fields, affectsTraffic) {
		return
	}
	f.Severity = High
	if rule, err := schemas.Decode[kinds.Firewall](live); err == nil && openToInternet(rule) {
		f.Severity, f.Detail = Critical, "it is open to the internet"
	}
}

var (
	serviceRuleName  = regexp.MustCompile(`^k8s-fw-a[0-9a-f]{31}$`)
	defaultRouteName = regexp.MustCompile(`^default-route-[0-9a-f]{16}$`)
)

// madeByController reports whether the cloud controller made a rule. A name and a description are easy to copy, so a
// rule that is open to the internet must also match a public Service, if the cluster could be asked.
func (k Kubernetes) madeByController(rule kinds.Firewall) bool {
	onlyFromRanges := len(rule.SourceRanges) > 0 && len(rule.SourceTags)+len(rule.SourceServiceAccounts) == 0
	if rule.Direction == "EGRESS" || len(rule.Allow) == 0 || !onlyFromRanges {
		return false
	}
	if cluster.IsProbeRule(rule) {
		return true
	}
	service := cluster.ServiceOf(rule.Description)
	switch {
	case service == "", !strings.HasPrefix(rule.Name, "k8s-"):
		return false
	case !openToInternet(rule):
		return true
	case !k.Asked:
		return serviceRuleName.MatchString(rule.Name)
	}
	return slices.ContainsFunc(k.Services, func(s kinds.BalancedService) bool {
		public := len(s.SourceRanges) == 0 || slices.ContainsFunc(s.SourceRanges, isInternet)
		return s.Name == service && public && hasPorts(s, rule.Allow)
	})
}

// hasPorts reports whether a Service has every port of the traffic.
func hasPorts(service kinds.BalancedService, traffic []kinds.Traffic) bool {
	for _, t := range traffic {
		if len(t.Ports) == 0 {
			return false
		}
		for _, ports := range t.Ports {
			first, last, _ := strings.Cut(ports, "-")
			low, _ := strconv.Atoi(first) // no Service has port 0
			high, _ := strconv.Atoi(last)
			for port := low; port <= max(low, high); port++ {
				if !slices.Contains(service.Ports, t.Protocol+":"+strconv.Itoa(port)) {
					return false
				}
			}
		}
	}
	return true
}

// isDefaultRoute reports whether a route is the one to the internet that Google gives a new network.
func isDefaultRoute(route kinds.SeenRoute) bool {
	return defaultRouteName.MatchString(route.Name) && path.Base(route.NextHop) == "default-internet-gateway" &&
		strings.HasSuffix(route.Destination, "/0")
}
