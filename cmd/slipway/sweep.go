package main

import (
	"context"
	"fmt"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
)

// sweep adds what the cluster's controllers made to a plan that removes the control plane, and says what is kept.
func (p *planning) sweep(ctx context.Context, maker *rules.Planner, records []schemas.Record, wired *wiring) ([]planner.Note, error) {
	if !maker.DeletesControlPlane() {
		maker.SetLeftovers(nil)
		return nil, nil
	}
	named := p.spec.Cluster
	cluster := rules.NewSweep(named.Name, named.Generated("worker"), records)
	remains, err := wired.cloud.Remains(ctx, named.Project, cluster.Region, cluster.Network, cluster.Groups)
	if err != nil {
		return nil, fmt.Errorf("%w what the cluster's controllers made, so no plan was made: %w", planner.ErrUnreadable, err)
	}
	leftovers, kept := cluster.Find(remains, p.options.DeleteVolumes)
	maker.SetLeftovers(leftovers)
	return kept, nil
}

func keptLines(plan *planner.Plan) (lines string) {
	for _, note := range plan.Notes {
		if note.Topic == schemas.Kept {
			lines += "  " + report.Clean(note.Text) + "\n"
		}
	}
	return lines
}
