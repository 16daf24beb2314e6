package cluster

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// These rules keep etcd's data and quorum through plans whose changes, each on its own, look harmless.

// removeEtcdMembersFirst updates the control plane if the plan deletes one of its machines, which takes that member
// out of etcd. The control plane's record may not list the machine: a member joins by itself, even if the apply fails.
func removeEtcdMembersFirst(d *planner.Draft) {
	if !slices.ContainsFunc(d.Entries, func(e *planner.Entry) bool {
		return e.IsRemoved() && isControlPlaneMachine(e)
	}) {
		return
	}
	for _, e := range d.Entries {
		if e.Kind == kinds.ControlPlaneKind {
			e.UpdateBecause = "a member must leave etcd"
		}
	}
}

// stopOneAtATime gives each step that stops a control-plane machine to the nodes provider, which waits until etcd can
// spare it.
func stopOneAtATime(change *planner.Change) {
	if change.Action == schemas.Create {
		return
	}
	change.Providers = map[schemas.Action]string{schemas.Delete: kinds.Nodes}
	change.Restarts = change.Restarts || change.Action == schemas.Update && kinds.Reboots(change.Before, change.After)
	// A machine whose disk or subnetwork is replaced must be deleted before that, so it takes two steps.
	deletedEarly := slices.ContainsFunc(change.Remade, func(name string) bool {
		return change.Kind.Attribute(name).Replace
	})
	if change.OneAtATime = (change.Restarts || change.Action == schemas.Replace) && !deletedEarly; change.OneAtATime {
		change.Providers[change.Action] = kinds.Nodes
		change.Notes = append(change.Notes,
			"members go down one at a time, each only while the others are well, after a snapshot of etcd")
	}
}

// ChangesAPIServer reports whether a plan creates, changes or deletes the control plane or one of its wanted machines.
func ChangesAPIServer(plan *planner.Plan) bool {
	return slices.ContainsFunc(plan.Changes, func(c *planner.Change) bool {
		return c.Action != schemas.NoOp && c.Action != schemas.Forget &&
			(c.Kind == kinds.ControlPlaneKind || c.Resource != nil && ControlPlaneMachine(c.Address, c.Block))
	})
}

// Machines returns the IDs of the control-plane machines that a plan keeps or makes, in the order of their names.
func Machines(plan *planner.Plan) (ids []string) {
	for _, c := range plan.Changes {
		if c.Resource != nil && ControlPlaneMachine(c.Address, c.Block) {
			ids = append(ids, c.AfterID)
		}
	}
	slices.SortFunc(ids, func(x, y string) int { return strings.Compare(path.Base(x), path.Base(y)) })
	return ids
}

func (r *rules) guardEtcd(d *planner.Draft) {
	deleteMachinesLast(d.Result.Changes)
	if restore := d.Recorded(kinds.RestoreAddress); restore != nil && !restore.Record.Attrs.Bool("served") {
		return // the data comes from a snapshot
	}
	guardSnapshots(d)
	if !r.BlankDisks {
		guardDisks(d)
		return
	}
	for _, change := range d.Result.Changes {
		if EtcdDisk(change.Address, change.Block) {
			change.Loses = ""
		}
	}
}

// deleteMachinesLast deletes a machine of a control plane that stays only after its member has left etcd.
func deleteMachinesLast(changes []*planner.Change) {
	i := slices.IndexFunc(changes, func(c *planner.Change) bool {
		return c.Kind == kinds.ControlPlaneKind && c.Resource != nil
	})
	for _, c := range changes {
		if i >= 0 && c.Action == schemas.Delete && ControlPlaneMachine(c.Address, c.Block) {
			c.DeleteAfter = []schemas.Address{changes[i].Address}
		}
	}
}

// guardDisks blocks the replacement of so many disks at once that the remaining members would have no quorum.
func guardDisks(d *planner.Draft) {
	var all int
	var blanked []*planner.Change
	for _, e := range d.Entries {
		if !EtcdDisk(e.Address(), e.Block()) || e.Resource == nil || e.Record == nil {
			continue
		}
		if all++; e.Change != nil && e.Change.Action == schemas.Replace {
			blanked = append(blanked, e.Change)
		}
	}
	if 2*len(blanked) < all {
		return
	}
	for _, change := range blanked {
		change.Loses = fmt.Sprintf("all of etcd's data, since %d of its %d disks are replaced at once",
			len(blanked), all)
		if change.Cause != planner.ByRequest && change.Blocked == "" {
			change.Blocked = "etcd would not survive it: change the spec back, or run `slipway backup` and then " +
				"`slipway restore --allow-data-loss`, which makes the new disks and fills them"
		}
	}
}

// guardSnapshots counts it as data loss to start an empty cluster where a former one's snapshots are, since the new
// cluster's snapshots would push them out.
func guardSnapshots(d *planner.Draft) {
	var newCluster *planner.Change
	var snapshots string
	for _, e := range d.Entries {
		switch {
		case e.Change == nil || e.Resource == nil:
		case e.Kind == kinds.ControlPlaneKind && e.Record == nil:
			newCluster = e.Change
		case e.Kind == kinds.BackupsKind:
			snapshots = d.Observed[e.WantedObject()].Holds
		}
	}
	if newCluster != nil && snapshots != "" {
		newCluster.Loses = snapshots + ", which an empty cluster ages out; `slipway restore` brings the old one back"
	}
}
