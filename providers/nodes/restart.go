package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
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

func (t *turns) intact() error {
	if t.broken != "" {
		return fmt.Errorf("%s did not come back", t.broken)
	}
	return nil
}

// yielding gives the floor up between two looks at the other members, one of which may need its turn to get well.
type yielding struct {
	schemas.Monitor
	turns *turns
}

func (y yielding) Wait(ctx context.Context, wait func(context.Context) error) error {
	return y.Monitor.Wait(ctx, func(ctx context.Context) error {
		y.turns.floor.Release(1)
		err := wait(ctx)
		_ = y.turns.take(context.WithoutCancel(ctx)) // which cannot fail
		return cmp.Or(err, y.turns.intact())
	})
}

// The requests that tell how well a member is.
const (
	serves = "check"  // its etcd has a quorum, and its API server is ready
	votes  = "quorum" // its etcd has a quorum
)

// voteTimeout is how long a member that is not ready has to say whether it votes. Its agent may not have started.
const voteTimeout = time.Minute

// rollMember restarts, replaces or deletes a control-plane machine.
func (p *Provider) rollMember(ctx context.Context, step schemas.Step) (attrs schemas.Attrs, err error) {
	cp, err := p.Current()
	if err != nil || step.Run.Restoring { // there is no cluster to keep up
		return p.cloud.Apply(ctx, step)
	}
	err = p.inTurn(ctx, step, cp.Members, func() (err error) {
		attrs, err = p.cloud.Apply(ctx, step)
		return err
	})
	return attrs, err
}

// inTurn takes a member down without costing etcd its quorum. One that has no vote has nothing to lose, and may be what the
// others wait for, so it goes at once; the control plane's own step waits for it.
func (p *Provider) inTurn(ctx context.Context, step schemas.Step, recorded []string, takeDown func() error) error {
	own, err := p.machines(ctx, []string{step.ID})
	if err != nil {
		return err
	}
	if !own[0].Running {
		return takeDown()
	}
	// Only whoever has the floor asks an agent anything, since a machine holds one request at a time.
	step.Progress("waiting for its turn")
	release := func() {}
	defer func() { release() }()
	if err := step.Wait(ctx, func(ctx context.Context) error {
		err := p.turnsOf(step).take(ctx)
		if err == nil {
			release = sync.OnceFunc(func() { p.turnsOf(step).floor.Release(1) })
		}
		return err
	}); err != nil {
		return err
	}
	// Its turn may have been long in coming.
	if own, err = p.machines(ctx, []string{step.ID}); err != nil {
		return err
	}
	ready := own[0].stage() == stageReady
	if !ready && !p.mayVote(ctx, step, recorded) {
		release()
		if err := proceed(ctx, step); err != nil {
			return err
		}
		return takeDown()
	}
	health, err := p.clear(ctx, step, recorded, ready)
	if err == nil {
		err = proceed(ctx, step)
	}
	if err != nil {
		return fmt.Errorf("it is left as it was: %w", err)
	}
	if err = takeDown(); err == nil && health != "" && step.Action != schemas.Delete {
		err = p.awaitWell(ctx, step, step, health, []string{step.ID})
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		p.turnsOf(step).broken = own[0].name()
	}
	return err
}

// mayVote reports whether a member that is not ready must wait for its turn. If its agent is silent, the others tell
// whether it safely need not: members that failed early in their boots would else wait for each other.
func (p *Provider) mayVote(ctx context.Context, step schemas.Step, recorded []string) bool {
	ask := func(id string) error {
		_, err := p.askWithin(ctx, step, min(p.bootTimeout, voteTimeout), id, votes)
		return err
	}
	if err := ask(step.ID); !errors.As(err, &timeoutError{}) {
		return !errors.As(err, &refusal{})
	}
	others, err := p.machines(ctx, slices.DeleteFunc(slices.Clone(recorded), func(id string) bool { return id == step.ID }))
	if err != nil {
		return true
	}
	var voters int
	for _, m := range others {
		if !m.Running {
			continue
		}
		if err := ask(m.id); err == nil {
			voters++
		} else if !errors.As(err, &refusal{}) && !errors.As(err, &timeoutError{}) {
			return true
		}
	}
	noQuorum, quorumWithoutIt := voters == 0, 2*voters > len(others)+1
	return !noQuorum && (voters == len(others) || !quorumWithoutIt)
}

// clear returns once the member may go down, which is when the others are as well as it is. It returns how well that
// is, or "" if there is no quorum to protect, as when the certificates have expired.
func (p *Provider) clear(ctx context.Context, step schemas.Step, recorded []string, ready bool) (health string, err error) {
	if err := p.turnsOf(step).intact(); err != nil {
		return "", err
	}
	// Only a refusal counts: behind a silent agent, etcd may well be voting.
	refuses := func(request string) bool { return errors.As(p.ask(ctx, step, step.ID, request), &refusal{}) }
	switch {
	case ready && !refuses(serves):
		health = serves
	case !ready || !refuses(votes):
		health = votes
	default:
		return "", nil
	}
	if err := proceed(ctx, step); err != nil {
		return "", err
	}
	others, err := p.others(ctx, step, recorded)
	if err == nil {
		err = p.awaitWell(ctx, step, yielding{step, p.turnsOf(step)}, health, others)
	}
	if err != nil || p.turnsOf(step).snapshotTaken {
		return health, err
	}
	_, err = p.snapshot(ctx, step, append(others, step.ID)[0])
	if errors.Is(err, errNotUploaded) { // a bucket that refuses must not hold up the change that mends it
		step.Warn(err.Error())
		err = nil
	}
	p.turnsOf(step).snapshotTaken = err == nil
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
		i := slices.IndexFunc(step.Run.ControlPlane, func(id string) bool { return path.Base(id) == m.name() })
		switch {
		case m.name() == path.Base(step.ID):
		case m.stage() == stageReady || step.Run.ControlPlane == nil:
			ids = append(ids, m.id)
		case i >= 0:
			ids = append(ids, step.Run.ControlPlane[i])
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
// from the boot before. One that serves must also be behind the API's balancers.
func (p *Provider) awaitWell(ctx context.Context, step schemas.Step, pauses schemas.Monitor, health string, ids []string) error {
	watch := p.watch(step)
	return watch.explain(ctx, poll(ctx, pauses, p.bootTimeout, func() (string, error) {
		machines, err := p.machines(ctx, ids)
		if err != nil {
			return "", err
		}
		// A member votes before its boot is done, which fails for as long as its API server is unready.
		status, err := watch.check(ctx, machines)
		if health == serves && (err != nil || status != "") {
			return status, err
		}
		if i := slices.IndexFunc(machines, func(m machine) bool { return !m.Running }); i >= 0 {
			return machines[i].name() + ": " + machines[i].boot(), nil
		}
		err = step.Wait(ctx, func(ctx context.Context) error {
			_, err := each(ctx, ids, func(ctx context.Context, id string) (string, error) {
				return id, p.ask(ctx, schemas.Unwatched{}, id, health)
			})
			return err
		})
		if errors.As(err, &refusal{}) || errors.As(err, &timeoutError{}) {
			return err.Error(), nil
		}
		if err != nil || health != serves {
			return "", err
		}
		return p.enrol(ctx, machines)
	}))
}

// enrol says what keeps the members from getting the API's traffic. Their group's own step waits for all of them.
func (p *Provider) enrol(ctx context.Context, members []machine) (status string, err error) {
	for _, m := range members {
		if balancer, err := p.cloud.Enrol(ctx, m.id, kinds.MemberGroup(m.name())); balancer != "" || err != nil {
			return fmt.Sprintf("waiting for the balancer %s to find %s healthy", balancer, m.name()), err
		}
	}
	return "", nil
}

// refusal is an agent's answer that it could not carry a request out.
type refusal struct{ machine, verb, cause string }

func (r refusal) Error() string { return fmt.Sprintf("%s refused %q: %s", r.machine, r.verb, r.cause) }
