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

// Kubernetes is what tells the cloud controller's work from a person's.
type Kubernetes struct {
	PodRange netip.Prefix
	// Asked says that there is a cluster, and that Services are all of its balanced ones.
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

func (e Evidence) unmanaged() (findings []Finding) {
	add := func(kind Kind, severity Severity, name, format string, args ...any) {
		findings = append(findings, Finding{Kind: kind, Severity: severity, Name: name, Detail: fmt.Sprintf(format, args...)})
	}
	if err := e.Kubernetes.Err; err != nil {
		add(Unreadable, High, "Services", "%v", err)
	}
	ours := func(object schemas.Object) bool {
		// An object that could not be read has a finding of its own.
		seen, asked := e.Observed[object]
		return asked && (seen.Ours || seen.Err != nil)
	}
	for _, survey := range e.Surveys {
		survey = e.concerning(survey)
		for _, err := range survey.Errs {
			add(Unreadable, High, path.Base(survey.Network), "%v", err)
		}
		project := strings.Split(survey.Network, "/")[1]
		for _, rule := range survey.Rules {
			switch {
			case ours(schemas.Object{Type: kinds.FirewallKind.Type, ID: rule.ID(project)}), e.Kubernetes.made(rule):
			case open(rule):
				add(Unmanaged, Critical, rule.Name, "a firewall rule, open to the internet, that %s", describe(rule))
			case rule.Disabled:
				add(Unmanaged, Low, rule.Name, "a disabled firewall rule that %s", describe(rule))
			default:
				add(Unmanaged, High, rule.Name, "a firewall rule that %s", describe(rule))
			}
		}
		for _, route := range survey.Routes {
			if !defaultRoute(route) && !cluster.IsPodRoute(route, e.Kubernetes.PodRange) {
				add(Unmanaged, Medium, route.Name, "a route to %s through %s", route.Destination, path.Base(route.NextHop))
			}
		}
		for _, m := range survey.Machines {
			switch {
			case ours(m.Object):
			case m.PublicIP:
				add(Unmanaged, High, path.Base(m.ID), "a machine (%s) in %s, with a public address", m.MachineType, m.Zone)
			default:
				add(Unmanaged, Medium, path.Base(m.ID), "a machine (%s) in %s", m.MachineType, m.Zone)
			}
		}
	}
	return findings
}

func describe(rule kinds.Firewall) string {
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
	from, to := list("anywhere", rule.SourceRanges, rule.SourceTags, rule.SourceServiceAccounts), list("every machine", rule.TargetTags, rule.TargetServiceAccounts)
	if rule.Direction == "EGRESS" {
		from, to = to, list("anywhere", rule.DestinationRanges)
	}
	return verb + " from " + from + " to " + to
}

// internet reports whether a range is so much of the public internet that nobody can know who is in it.
func internet(cidr string) bool {
	p, err := netip.ParsePrefix(cidr)
	return err == nil && (p.Bits() < 8 && p.Addr().Is4() || p.Bits() <= 8 && !p.Addr().IsPrivate())
}

func open(rule kinds.Firewall) bool {
	return rule.Direction != "EGRESS" && !rule.Disabled && len(rule.Allow) > 0 && slices.ContainsFunc(rule.SourceRanges, internet)
}

// rateRule sets the severity of an edit to a firewall rule.
func rateRule(f *Finding, live schemas.Attrs) {
	if !slices.ContainsFunc(f.Fields, func(field Field) bool { return field.Path != "description" && field.Path != "logging" }) {
		return
	}
	f.Severity = High
	if rule, err := schemas.Decode[kinds.Firewall](live); err == nil && open(rule) {
		f.Severity, f.Detail = Critical, "it is open to the internet"
	}
}

// nodeRoute is how the cloud controller describes its routes.
const nodeRoute = "k8s-node-route"

var (
	serviceRuleName  = regexp.MustCompile(`^k8s-fw-a[0-9a-f]{31}$`)
	defaultRouteName = regexp.MustCompile(`^default-route-[0-9a-f]{16}$`)
)

// made reports whether a rule is the cloud controller's. The more a rule lets in, the more proof it takes.
func (k Kubernetes) made(rule kinds.Firewall) bool {
	if rule.Direction == "EGRESS" || len(rule.Allow) == 0 || len(rule.SourceRanges) == 0 || len(rule.SourceTags)+len(rule.SourceServiceAccounts) > 0 {
		return false
	}
	if cluster.IsProbeRule(rule) {
		return true
	}
	service := cluster.ServiceOf(rule.Description)
	switch {
	case service == "", !strings.HasPrefix(rule.Name, "k8s-"):
		return false
	case !open(rule):
		return true
	case !k.Asked:
		return serviceRuleName.MatchString(rule.Name)
	}
	return slices.ContainsFunc(k.Services, func(s kinds.BalancedService) bool {
		return s.Name == service && (len(s.SourceRanges) == 0 || slices.ContainsFunc(s.SourceRanges, internet)) && serves(s, rule.Allow)
	})
}

// serves reports whether a Service has every port of some traffic.
func serves(service kinds.BalancedService, traffic []kinds.Traffic) bool {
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

// defaultRoute reports whether a route is the one to the internet that Google gives a new network.
func defaultRoute(route kinds.SeenRoute) bool {
	return defaultRouteName.MatchString(route.Name) && path.Base(route.NextHop) == "default-internet-gateway" && strings.HasSuffix(route.Destination, "/0")
}
