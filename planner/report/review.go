package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/schemas"
)

// Review is what a reader is shown of a plan. It holds no secret, and renders the same after it is saved and loaded.
type Review struct {
	// Plan is masked. It has no steps, and its changes have neither resources nor records.
	Plan    *planner.Plan
	Cluster string
	// Version is the version of Slipway that made the plan.
	Version string

	risks []checks.Risk
	// needs holds the blocks that each block depends on.
	needs map[string][]string
}

// NewReview masks a plan and assesses its risks.
func NewReview(plan *planner.Plan, cluster, version string) *Review {
	masked := &planner.Plan{
		Project: plan.Project, Destroy: plan.Destroy, Targeted: plan.Targeted, Notes: plan.Notes,
		Footprint: plan.Footprint,
	}
	for _, original := range plan.Changes {
		c := *original
		c.Before, c.After = maskAttrs(c.Before, c.After)
		c.Resource, c.Record = nil, nil
		masked.Changes = append(masked.Changes, &c)
	}
	for _, drift := range plan.Drift {
		drift.Recorded, drift.Live = maskAttrs(drift.Recorded, drift.Live)
		masked.Drift = append(masked.Drift, drift)
	}
	for _, output := range plan.Outputs {
		before, after := mask(output.Before, output.After)
		masked.Outputs = append(masked.Outputs,
			planner.OutputChange{Name: output.Name, Action: output.Action, Before: before, After: after})
	}
	slices.SortFunc(masked.Outputs, func(a, b planner.OutputChange) int { return cmp.Compare(a.Name, b.Name) })
	return &Review{masked, cluster, version, checks.Assess(masked), blockNeeds(plan.Changes)}
}

// blockNeeds returns the blocks that each block depends on.
func blockNeeds(changes []*planner.Change) map[string][]string {
	place := func(c *planner.Change) schemas.Place {
		if c.Resource != nil {
			return c.Resource.Place
		} else if c.Record != nil {
			return c.Record.Place
		}
		return schemas.Place{}
	}
	blocksAt, wanted := sets[schemas.Address, string]{}, sets[string, schemas.Address]{}
	for _, c := range changes {
		for _, address := range append([]schemas.Address{c.Address, schemas.Group(c.Block)}, place(c).Groups...) {
			blocksAt.add(address, c.Block)
		}
		for _, address := range place(c).DependsOn {
			wanted.add(c.Block, address)
		}
	}
	needs := map[string][]string{}
	for block, addresses := range wanted {
		blocks := map[string]bool{}
		for address := range addresses {
			maps.Copy(blocks, blocksAt[address])
		}
		delete(blocks, block)
		needs[block] = slices.Sorted(maps.Keys(blocks))
	}
	return needs
}

type sets[K, V comparable] map[K]map[V]bool

func (s sets[K, V]) add(key K, value V) {
	if s[key] == nil {
		s[key] = map[V]bool{}
	}
	s[key][value] = true
}
