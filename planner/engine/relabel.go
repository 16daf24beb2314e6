package engine

import (
	"slices"
	"time"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// beginRelabellings records the labels and taints that a plan's pools leave in place. A snapshot has the Nodes with
// them, and nothing else would tell them from what others have set.
func beginRelabellings(store *state.Store, plan *planner.Plan) error {
	const most = 200
	var begun []state.Relabelling
	for _, change := range plan.Changes {
		if change.Kind != kinds.NodePoolKind || change.Action == schemas.NoOp {
			continue
		}
		pool, _ := schemas.Decode[kinds.NodePool](change.StepAfter) // the planner encoded them, so they decode
		for _, former := range pool.InPlace {
			begun = append(begun, state.Relabelling{
				Pool: change.AfterID, From: former.ID, To: change.After.Text("template"),
				Labels: former.Labels, Taints: former.Taints,
			})
		}
	}
	if begun == nil {
		return nil
	}
	facts := store.Snapshot().Facts
	known := slices.DeleteFunc(slices.Clone(facts.Relabelled), func(old state.Relabelling) bool {
		same := func(r state.Relabelling) bool { return r.From == old.From && r.To == old.To }
		return slices.ContainsFunc(begun, same)
	})
	facts.Relabelled = append(known[max(len(known)-most, 0):], begun...)
	return store.SetFacts(facts)
}

// endRelabellings gives an end to those that have none.
func endRelabellings(store *state.Store) {
	facts, open := store.Snapshot().Facts, false
	facts.Relabelled = slices.Clone(facts.Relabelled)
	for i, r := range facts.Relabelled {
		if r.Until.IsZero() {
			facts.Relabelled[i].Until, open = time.Now().UTC(), true
		}
	}
	if open {
		_ = store.SetFacts(facts) // one that stays open only makes a restore check more
	}
}

// rewoundSettings returns, by pool, the changes in place that the last restore may have undone.
func rewoundSettings(facts state.Facts) map[string][]kinds.Relabelling {
	if len(facts.Rewound) == 0 {
		return nil
	}
	const skew = time.Minute // a snapshot's time is by the machines' clock
	since := facts.SharedUntil(facts.Rewound[len(facts.Rewound)-1].From).Add(-skew)
	byPool := map[string][]kinds.Relabelling{}
	for _, r := range facts.Relabelled {
		if r.Until.IsZero() || r.Until.After(since) {
			from := kinds.FormerTemplate{ID: r.From}
			from.Labels, from.Taints = r.Labels, r.Taints
			byPool[r.Pool] = append(byPool[r.Pool], kinds.Relabelling{From: from, To: r.To})
		}
	}
	return byPool
}
