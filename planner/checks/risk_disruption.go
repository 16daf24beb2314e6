package checks

import (
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var destruction = []rule{
	{code: "blocked", severity: High, check: func(c change) string {
		return when(c.Blocked != "", "will be refused: "+c.Blocked)
	}},
	{code: "data-loss", severity: High, check: func(c change) string { return when(c.Loses != "", "loses "+c.Loses) }},
	{code: "delete", severity: High, routine: retired, check: func(c change) string {
		return when(c.Action == schemas.Delete && !c.Kind.Pinned, "is deleted") // a pin is only a record
	}},
	{code: "replace", severity: High, routine: superseded, check: func(c change) string {
		return when(c.Action == schemas.Replace, "is replaced"+when(c.Reason != "", " because "+c.Reason))
	}},
}

// retired reports whether the deleted object has a successor.
func retired(c change) bool {
	return c.Retired || c.Kind == kinds.ObjectKind && c.generated[unhashed(kinds.IdentityOf(c.Before))]
}

// generatedNames returns the objects that the plan makes anew under a name with the digest of their content.
func generatedNames(plan *planner.Plan) map[kinds.Identity]bool {
	names := map[kinds.Identity]bool{}
	for _, c := range plan.Changes {
		if c.Kind != kinds.ObjectKind || c.Action != schemas.Create {
			continue
		}
		if identity := kinds.IdentityOf(c.After); identity.Kind == "ConfigMap" && unhashed(identity) != identity {
			names[unhashed(identity)] = true
		}
	}
	return names
}

func unhashed(identity kinds.Identity) kinds.Identity {
	identity.Name = kinds.Unhashed(identity.Name)
	return identity
}

// superseded reports whether a replacement is just the way in which this kind is edited, and loses nothing.
func superseded(c change) bool {
	return c.Loses == "" &&
		(c.Kind.Hashed || c.Kind.Versioned || c.Kind == kinds.AgentKind && c.CreateFirst || followsPools(c))
}

var disruption = []rule{
	{code: "api-down", severity: High, kind: kinds.InstanceKind, check: losesQuorum},
	{code: "api-down", severity: High, kind: kinds.ForwardingRuleKind, check: cutsAPI("balancer")},
	{code: "api-down", severity: High, kind: kinds.BackendServiceKind, check: cutsAPI("balancer")},
	{code: "api-down", severity: High, kind: kinds.FirewallKind, check: cutsAPI("rule")},
	{code: "api-access", severity: Medium, kind: kinds.FirewallKind, check: func(c change) string {
		shut := uncovered(describeAll(c.Before, "source_ranges"), describeAll(c.After, "source_ranges"))
		return when(c.Block == "control_plane" && c.After != nil && len(shut) > 0,
			"no longer lets in all of "+schemas.Some(shut))
	}},
	{code: "nat-addresses", severity: Medium, kind: kinds.RouterKind, check: movesNAT},
	{code: "restart", severity: Medium, check: func(c change) string { return when(c.Restarts, "restarts") }},
	{code: "scale-down", severity: Medium, kind: kinds.ManagedGroupKind, check: func(c change) string {
		before := c.Before.Int("size")
		after, known := c.After["size"].(schemas.Int)
		return when(known && int64(after) < before, fmt.Sprintf("shrinks from %d to %d machines", before, after))
	}},
}

// machineCounts counts the control-plane machines: all that stay, those of them that stop at once, and those that go.
type machineCounts struct{ all, stopping, leaving int }

func stops(c *planner.Change) bool { return c.Restarts || c.Action == schemas.Replace }

func countControlPlane(plan *planner.Plan) (m machineCounts) {
	// A targeted plan may leave out the other machines, but not their addresses, which each machine needs.
	addresses := 0
	for _, c := range plan.Changes {
		switch {
		case c.Action == schemas.Create:
		case c.Kind == kinds.AddressKind && c.Address.Name == "control_plane" && c.Action != schemas.Delete:
			addresses++
		case isControlPlaneMachine(c) && c.Action == schemas.Delete:
			m.leaving++
		case isControlPlaneMachine(c):
			m.all++
			if stops(c) && !c.OneAtATime {
				m.stopping++
			}
		}
	}
	m.all = max(m.all, addresses)
	return m
}

// losesQuorum counts only the machines that stay, since one that is deleted leaves etcd first.
func losesQuorum(c change) string {
	m := c.controlPlane
	switch {
	case !isControlPlaneMachine(c.Change):
	case c.Action == schemas.Delete:
		return when(m.all == 0, "takes the API down: no control-plane machine is left")
	case stops(c.Change) && m.all == 1:
		return "takes the API down: it is the only control-plane machine"
	case stops(c.Change) && !c.OneAtATime && 2*(m.all-m.stopping) <= m.all:
		return fmt.Sprintf("takes the API down: %d of %d control-plane machines stop", m.stopping, m.all)
	}
	return ""
}

func cutsAPI(what string) func(change) string {
	return func(c change) string {
		gap := c.Action == schemas.Delete && !c.Retired || c.Action == schemas.Replace && !c.CreateFirst
		forPods := slices.Contains([]string{"cluster.to_workers", "cluster.to_control_plane"}, c.Address.Name)
		return when(c.Block == "control_plane" && gap && !forPods,
			"cuts the API off for those who reach it through this "+what)
	}
}

// movesNAT matters to those outside who let the cluster in by its addresses.
func movesNAT(c change) string {
	before, after := describeAll(c.Before, "nat_addresses"), describeAll(c.After, "nat_addresses")
	switch gone := slices.ContainsFunc(before, func(address string) bool { return !slices.Contains(after, address) }); {
	case c.Before == nil || c.After == nil:
	case gone, len(before) == 0 && len(after) > 0:
		return "stops using addresses that machines reach the internet from, which cuts their open connections"
	case len(after) > len(before):
		return "has machines reach the internet from more addresses, which others' allowlists may lack"
	}
	return ""
}
