package planner

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const calicoBlock = "addon.calico"

// guardCalico refuses to add Calico to a cluster that lives, or to take it away. It takes over the network of every
// node at once, long before the machines boot for it, and nothing gives that back.
func (w *planning) guardCalico() {
	if !w.clusterStays() {
		return
	}
	var wanted, booted, founded bool
	for _, e := range w.entries {
		wanted = wanted || e.resource != nil && e.resource.Block == calicoBlock
		founded = founded || e.kind == kinds.ControlPlaneKind && e.record != nil && !e.record.Creating()
		booted = booted || e.record != nil && e.record.Block == ControlPlaneBlock && bootsForAddon(e.record.Attrs)
	}
	if !founded || wanted == booted {
		return
	}
	reason := "calico cannot be added to a cluster that lives, as it would give running pods' addresses to new ones: " +
		"remove its addon block, or build a new cluster with it and move the workloads there"
	if booted {
		reason = "calico cannot be taken from a cluster that lives, as no pod would start where it ran: " +
			"put its addon block back, or build a new cluster without it and move the workloads there"
	}
	// One refusal is enough. A targeted plan may have only machines.
	for _, concerned := range []func(*Change) bool{
		func(c *Change) bool { return c.Block == calicoBlock },
		func(c *Change) bool { return c.After["metadata"] != nil && isNode(c) },
	} {
		if i := slices.IndexFunc(w.plan.Changes, func(c *Change) bool { return c.Action != schemas.NoOp && concerned(c) }); i >= 0 {
			w.plan.Changes[i].Blocked = reason
			return
		}
	}
}

func isNode(c *Change) bool { return c.Kind == kinds.InstanceTemplateKind || c.Resource.Member }

func bootsForAddon(machine schemas.Attrs) bool {
	metadata := machine.Map("metadata")
	return strings.Contains("\n"+metadata.Text("kube-env"), "\nPOD_NETWORK: 'addon'")
}
