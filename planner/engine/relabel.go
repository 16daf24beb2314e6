package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// withRelabellings adds the labels and taints that a plan's pools leave in place. A snapshot has the Nodes with them,
// and nothing else would tell them from what others have set.
func withRelabellings(known []state.Relabelling, plan *planner.Plan) []state.Relabelling {
	const most = 200
	for _, change := range plan.Changes {
		if change.Kind != kinds.NodePoolKind {
			continue
		}
		pool, _ := schemas.Decode[kinds.NodePool](change.StepAfter) // the planner encoded them, so they decode
		for _, former := range pool.InPlace {
			known = slices.DeleteFunc(slices.Clone(known), func(r state.Relabelling) bool {
				return r.Pool == change.AfterID && maps.Equal(r.Labels, former.Labels) &&
					slices.Equal(r.Taints, former.Taints)
			})
			known = append(known, state.Relabelling{
				Pool: change.AfterID, Until: time.Now().UTC(), Labels: former.Labels, Taints: former.Taints,
			})
		}
	}
	return known[max(len(known)-most, 0):]
}

// rewoundSettings returns, by pool, the labels and taints that the last restore may have brought back.
func rewoundSettings(facts state.Facts) map[string][]kinds.FormerTemplate {
	if len(facts.Rewound) == 0 {
		return nil
	}
	const skew = time.Minute // a snapshot's time is by the machines' clock
	since := facts.SharedUntil(facts.Rewound[len(facts.Rewound)-1].From).Add(-skew)
	byPool := map[string][]kinds.FormerTemplate{}
	for _, r := range facts.Relabelled {
		if r.Until.After(since) {
			settings := kinds.NodeSettings{Labels: r.Labels, Taints: r.Taints}
			byPool[r.Pool] = append(byPool[r.Pool], kinds.FormerTemplate{NodeSettings: settings})
		}
	}
	return byPool
}
