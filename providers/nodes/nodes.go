// Package nodes sees machines through to being a cluster: it starts etcd, keeps its membership, waits for the API
// and for Ready nodes, and drains and replaces workers. It makes no object of its own.
package nodes

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// DefaultBootTimeout allows for a slow first boot: new grants, downloads and image pulls.
const DefaultBootTimeout = 20 * time.Minute

// Provider is the schemas.Provider for kinds.ControlPlane, NodePool, Rotation and Backups, and for the steps that take a member down
// or delete a group of workers.
type Provider struct {
	Cloud  *gce.Provider
	Access *Access
	// Current returns the recorded control plane.
	Current     func() (kinds.ControlPlane, error)
	BootTimeout time.Duration
	// AllowDataLoss lets a control plane that has lost every etcd disk start again, empty.
	AllowDataLoss bool
	// DeleteBackups lets the deletion of a kinds.Backups take its snapshots along.
	DeleteBackups bool
	// Planned are the members that the plan under way ends with, if it has them all.
	Planned []string
	// Restoring says that etcd's data is about to be replaced, so members take no turns and no snapshot.
	Restoring bool

	turns turns
}

// BeginPlan forgets the last plan, so that each phase of a rotation has a snapshot of its own.
func (p *Provider) BeginPlan() { p.Planned, p.turns = nil, turns{} }

// Observe implements schemas.Provider.
func (p *Provider) Observe(ctx context.Context, queries []schemas.Query) []schemas.Observation {
	observations, _ := each(ctx, queries, func(ctx context.Context, query schemas.Query) (schemas.Observation, error) {
		if !query.Recorded || query.Pending != nil && query.Pending.Action == schemas.Create {
			return schemas.Observation{}, nil
		}
		seen := schemas.Observation{Exists: true, Ours: true, Attrs: query.Attrs}
		switch {
		case query.Type == kinds.NodePoolKind.Type:
			seen.Err = p.observePool(ctx, query.Leaving, &seen)
		case query.Type == kinds.BackupsKind.Type:
			seen.Err = p.observeBackups(ctx, query, &seen)
		case query.Type == kinds.ControlPlaneKind.Type && !query.Leaving:
			seen.Err = p.observeControlPlane(ctx, &seen)
		}
		return seen, nil
	})
	return observations
}

// Apply implements schemas.Provider.
func (p *Provider) Apply(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	apply := p.endPhase
	switch typ := step.Address.Type; {
	case typ == kinds.InstanceKind.Type:
		return p.rollMember(ctx, step)
	case typ == kinds.ManagedGroupKind.Type:
		return p.deleteGroup(ctx, step)
	case typ == kinds.NodePoolKind.Type:
		return p.applyPool(ctx, step)
	case typ == kinds.BackupsKind.Type:
		apply = p.applyBackups
	case step.Action == schemas.Delete:
		return nil, nil
	case typ == kinds.ControlPlaneKind.Type:
		apply = p.awaitControlPlane
	}
	if err := apply(ctx, step); err != nil {
		return nil, err
	}
	return step.After, nil
}

// each maps items, a few at a time.
func each[In, Out any](ctx context.Context, items []In, do func(context.Context, In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = do(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}

// timeoutError is a wait that ran out, with what it last waited for.
type timeoutError struct {
	limit  time.Duration
	status string
}

func (e timeoutError) Error() string { return fmt.Sprintf("gave up after %s: %s", e.limit, e.status) }

// poll calls check until it has nothing left to wait for, and shows what it waits for meanwhile. It slows down as
// time passes, since reading a machine's reports counts against Google's quota for changes. Only its pauses are
// waits, so a check may change something.
func poll(ctx context.Context, monitor schemas.Monitor, limit time.Duration, check func() (status string, err error)) error {
	began, shown := time.Now(), ""
	for {
		status, err := check()
		if err != nil || status == "" {
			return err
		}
		if status != shown {
			monitor.Progress(status)
			shown = status
		}
		elapsed := time.Since(began)
		if elapsed > limit {
			return timeoutError{limit, status}
		}
		err = monitor.Wait(ctx, func(ctx context.Context) error {
			select {
			case <-ctx.Done():
			case <-time.After(min(200*time.Millisecond+elapsed/30, 5*time.Second)):
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
}

// proceed comes before each further change of a long step. It lets other steps have a turn, and fails after an interrupt.
func proceed(ctx context.Context, monitor schemas.Monitor) error {
	return monitor.Wait(ctx, context.Context.Err)
}
