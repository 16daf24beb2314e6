package nodes

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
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

// The requests that tell how well a member is.
const (
	serves = "check"  // its etcd has a quorum, and its API server is ready
	votes  = "quorum" // its etcd has a quorum
)

// rollMember restarts, replaces or deletes a control-plane machine without costing etcd its quorum. One that is down already
// has nothing to lose, and may be what the others wait for, so it goes at once; the control plane's own step waits for it.
func (p *Provider) rollMember(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	cp, err := p.Current()
	if err != nil || p.Restoring { // there is no cluster to keep up
		return p.Cloud.Apply(ctx, step)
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
	var health string
	err = step.Wait(ctx, func(ctx context.Context) (err error) {
		health, err = p.clear(ctx, step, cp.Members)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("it is left as it was: %w", err)
	}
	attrs, err := p.Cloud.Apply(ctx, step)
	if err == nil && health != "" && step.Action != schemas.Delete {
		err = step.Wait(ctx, func(ctx context.Context) error { return p.awaitWell(ctx, step, health, []string{step.ID}) })
	}
	if err != nil {
		p.turns.broken = own[0].name()
	}
	return attrs, err
}

// clear returns once the member may go down, which is when the others are as well as it is. It returns how well that
// is, or "" if there is no quorum to protect, as when the certificates have expired.
func (p *Provider) clear(ctx context.Context, step schemas.Step, recorded []string) (health string, err error) {
	if p.turns.broken != "" {
		return "", fmt.Errorf("%s did not come back", p.turns.broken)
	}
	// Only a refusal counts: behind a silent agent, etcd may well be voting.
	refuses := func(request string) bool { return errors.As(p.ask(ctx, step, step.ID, request), &refusal{}) }
	switch {
	case !refuses(serves):
		health = serves
	case !refuses(votes):
		health = votes
	default:
		return "", nil
	}
	others, err := p.others(ctx, step, recorded)
	if err == nil {
		err = p.awaitWell(ctx, step, health, others)
	}
	if err != nil || p.turns.snapshotTaken {
		return health, err
	}
	_, err = p.snapshot(ctx, step, append(others, step.ID)[0])
	if errors.Is(err, errNotUploaded) { // a bucket that refuses must not hold up the change that mends it
		step.Warn(err.Error())
		err = nil
	}
	p.turns.snapshotTaken = err == nil
	return health, err
}

// others returns the members to wait for. One that moves to another zone is waited for there. One that is down, and
// that the plan removes, would never come back, so it leaves etcd now.
func (p *Provider) others(ctx context.Context, step schemas.Step, recorded []string) (ids []string, err error) {
	machines, err := p.machines(ctx, recorded)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, m := range machines {
		i := slices.IndexFunc(p.Planned, func(id string) bool { return path.Base(id) == m.name() })
		switch {
		case m.name() == path.Base(step.ID):
		case m.stage() == stageReady || p.Planned == nil:
			ids = append(ids, m.id)
		case i >= 0:
			ids = append(ids, p.Planned[i])
		default:
			continue
		}
		names = append(names, m.name())
	}
	if len(names) < len(recorded) {
		err = p.ask(ctx, step, step.ID, "keep-members "+strings.Join(names, " "))
	}
	return ids, err
}

// awaitWell waits until each machine says, when asked, that it is that well. A report would not do, since it may be
// from the boot before.
func (p *Provider) awaitWell(ctx context.Context, step schemas.Step, health string, ids []string) error {
	watch := p.watch(step)
	return watch.explain(ctx, poll(ctx, step, p.BootTimeout, func() (string, error) {
		machines, err := p.machines(ctx, ids)
		if err != nil {
			return "", err
		}
		status, err := watch.check(ctx, machines)
		// A member votes before its boot is done, which it never is while its API server is unready.
		running := !slices.ContainsFunc(machines, func(m machine) bool { return !m.Running })
		if err != nil || status != "" && (health == serves || !running) {
			return status, err
		}
		_, err = each(ctx, ids, func(ctx context.Context, id string) (string, error) {
			return id, p.ask(ctx, schemas.Unwatched{}, id, health)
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
