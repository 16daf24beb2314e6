package checks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// unit is what one machine, or one disk, adds to a footprint.
type unit struct {
	machineType  string
	gpus, diskGB int64
}

func unitOf(attrs schemas.Attrs) unit {
	return unit{attrs.Text("machine_type"), attrs.Int("gpus"),
		attrs.Int("size_gb") + attrs.Int("boot_disk_gb") + localSSDGB*attrs.Int("local_ssds")}
}

// units counts units.
type units map[unit]int64

func (u units) add(attrs schemas.Attrs, n int64) {
	if attrs != nil && n > 0 {
		u[unitOf(attrs)] += n
	}
}

// stock is a footprint before the sizes of its machine types are known.
type stock struct {
	before, after, least, most units
	rollouts                   []rollout
	// offers has a zone in which to look up each machine type.
	offers map[string]kinds.Offer
}

// rollout is a pool's machines as its rollout begins, as it ends, and afterwards. It is largest at one of the two ends.
type rollout struct{ first, last, after units }

// rolloutOf takes the change of a pool, and those of its groups.
func rolloutOf(pool *planner.Change, groups []*planner.Change, t templates) rollout {
	r, wanted := rollout{units{}, units{}, units{}}, t.wanted[t.of(pool)]
	var old schemas.Attrs
	var machines int64
	for _, c := range groups {
		if c.Before != nil {
			old, machines = t.live[c.Before.Text("template")], machines+c.Before.Int("size")
			r.first.add(old, c.Before.Int("size"))
		}
		r.last.add(wanted, c.After.Int("size"))
		r.after.add(wanted, c.After.Int("size"))
	}
	if named := pool.After.List(kinds.RenewAttr); len(named) > 0 && !strings.Contains(fmt.Sprint(named), "/") &&
		schemas.Equal(pool.Before["template"], pool.After["template"]) {
		machines = int64(len(named))
	}
	surge := min(pool.After.Int("max_surge"), machines)
	r.first.add(wanted, surge)
	r.last.add(old, surge)
	return r
}

// stockOf returns nil if the plan has no footprint to show.
func stockOf(plan *planner.Plan) *stock {
	if plan.Targeted || plan.Empty() {
		return nil
	}
	s := &stock{units{}, units{}, units{}, units{}, nil, map[string]kinds.Offer{}}
	templates, rescaled := templatesOf(plan), false
	for _, c := range plan.Changes {
		before, after, now, then := c.Before, c.After, int64(1), int64(1)
		switch c.Kind {
		case kinds.InstanceKind, kinds.DiskKind:
		case kinds.ManagedGroupKind:
			before, after = templates.live[c.Before.Text("template")], templates.wanted[templates.of(c)]
			now, then = c.Before.Int("size"), c.After.Int("size")
			rescaled = rescaled || c.Before.Int("min_size") != c.After.Int("min_size") ||
				c.Before.Int("max_size") != c.After.Int("max_size")
		case kinds.NodePoolKind:
			if rolls(c) {
				groups := slices.DeleteFunc(slices.Clone(plan.Changes), func(group *planner.Change) bool {
					return group.Kind != kinds.ManagedGroupKind || templates.of(group) != templates.of(c) &&
						!slices.Contains(c.Before.List("groups"), schemas.Value(schemas.String(group.BeforeID)))
				})
				s.rollouts = append(s.rollouts, rolloutOf(c, groups, templates))
			}
			continue
		default:
			continue
		}
		least, most := then, then
		if c.After["autoscaled"] == schemas.Bool(true) {
			least, most = c.After.Int("min_size"), c.After.Int("max_size")
		}
		s.before.add(before, now)
		s.after.add(after, then)
		s.least.add(after, least)
		s.most.add(after, most)
		s.lookUp(before, c.Before.Text("zone"))
		s.lookUp(after, c.After.Text("zone"))
	}
	if maps.Equal(s.before, s.after) && s.rollouts == nil && !rescaled {
		return nil
	}
	return s
}

func (s *stock) lookUp(machine schemas.Attrs, zone string) {
	if name := machine.Text("machine_type"); name != "" && s.offers[name].Zone == "" {
		s.offers[name] = kinds.Offer{Zone: zone, Name: name}
	}
}

// Footprint sums up a plan's machines, with the answer to Inquire. It is nil if there is none to show.
func Footprint(plan *planner.Plan, capacity kinds.Capacity) *planner.Footprint {
	s := stockOf(plan)
	if s == nil {
		return nil
	}
	sum := func(counted units) (size planner.Size) {
		for u, n := range counted {
			offered := capacity.Offers[s.offers[u.machineType]]
			if u.machineType != "" {
				size.Machines += n
			}
			size.VCPUs += n * offered.CPUs
			size.MemoryMB += n * offered.MemoryMB
			size.GPUs += n * max(u.gpus, offered.GPUs)
			size.DiskGB += n * u.diskGB
		}
		return size
	}
	f := &planner.Footprint{
		Before: sum(s.before), After: sum(s.after), Min: sum(s.least), Max: sum(s.most), Peak: sum(s.after),
	}
	for _, r := range s.rollouts {
		first, last, after := sum(r.first), sum(r.last), sum(r.after)
		f.Peak.Machines += max(first.Machines, last.Machines) - after.Machines
		f.Peak.VCPUs += max(first.VCPUs, last.VCPUs) - after.VCPUs
		f.Peak.MemoryMB += max(first.MemoryMB, last.MemoryMB) - after.MemoryMB
		f.Peak.GPUs += max(first.GPUs, last.GPUs) - after.GPUs
		f.Peak.DiskGB += max(first.DiskGB, last.DiskGB) - after.DiskGB
	}
	for _, name := range slices.Sorted(maps.Keys(s.offers)) {
		if !capacity.Offers[s.offers[name]].Exists {
			f.Unknown = append(f.Unknown, name)
		}
	}
	return f
}
