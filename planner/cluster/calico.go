package cluster

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const calicoBlock = "addon.calico"

// guardCalico refuses to add Calico to a running cluster, or to remove it. Calico takes over the network of every node
// at once, long before the machines are replaced for it, and nothing undoes that.
func guardCalico(d *planner.Draft) {
	var wanted, active, clusterExists bool
	for _, e := range d.Entries {
		wanted = wanted || e.Resource != nil && e.Resource.Block == calicoBlock
		clusterExists = clusterExists || e.Kind == kinds.ControlPlaneKind && e.Record != nil && !e.Record.Creating()
		active = active || e.Record != nil && e.Record.Block == ControlPlaneBlock && bootsForAddon(e.Record.Attrs)
	}
	if !clusterExists || wanted == active {
		return
	}
	reason := "calico cannot be added to a cluster that lives, as it would give running pods' addresses to new ones: " +
		"remove its addon block, or build a new cluster with it and move the workloads there"
	if active {
		reason = "calico cannot be taken from a cluster that lives, as no pod would start where it ran: " +
			"put its addon block back, or build a new cluster without it and move the workloads there"
	}
	// Block one change: the addon's or, in a targeted plan that lacks it, a machine's.
	for _, concerned := range []func(*planner.Change) bool{
		func(c *planner.Change) bool { return c.Block == calicoBlock },
		func(c *planner.Change) bool { return c.After["metadata"] != nil && isNode(c) },
	} {
		if i := slices.IndexFunc(d.Result.Changes, func(c *planner.Change) bool {
			return c.Action != schemas.NoOp && concerned(c)
		}); i >= 0 {
			d.Result.Changes[i].Blocked = reason
			return
		}
	}
}

func isNode(c *planner.Change) bool {
	return c.Kind == kinds.InstanceTemplateKind || ControlPlaneMachine(c.Address, c.Block)
}

// bootsForAddon reports whether a machine leaves the pod network to an addon.
func bootsForAddon(machine schemas.Attrs) bool {
	return strings.Contains("\n"+machine.Text("metadata", "kube-env"), "\nPOD_NETWORK: 'addon'")
}
