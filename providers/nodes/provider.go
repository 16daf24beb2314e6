// Package nodes sees machines through to being a cluster: it starts etcd, keeps its membership, waits for the API
// and for Ready nodes, and drains and replaces workers. It makes no object of its own.
package nodes

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/providers/pki"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// DefaultBootTimeout allows for a slow first boot: new grants, downloads and image pulls.
const DefaultBootTimeout = 20 * time.Minute

// Options configure a Provider.
type Options struct {
	Cloud *gce.Provider
	// Keys makes the credentials for the API.
	Keys *pki.Provider
	// Internal reaches the API through the balancer inside the VPC.
	Internal bool
	// ReadOnly says that nothing will be changed, so the reader's credential will do if the CA's key is refused.
	ReadOnly bool
	// Confine, if set, edits each new configuration for the API before it is used.
	Confine func(*rest.Config)
	// Current returns the recorded control plane, or an error if there is none yet.
	Current func() (kinds.ControlPlane, error)
	// BootTimeout is how long a machine may take to be ready.
	BootTimeout time.Duration
}

// Provider is the schemas.Provider for kinds.ControlPlane, NodePool, Rotation and Backups. It also runs the steps that
// stop a control-plane machine or delete a group of workers.
type Provider struct {
	cloud       *gce.Provider
	access      *access
	current     func() (kinds.ControlPlane, error)
	bootTimeout time.Duration

	mu    sync.Mutex
	turns map[*schemas.Run]*turns
}

// New returns a Provider. It makes no call.
func New(o Options) *Provider {
	return &Provider{
		cloud: o.Cloud, current: o.Current, bootTimeout: o.BootTimeout, turns: map[*schemas.Run]*turns{},
		access: &access{keys: o.Keys, internal: o.Internal, readOnly: o.ReadOnly, confine: o.Confine},
	}
}

// Current returns the recorded control plane, or an error if there is none yet.
func (p *Provider) Current() (kinds.ControlPlane, error) { return p.current() }

// turnsOf returns the lock of a step's plan. Each phase of a rotation is a plan, and so gets a snapshot of its own.
func (p *Provider) turnsOf(step schemas.Step) *turns {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.turns[step.Run] == nil {
		p.turns[step.Run] = &turns{}
	}
	return p.turns[step.Run]
}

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
