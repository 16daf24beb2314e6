package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/slipway-dev/slipway/schemas"
)

// turns lets one member at a time go down.
type turns struct {
	once  sync.Once
	floor *semaphore.Weighted
	// These are for whoever has the floor.
	snapshotTaken bool
	broken        string // a member that did not come back
}

func (t *turns) take(ctx context.Context) error {
	t.once.Do(func() { t.floor = semaphore.NewWeighted(1) })
	return t.floor.Acquire(ctx, 1)
}

// rollMember restarts or replaces a control-plane machine without costing etcd its quorum. One that is down already
// has nothing to lose, and may be what the others wait for, so it goes at once; the control plane's own step waits for it.
func (p *Provider) rollMember(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	cp, err := p.Current()
	if err != nil {
		return p.Cloud.Apply(ctx, step) // it never was a cluster
	}
	own, err := p.machines(ctx, []string{step.ID})
	if err != nil {
		return nil, err
	}
	if own[0].stage() != stageReady {
		return p.Cloud.Apply(ctx, step)
	}

	step.Progress("waiting for its turn")
	if err := step.Wait(ctx, p.turns.take); err != nil {
		return nil, err
	}
	defer p.turns.floor.Release(1)
	var serving bool
	err = step.Wait(ctx, func(ctx context.Context) (err error) {
		serving, err = p.clear(ctx, step, cp.Members)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("it is left as it was: %w", err)
	}
	attrs, err := p.Cloud.Apply(ctx, step)
	if err == nil && serving {
		err = step.Wait(ctx, func(ctx context.Context) error { return p.awaitWell(ctx, step, []string{step.ID}) })
	}
	if err != nil {
		p.turns.broken = own[0].name()
	}
	return attrs, err
}

// clear returns once the member may go down, and reports whether it serves. If it does not, as when its
// certificates have expired, there is no quorum to protect.
func (p *Provider) clear(ctx context.Context, step schemas.Step, members []string) (serving bool, err error) {
	if p.turns.broken != "" {
		return false, fmt.Errorf("%s did not come back", p.turns.broken)
	}
	// Only a refusal counts: behind a silent agent, etcd may well be voting.
	if err := p.ask(ctx, step, step.ID, "check"); errors.As(err, &refusal{}) {
		return false, nil
	}
	others := slices.DeleteFunc(slices.Clone(members), func(id string) bool { return id == step.ID })
	if err := p.awaitWell(ctx, step, others); err != nil {
		return true, err
	}
	if !p.turns.snapshotTaken {
		// A bucket that refuses must not hold up the change that mends it.
		if _, err := p.snapshot(ctx, step, append(others, step.ID)[0]); err != nil && !errors.Is(err, errNotUploaded) {
			return true, err
		}
		p.turns.snapshotTaken = true
	}
	return true, nil
}

// awaitWell waits until each machine says, when asked, that its etcd has a quorum and its API server is ready. A
// report would not do, since it may be from the boot before.
func (p *Provider) awaitWell(ctx context.Context, step schemas.Step, ids []string) error {
	watch := p.watch(step)
	return watch.explain(ctx, poll(ctx, step, p.BootTimeout, func() (string, error) {
		machines, err := p.machines(ctx, ids)
		if err != nil {
			return "", err
		}
		if status, err := watch.check(ctx, machines); status != "" || err != nil {
			return status, err
		}
		_, err = each(ctx, ids, func(ctx context.Context, id string) (string, error) {
			return id, p.ask(ctx, schemas.Unwatched{}, id, "check")
		})
		if errors.As(err, &refusal{}) || errors.As(err, &timeoutError{}) {
			return err.Error(), nil
		}
		return "", err
	}))
}

// refusal is an agent's answer that it could not carry a request out.
type refusal struct{ machine, verb, cause string }

func (r refusal) Error() string { return fmt.Sprintf("%s refused %q: %s", r.machine, r.verb, r.cause) }
