package engine

import (
	"context"
	"errors"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// tolerant options put unreadable objects in a plan's Problems, and do not fail for them.
var tolerant = cluster.Options{Options: planner.Options{Tolerant: true}}

// buildOffline turns the spec into resources with neither state nor the network.
func (s *Session) buildOffline(ctx context.Context) (*schemas.Desired, *cluster.Planner, error) {
	if err := s.loadOffline(ctx); err != nil {
		return nil, nil, err
	}
	desired, err := s.desired(ctx, &state.Snapshot{}, nil)
	if err != nil {
		return nil, nil, err
	}
	pl, err := s.newPlanner(desired, &state.Snapshot{}, tolerant)
	return desired, pl, err
}

// Validate makes every check that needs neither state nor the network, and returns the number of resources. It judges
// the Kubernetes objects as if all were new.
func (s *Session) Validate(ctx context.Context) (resources int, err error) {
	desired, pl, err := s.buildOffline(ctx)
	if err != nil {
		return 0, err
	}
	plan, err := pl.Plan(nil)
	if err != nil {
		return 0, err
	}
	notes, err := checks.Judge(checks.Objects(plan, s.spec, kinds.ClusterFacts{}), s.Spec.Ignored)
	for _, note := range notes {
		s.noticef("Warning: %s", note.Text)
	}
	if err != nil {
		return 0, multierror.Append(err, errors.New(ignoreAdvice))
	}
	return len(desired.Resources), nil
}

// Graph returns the resources, each after those that it waits for.
func (s *Session) Graph(ctx context.Context) (graph []report.GraphNode, err error) {
	_, pl, err := s.buildOffline(ctx)
	if err != nil {
		return nil, err
	}
	for _, e := range pl.Entries {
		r := e.Resource
		graph = append(graph,
			report.GraphNode{Address: r.Address, Block: r.Block, DependsOn: r.DependsOn, Groups: r.Groups})
	}
	return graph, nil
}
