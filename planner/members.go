package planner

import (
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// These rules keep etcd's data and quorum through plans whose changes, each on its own, look harmless.

// memberLeaves reports whether the plan deletes a member, which the control plane must first take out of etcd. The
// control plane's record cannot tell: a member joins by itself, also in an apply that then fails.
func (w *planning) memberLeaves() bool {
	return slices.ContainsFunc(w.entries, func(e *entry) bool {
		return e.selected && e.resource == nil && e.kind == kinds.InstanceKind && e.record.Block == ControlPlaneBlock
	})
}

func (c *Change) isLeavingMember() bool {
	return c.Kind == kinds.InstanceKind && c.Block == ControlPlaneBlock && c.Action == schemas.Delete
}

func (w *planning) guardEtcd() {
	if restore := w.recorded[kinds.RestoreAddress]; restore != nil && restore.record.Attrs["served"] == nil {
		return // the data comes from a snapshot
	}
	w.guardSnapshots()
	if !w.BlankDisks {
		w.guardDisks()
		return
	}
	for _, change := range w.plan.Changes {
		if change.Kind == kinds.DiskKind && change.Block == ControlPlaneBlock {
			change.Loses = ""
		}
	}
}

// guardDisks refuses to blank so many disks at once that the others have no quorum to copy from.
func (w *planning) guardDisks() {
	var all int
	var blanked []*Change
	for _, e := range w.entries {
		if e.kind != kinds.DiskKind || e.resource == nil || e.record == nil || e.resource.Block != ControlPlaneBlock {
			continue
		}
		if all++; e.change != nil && e.change.Action == schemas.Replace {
			blanked = append(blanked, e.change)
		}
	}
	if 2*len(blanked) < all {
		return
	}
	for _, change := range blanked {
		change.Loses = fmt.Sprintf("all of etcd's data, since %d of its %d disks are replaced at once", len(blanked), all)
		if change.Cause != ByRequest && change.Blocked == "" {
			change.Blocked = "etcd would not survive it: change the spec back, or run `slipway backup` and then " +
				"`slipway restore --allow-data-loss`, which makes the new disks and fills them"
		}
	}
}

// guardSnapshots counts it as a loss to start an empty cluster beside the snapshots of a former one.
func (w *planning) guardSnapshots() {
	var founded *Change
	var snapshots string
	for _, e := range w.entries {
		switch {
		case e.change == nil || e.resource == nil:
		case e.kind == kinds.ControlPlaneKind && e.record == nil:
			founded = e.change
		case e.kind == kinds.BackupsKind:
			snapshots = w.observed[schemas.Object{Type: e.kind.Type, ID: e.draftID}].Holds
		}
	}
	if founded != nil && snapshots != "" {
		founded.Loses = snapshots + ", which an empty cluster ages out; `slipway restore` brings the old one back"
	}
}
