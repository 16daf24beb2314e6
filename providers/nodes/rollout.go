package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// watched is how many of a pool's waiting machines have their reports read. They all boot alike.
const watched = 3

// canarySoak is how long the first new machine must stay well. Its daemons' pods come only once it is Ready.
const canarySoak = 3 * time.Second

// rollout brings a pool's machines to what is wanted. Each round works out what is left from what it sees, so a
// later run can go on from any point.
type rollout struct {
	*Provider
	step   schemas.Step
	server api
	// pool has no groups when it is being deleted. groups also has those that it had.
	pool   kinds.NodePool
	groups []string
	watch  *bootWatch
	// nodes are from the latest look.
	nodes map[string]node
	// added are the machines that this run asked for.
	added map[string]bool
}

func (p *Provider) roll(ctx context.Context, step schemas.Step) (err error) {
	r := &rollout{Provider: p, step: step, watch: p.watch(step), added: map[string]bool{}}
	before, err := schemas.Decode[kinds.NodePool](step.Before)
	if err != nil {
		return err
	}
	if r.pool, err = schemas.Decode[kinds.NodePool](step.After); err != nil {
		return err
	}
	r.pool.DrainTimeout = cmp.Or(r.pool.DrainTimeout, before.DrainTimeout)
	r.groups = slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.Groups, r.pool.Groups))))
	if r.server, err = p.currentAPI(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.release(context.WithoutCancel(ctx))) }()
	for {
		a, err := r.awaitHealth(ctx)
		if err != nil && len(a.relieved)+len(a.outdated) > 0 {
			return fmt.Errorf("the rollout stopped with %s still on the old template; revert the spec to roll back: %w",
				machineCount(len(a.relieved)+len(a.outdated)), err)
		}
		if err != nil || len(a.leaving()) == 0 {
			return err
		}
		if err := r.round(ctx, a); err != nil {
			return err
		}
	}
}

func (r *rollout) round(ctx context.Context, a agenda) error {
	if err := r.holdScaleDown(ctx, a); err != nil {
		return err
	}
	if going := slices.Concat(a.surplus, a.relieved); len(going) > 0 {
		return r.remove(ctx, going)
	}
	batch := int(r.pool.MaxSurge + r.pool.MaxUnavailable)
	if len(a.current) == 0 {
		batch = 1 // the canary
	}
	next := a.outdated[:min(batch, len(a.outdated))]
	r.step.Progress(fmt.Sprintf("replacing %d of the %s left", len(next), machineCount(len(a.outdated))))
	// Those beyond the surge make room first. Old machines that are down use the allowance up, and are at the front.
	down := len(slices.DeleteFunc(slices.Clone(a.outdated), func(w worker) bool { return w.problem == "" }))
	surge := min(len(next), int(r.pool.MaxSurge))
	if down > 0 {
		next = next[:min(len(next), surge+down)]
	}
	early, surged := next[:len(next)-surge], next[len(next)-surge:]
	if err := r.add(ctx, surged); err != nil {
		return err
	}
	if err := r.remove(ctx, early); err != nil {
		return err
	}
	return r.add(ctx, early)
}

// add asks for the workers' successors.
func (r *rollout) add(ctx context.Context, workers []worker) error {
	for _, w := range workers {
		name := w.successor(r.pool.Template)
		if r.added[name] {
			return fmt.Errorf("%s was made to replace %s, and someone has deleted it", name, w.Name)
		}
		r.added[name] = true
		if err := r.Cloud.AddMember(ctx, w.group, name); err != nil {
			return err
		}
	}
	return nil
}

// awaitHealth returns once every machine on the wanted template serves.
func (r *rollout) awaitHealth(ctx context.Context) (a agenda, err error) {
	var lastUnwell time.Time
	err = poll(ctx, r.step, r.BootTimeout, func() (string, error) {
		nodes, err := r.server.nodes(ctx)
		if err != nil {
			return "cannot list the nodes: " + err.Error(), nil
		}
		r.nodes = nodes
		groups, err := each(ctx, r.pool.Groups, r.Cloud.GroupMembers)
		for _, group := range groups {
			if len(group.Members) < group.TargetSize {
				return "waiting for its groups to make machines", err
			}
		}
		workers, err := r.workers(ctx, r.groups, nodes)
		if err != nil {
			return "", err
		}
		a = sortOut(workers, r.pool)
		status, err := r.unwell(ctx, a)
		if status != "" {
			lastUnwell = time.Now()
		} else if len(a.current) == 1 && len(a.relieved)+len(a.outdated) > 0 && time.Since(lastUnwell) < canarySoak {
			status = "watching the canary " + a.current[0].Name
		}
		return status, err
	})
	return a, r.watch.explain(ctx, err)
}

// unwell says what the current machines still wait for.
func (r *rollout) unwell(ctx context.Context, a agenda) (status string, err error) {
	agents := map[string]string{}
	if len(a.relieved)+len(a.outdated) > 0 {
		if agents, err = r.server.unreadyAgents(ctx); err != nil {
			return "cannot list the system's pods: " + err.Error(), nil
		}
	}
	var waiting []string
	var why, retried string
	for _, w := range a.current {
		if gce.IsTransient(w.Err) { // the group tries again
			retried = fmt.Sprintf("; its group has not yet made %s: %v", w.Name, w.Err)
		} else if w.Err != nil {
			return "", fmt.Errorf("its group cannot make %s: %w", w.Name, w.Err)
		}
		if pod := agents[w.Name]; w.problem == "" && pod != "" {
			w.problem = "its pod " + pod + " is not ready"
		}
		if w.problem != "" {
			waiting, why = append(waiting, w.ID), cmp.Or(why, w.Name+": "+w.problem)
		}
	}
	if len(waiting) == 0 {
		return "", nil
	}
	machines, err := r.machines(ctx, waiting[:min(len(waiting), watched)])
	if err != nil {
		return "", err
	}
	stages, err := r.watch.check(ctx, machines)
	return fmt.Sprintf("%d of %d Ready; %s", len(a.current)-len(waiting), len(a.current), cmp.Or(stages, why)+retried), err
}
