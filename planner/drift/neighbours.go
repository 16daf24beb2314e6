package drift

import (
	"net/netip"
	"slices"

	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// relevantPart returns the part of a survey that can affect the cluster. On a network that Slipway made, that is all of
// it. On a shared network it leaves out the rules, routes and machines that concern only others.
func (e Evidence) relevantPart(survey kinds.Survey) kinds.Survey {
	// owned holds the IDs of our networks and subnetworks, and the tags and accounts of our machines and rules.
	owned := map[string]bool{}
	for _, record := range e.Records {
		switch record.Address.Type {
		case kinds.NetworkKind.Type, kinds.SubnetworkKind.Type:
			owned[record.ID] = true
		case kinds.InstanceKind.Type, kinds.InstanceTemplateKind.Type, kinds.FirewallKind.Type:
			for _, name := range []string{"tags", "source_tags", "target_tags"} {
				for _, tag := range record.Attrs.Texts(name) {
					owned[tag] = true
				}
			}
			if account := record.Attrs.Text("service_account"); account != "" {
				owned[account] = true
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
		return !anyOwned(m.Subnetworks) && !anyOwned(m.Selectors)
	})
	return survey
}

// routesOthersPods reports whether a route leads to the pods of a node of another cluster.
func (k Kubernetes) routesOthersPods(route kinds.SeenRoute) bool {
	const widestNodeRange = 22 // as a prefix length
	to, err := netip.ParsePrefix(route.Destination)
	return err == nil && route.Description == cluster.NodeRouteDescription &&
		to.Addr().IsPrivate() && to.Bits() >= widestNodeRange && !to.Overlaps(k.PodRange)
}
