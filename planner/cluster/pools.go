package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Google drains nothing, so these rules leave it to a pool's rollout to add and remove workers.

// resolveReplace turns each --replace of a pool's block into that of its resource. One that is a worker's name goes
// into its pool's attributes instead.
func resolveReplace(desired schemas.Desired, given []string) (_ *schemas.Desired, addresses []string, _ error) {
	for _, text := range given {
		if module, address := schemas.SplitModule(text); strings.HasPrefix(address, "node_pool.") {
			text = module.Qualify(kinds.NodePoolKind.Type + strings.TrimPrefix(address, "node_pool"))
		}
		if strings.Contains(text, ".") {
			addresses = append(addresses, text)
			continue
		}
		name := kinds.PoolOf(text)
		i := slices.IndexFunc(desired.Resources, func(r schemas.Resource) bool {
			return r.Address.Type == kinds.NodePoolKind.Type && r.Attrs.Text("name") == name
		})
		if i < 0 {
			return nil, nil, fmt.Errorf("--replace: %q is neither an address nor the name of a pool's machine: "+
				"`slipway state list` shows the addresses, and `slipway renew` takes any Node's name", text)
		}
		desired.Resources = slices.Clone(desired.Resources)
		pool := &desired.Resources[i]
		pool.Attrs = maps.Clone(pool.Attrs)
		pool.Attrs[kinds.RenewAttr] = slices.Concat(pool.Attrs.List(kinds.RenewAttr), schemas.Strings(text))
	}
	return &desired, addresses, nil
}

// Renew implements planner.Rules. It turns --replace of a pool, or of one of its groups, into a rollout.
func (*rules) Renew(entries []*planner.Entry, named *planner.Entry) *planner.Entry {
	if named.Kind != kinds.NodePoolKind && named.Kind != kinds.ManagedGroupKind {
		return nil
	}
	for _, pool := range entries {
		if pool.Kind != kinds.NodePoolKind || pool.Resource == nil ||
			!sameBlock(pool.Resource.Place, named.Resource.Place) {
			continue
		}
		groups := schemas.Strings(named.WantedID)
		if pool == named {
			groups = pool.Wanted.List("groups")
		}
		attrs := maps.Clone(pool.Resource.Attrs)
		attrs[kinds.RenewAttr] = slices.Concat(attrs.List(kinds.RenewAttr), groups)
		pool.Resource.Attrs = attrs
		return pool
	}
	return nil
}

func sameBlock(a, b schemas.Place) bool { return a.Block == b.Block && a.BlockKey == b.BlockKey }

// guardWorkers has the nodes provider delete each group of a cluster that stays, once the pools are ready. It drains
// any machine that the group still has.
func guardWorkers(d *planner.Draft) {
	var groups []*planner.Entry
	for _, e := range d.Entries {
		if e.Kind != kinds.ManagedGroupKind || d.Forgotten(e) {
			continue
		}
		groups = append(groups, e)
		switch c := e.Change; {
		case c == nil:
		case c.Action == schemas.Replace && !c.CreateFirst:
			c.Blocked = "its machines would all go before any other could take their pods, as " + c.Reason +
				": change that back, or give the pool another name, which moves its machines by a rollout"
		case c.Deletes():
			c.Providers = map[schemas.Action]string{schemas.Delete: kinds.Nodes}
			c.DeleteAfter = []schemas.Address{planner.KindGroup(kinds.NodePoolKind)}
		}
	}
	for _, c := range d.Result.Changes {
		if c.Kind == kinds.NodePoolKind && c.Resource != nil && c.Action != schemas.NoOp {
			handOver(c, groups)
		}
	}
}

// handOver gives a pool's step the groups that the pool leaves, so that it replaces their machines. After a failed
// apply, the pool's record may not name them all. While machines move, the groups that stay keep their sizes, and the
// pool's step resizes them within its surge.
func handOver(pool *planner.Change, groups []*planner.Entry) {
	moving := pool.Before != nil && !schemas.Equal(pool.Before["groups"], pool.After["groups"])
	var own []*planner.Change
	var left schemas.List
	for _, e := range groups {
		if e.Resource != nil && e.Change != nil && sameBlock(e.Resource.Place, pool.Resource.Place) {
			own = append(own, e.Change)
			moving = moving || e.Change.Before.Int("size") > e.Change.After.Int("size")
		}
		stays := e.Resource != nil && e.Record != nil && e.Record.ID == e.WantedID
		if e.Record == nil || stays || e.Selected && (e.Change == nil || e.Change.DeleteAfter == nil) {
			continue
		}
		if sameBlock(e.Record.Place, pool.Resource.Place) || slices.Contains(pool.Before.Texts("groups"), e.Record.ID) {
			left, moving = append(left, schemas.String(e.Record.ID)), true
			if e.Change != nil {
				e.Change.DeleteAfter = []schemas.Address{pool.Address}
			}
		}
	}
	if left != nil {
		pool.StepBefore = schemas.Attrs{"groups": slices.Concat(updatedFrom(pool).List("groups"), left)}
	}
	for _, group := range own {
		if moving {
			group.StepAfter = schemas.Attrs{"size": schemas.Int(updatedFrom(group).Int("size"))}
		}
	}
}

// updatedFrom returns the attributes that a change's step starts from. A replacement starts from nothing.
func updatedFrom(change *planner.Change) schemas.Attrs {
	if change.Action != schemas.Update {
		return nil
	}
	return change.Before
}
