package planner

import (
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// These rules leave it to a pool's rollout to add and take away workers, since Google drains nothing.

// Handover is a change's part in moving a pool's machines from some groups to others.
type Handover struct {
	// From holds the IDs of the groups that go, and whose machines this pool's step replaces.
	From []string
	// Gradual says that this group makes no machine for its new size: its pool's step does, within the surge.
	Gradual bool
	// Drain says that this group leaves a cluster that stays, so a machine that it still has is drained first.
	Drain bool
	// heir is the pool that has this group in its From.
	heir *Change
}

// renewMachines turns --replace of a pool, or of one of its groups, into a rollout. It returns the pool, if it is one of those.
func (p *Planner) renewMachines(named *entry) *entry {
	if named.kind != kinds.NodePoolKind && named.kind != kinds.ManagedGroupKind {
		return nil
	}
	for _, pool := range p.entries {
		if pool.kind != kinds.NodePoolKind || pool.resource == nil || !sameBlock(pool.resource.Place, named.resource.Place) {
			continue
		}
		groups := schemas.List{schemas.String(named.draftID)}
		if pool == named {
			groups = pool.draft.List("groups")
		}
		earlier := pool.resource.Attrs.List(kinds.RenewAttr)
		pool.resource.Attrs = maps.Clone(pool.resource.Attrs)
		pool.resource.Attrs[kinds.RenewAttr] = slices.Concat(earlier, groups)
		return pool
	}
	return nil
}

func sameBlock(a, b schemas.Place) bool { return a.Block == b.Block && a.BlockKey == b.BlockKey }

// clusterStays reports whether there is a control plane, and will be after this plan.
func (w *planning) clusterStays() bool {
	return slices.ContainsFunc(w.entries, func(e *entry) bool {
		return e.kind == kinds.ControlPlaneKind && e.record != nil && (e.resource != nil || !e.selected)
	})
}

func (w *planning) guardWorkers() {
	if !w.clusterStays() {
		return
	}
	var groups []*entry
	for _, e := range w.entries {
		if e.kind != kinds.ManagedGroupKind || w.forgotten(e) {
			continue
		}
		groups = append(groups, e)
		switch c := e.change; {
		case c == nil:
		case c.Action == schemas.Replace && !c.CreateFirst:
			c.Blocked = "its machines would all go before any other could take their pods, as " + c.Reason +
				": change that back, or give the pool another name, which moves its machines by a rollout"
		default:
			c.Handover.Drain = deletes(c)
		}
	}
	for _, c := range w.plan.Changes {
		if c.Kind == kinds.NodePoolKind && c.Resource != nil && c.Action != schemas.NoOp {
			handOver(c, groups)
		}
	}
}

// handOver gives a pool the groups that it leaves. Its record need not name them all, after an apply that failed.
func handOver(pool *Change, groups []*entry) {
	had := pool.Before.List("groups")
	moving := pool.Before != nil && !schemas.Equal(pool.Before["groups"], pool.After["groups"])
	var own []*Change
	for _, e := range groups {
		if e.resource != nil && e.change != nil && sameBlock(e.resource.Place, pool.Resource.Place) {
			own = append(own, e.change)
			before := e.change.Before.Int("size")
			after := e.change.After.Int("size")
			moving = moving || before > after
		}
		if e.record == nil || e.resource != nil && e.record.ID == e.draftID || e.selected && (e.change == nil || !e.change.Handover.Drain) {
			continue
		}
		if sameBlock(e.record.Place, pool.Resource.Place) || slices.Contains(had, schemas.Value(schemas.String(e.record.ID))) {
			pool.Handover.From, moving = append(pool.Handover.From, e.record.ID), true
			if e.change != nil {
				e.change.Handover.heir = pool
			}
		}
	}
	for _, group := range own {
		group.Handover.Gradual = moving
	}
}
