package checks

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// subnetRange is a range of a subnetwork. The primary range has no name.
type subnetRange struct{ subnetwork, name string }

// addressesOf returns how many addresses one machine takes from each range.
func addressesOf(machine schemas.Attrs) map[subnetRange]int64 {
	id := machine.Text("subnetwork")
	taken := map[subnetRange]int64{}
	if machine["fixed_ip"] == nil { // a fixed address is counted where it is reserved
		taken[subnetRange{id, ""}] = 1
	}
	bits, err := strconv.Atoi(strings.TrimPrefix(machine.Text("alias_range"), "/"))
	if err == nil && bits <= 32 {
		taken[subnetRange{id, machine.Text("alias_range_name")}] = 1 << (32 - bits)
	}
	return taken
}

// addressNeeds counts the addresses that the plan's pools, at their maximum size, take from existing subnetworks, which
// others may use too. For a subnetwork that Slipway makes, loading the spec has checked this.
func addressNeeds(plan *planner.Plan, withSurge bool) map[subnetRange]int64 {
	needs, existing := map[subnetRange]int64{}, map[string]bool{}
	for _, c := range plan.Changes {
		if c.Kind == kinds.ExistingSubnetworkKind {
			existing[c.AfterID] = true
		}
	}
	add := func(r subnetRange, n int64) {
		if n > 0 && r.subnetwork != "" && existing[r.subnetwork] {
			needs[r] += n
		}
	}
	for _, c := range plan.Changes {
		if c.Kind == kinds.AddressKind && c.Action == schemas.Create {
			add(subnetRange{c.After.Text("subnetwork"), ""}, 1)
		}
	}
	for _, f := range fleetsOf(plan) {
		before := addressesOf(f.before)
		if withSurge {
			f.maxSize += f.futureSurge
		}
		for r, each := range addressesOf(f.after) {
			add(r, f.maxSize*each-f.current*before[r])
		}
	}
	return needs
}

// checkRanges fails if an existing subnetwork is too small for the machines, and warns if it is too small only for a
// rollout.
func checkRanges(plan *planner.Plan, capacity kinds.Capacity) (findings []Finding) {
	needs := addressNeeds(plan, false)
	for r, peak := range addressNeeds(plan, true) {
		switch free, read := capacity.Free[r.subnetwork][r.name]; {
		case !read, peak <= free:
		case needs[r] > free:
			findings = append(findings, failure(schemas.RangeRoom,
				"the range %q of %s has %d free addresses, and the machines may need %d more: "+
					"use a larger range, or lower the pools' sizes or max_pods",
				cmp.Or(r.name, "primary"), r.subnetwork, free, needs[r]))
		default:
			findings = append(findings, warning(schemas.RangeRoom,
				"the range %q of %s has %d free addresses, and a rollout may need %d more: "+
					"use a larger range, or give the pools a rollout with max_surge = 0 and max_unavailable = 1",
				cmp.Or(r.name, "primary"), r.subnetwork, free, peak))
		}
	}
	return findings
}
