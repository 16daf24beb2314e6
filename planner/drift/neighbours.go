package drift

import (
	"net/netip"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// concerning leaves out, on a network that others own, whatever is their business alone.
func (e Evidence) concerning(survey kinds.Survey) kinds.Survey {
	// owned holds the IDs of our networks and subnetworks, and the tags and accounts that our machines and rules name.
	owned := map[string]bool{}
	for _, record := range e.Records {
		switch record.Address.Type {
		case kinds.NetworkKind.Type, kinds.SubnetworkKind.Type:
			owned[record.ID] = true
		case kinds.InstanceKind.Type, kinds.InstanceTemplateKind.Type, kinds.FirewallKind.Type:
			for _, name := range []string{"tags", "service_account", "source_tags", "target_tags"} {
				schemas.AnyLeaf(record.Attrs[name], func(leaf schemas.Value) bool {
					if badge, ok := leaf.(schemas.String); ok {
						owned[string(badge)] = true
					}
					return false
				})
			}
		}
	}
	if owned[survey.Network] {
		return survey
	}
	anyOwned := func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return owned[name] })
	}
	aimedElsewhere := func(targets []string) bool { return len(targets) > 0 && !anyOwned(targets) }
	survey.Rules = slices.DeleteFunc(slices.Clone(survey.Rules), func(rule kinds.Firewall) bool {
		return aimedElsewhere(slices.Concat(rule.TargetTags, rule.TargetServiceAccounts))
	})
	survey.Routes = slices.DeleteFunc(slices.Clone(survey.Routes), func(route kinds.SeenRoute) bool {
		return aimedElsewhere(route.Tags) || e.Kubernetes.routesOthersPods(route)
	})
	survey.Machines = slices.DeleteFunc(slices.Clone(survey.Machines), func(m kinds.SeenMachine) bool {
		return !anyOwned(m.Subnetworks) && !anyOwned(m.Badges)
	})
	return survey
}

// routesOthersPods reports whether a route is that of another cluster's node.
func (k Kubernetes) routesOthersPods(route kinds.SeenRoute) bool {
	const widestNode = 22
	to, err := netip.ParsePrefix(route.Destination)
	return err == nil && route.Description == nodeRoute && to.Addr().IsPrivate() && to.Bits() >= widestNode && !to.Overlaps(k.PodRange)
}
