package checks

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// narrowedTo returns the machines and disks that the addons may still use, if the plan takes a grant from one.
func narrowedTo(plan *planner.Plan) (only []string) {
	revokes := false
	for _, c := range plan.Changes {
		if c.Kind == kinds.GrantKind && schemas.BlockType(c.Block) == "addon" {
			// An earlier release granted roles of Compute Engine on the whole project.
			revokes = revokes || c.Deletes() &&
				(c.Before["only"] != nil || strings.HasPrefix(c.Before.Text("role"), "roles/compute."))
			only = append(only, c.After.Texts("only")...)
		}
	}
	if !revokes {
		return nil
	}
	return only
}

// Outside finds the Nodes and volumes that would stop working, because the addons lose their rights to them.
func Outside(plan *planner.Plan, facts kinds.ClusterFacts) (findings []Finding) {
	only := narrowedTo(plan)
	if facts.InUseErr != nil {
		return []Finding{warning(schemas.OutsideUse, "not checked: %v", facts.InUseErr)}
	}
	for _, c := range plan.Changes { // what the plan deletes keeps its grant until it has gone
		switch {
		case only == nil || !c.Deletes():
		case c.Kind == kinds.ManagedGroupKind:
			only = append(only, kinds.MachinesOf(c.Before.Text("base_instance_name")))
		case c.Kind == kinds.ObjectKind && kinds.DiskOf(kinds.ManifestOf(c.Before)) != "":
			only = append(only, "disks/"+kinds.DiskOf(kinds.ManifestOf(c.Before)))
		}
	}
	for _, use := range []struct{ prefix, what, attribute string }{
		{"instances/", "machines, which are Nodes", "outside_machines"},
		{"disks/", "disks, which are volumes", "outside_disks"},
	} {
		var lost []string
		for _, path := range facts.InUse {
			if name, ok := strings.CutPrefix(path, use.prefix); ok && !kinds.Covers(only, path) {
				lost = append(lost, name)
			}
		}
		held := slices.ContainsFunc(only, func(name string) bool { return strings.HasPrefix(name, use.prefix) })
		if slices.Sort(lost); held && lost != nil {
			findings = append(findings, failure(schemas.OutsideUse,
				"the addons would lose their rights to these %s: %s; list them in control_plane.%s",
				use.what, schemas.Some(lost), use.attribute))
		}
	}
	return findings
}
