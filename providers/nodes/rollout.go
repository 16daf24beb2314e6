package nodes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// watched is how many of a pool's waiting machines have their reports read. They all boot alike.
const watched = 3

// canarySoak is how long the first new machine must stay well. Its daemons' pods come only once it is Ready.
const canarySoak = 3 * time.Second

// strayDrainTimeout is for machines whose pool has left no record.
const strayDrainTimeout = "15m"

// rollout brings a pool's machines to what is wanted. Each round works out what is left from what it sees, so a
// later run can go on from any point.
type rollout struct {
	*Provider
	step   schemas.Step
	server api
	goal   goal
	// groups are the pool's, and those that it had.
	groups       []string
	drainTimeout time.Duration
	watch        *bootWatch
	// nodes are from the latest look.
	nodes map[string]node
	// added are the successors that this run asked for, and the groups that it grew.
	added map[string]bool
	// short says that machines went whose successors could not be asked for.
	short bool
}

func (p *Provider) applyPool(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	before, err := schemas.Decode[kinds.NodePool](step.Before)
	if err != nil {
		return nil, err
	}
	pool, err := schemas.Decode[kinds.NodePool](step.After)
	if err != nil {
		return nil, err
	}
	if step.Action == schemas.Delete {
		pool = kinds.NodePool{MaxSurge: before.MaxSurge, MaxUnavailable: before.MaxUnavailable, DrainTimeout: before.DrainTimeout}
	}
	if err := p.roll(ctx, step, pool, before.Groups); err != nil {
		return nil, err
	}
	done := maps.Clone(step.After)
	delete(done, kinds.RenewAttr)
	return done, nil
}

// deleteGroup drains what no pool has: the machines of one that never was whole, and so has no record of its limits.
func (p *Provider) deleteGroup(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	workers, err := p.workers(ctx, []string{step.ID}, nil)
	if _, noCluster := p.Current(); err == nil && noCluster == nil && len(workers) > 0 {
		err = p.roll(ctx, step, kinds.NodePool{DrainTimeout: strayDrainTimeout}, []string{step.ID})
	}
	if err != nil {
		return nil, err
	}
	return p.cloud.Apply(ctx, step)
}

func (p *Provider) roll(ctx context.Context, step schemas.Step, pool kinds.NodePool, formerGroups []string) (err error) {
	r := &rollout{Provider: p, step: step, watch: p.watch(step), added: map[string]bool{}}
	r.groups = slices.Compact(slices.Sorted(slices.Values(slices.Concat(formerGroups, pool.Groups))))
	if r.drainTimeout, err = time.ParseDuration(pool.DrainTimeout); err != nil {
		return err
	}
	if r.server, err = p.currentAPI(ctx); err != nil {
		return err
	}
	if err := r.aim(ctx, pool, formerGroups); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.release(context.WithoutCancel(ctx))) }()
	for {
		a, err := r.awaitHealth(ctx)
		if err != nil {
			return r.stopped(a, err)
		}
		if len(a.leaving())+len(a.missing) == 0 {
			return nil
		}
		if err := r.round(ctx, a); err != nil {
			return err
		}
	}
}

// aim settles once which machines are condemned, so that their successors are not.
func (r *rollout) aim(ctx context.Context, pool kinds.NodePool, formerGroups []string) error {
	workers, err := r.workers(ctx, r.groups, nil)
	if err != nil {
		return err
	}
	var lost []string
	if r.step.Action == schemas.Update || r.step.Again {
		err = poll(ctx, r.step, r.bootTimeout, func() (string, error) {
			if lost, err = r.lost(ctx, r.step, r.server, idsOf(workers)); err != nil {
				return "cannot tell which machines have a Node: " + err.Error(), nil
			}
			return "", nil
		})
	}
	r.goal = newGoal(pool, formerGroups, workers, lost)
	return err
}

func (r *rollout) stopped(a agenda, err error) error {
	left := a.replaced()
	switch {
	case len(left) == 0:
		return err
	case slices.ContainsFunc(left, func(w worker) bool { return w.Template != r.goal.Template }):
		return fmt.Errorf("the rollout stopped with %s still on the old template; revert the spec to roll back: %w", machineCount(len(left)), err)
	}
	return fmt.Errorf("the rollout stopped with %s still to replace; mend the cause and apply again, or revert the spec: %w", machineCount(len(left)), err)
}

func (r *rollout) round(ctx context.Context, a agenda) error {
	if err := proceed(ctx, r.step); err != nil {
		return err
	}
	if err := r.holdScaleDown(ctx, a); err != nil {
		return err
	}
	if len(a.missing) > 0 {
		return r.grow(ctx, a.missing)
	}
	if going := slices.Concat(a.relieved, a.surplus); len(going) > 0 {
		_, err := r.remove(ctx, firstBatch(going, r.goal.batch()))
		return err
	}
	batch := r.goal.batch()
	if len(a.current) == 0 {
		batch = 1 // the canary
	}
	next := a.outdated[:min(batch, len(a.outdated))]
	r.step.Progress(fmt.Sprintf("replacing %d of the %s left", len(next), machineCount(len(a.outdated))))
	// Those beyond the surge make room first. Old machines that are down use the allowance up, and are at the front.
	down := len(slices.DeleteFunc(slices.Clone(a.outdated), func(w worker) bool { return w.problem == "" }))
	surge := min(len(next), int(r.goal.MaxSurge))
	if down > 0 {
		next = next[:min(len(next), surge+down)]
	}
	early, surged := next[:len(next)-surge], next[len(next)-surge:]
	if err := r.add(ctx, surged); err != nil {
		return err
	}
	// Each machine that went gets its successor, whatever became of the others, and after an interrupt too.
	gone, err := r.remove(ctx, early)
	unfilled := r.add(ctx, gone)
	r.short = unfilled != nil
	return errors.Join(err, unfilled)
}

// firstBatch returns so many of the workers that serve, and all that do not.
func firstBatch(workers []worker, serving int) (batch []worker) {
	for _, w := range workers {
		if w.problem == "" {
			if serving--; serving < 0 {
				continue
			}
		}
		batch = append(batch, w)
	}
	return batch
}

// add asks for the workers' successors.
func (r *rollout) add(ctx context.Context, workers []worker) error {
	names := map[string][]string{}
	for _, w := range workers {
		name := w.successor(r.goal.Template)
		if r.added[name] {
			return fmt.Errorf("%s was made to replace %s, and someone has deleted it", name, w.Name)
		}
		r.added[name], names[w.heir] = true, append(names[w.heir], name)
	}
	return inGroups(ctx, names, r.cloud.AddMembers)
}

// grow asks for machines that replace none. A resize could undo an autoscaler's, and so delete one undrained.
func (r *rollout) grow(ctx context.Context, missing map[string]int) error {
	names := map[string][]string{}
	for group, n := range missing {
		if r.added[group] {
			return fmt.Errorf("%s was grown, and someone has shrunk it again: stop whatever resizes it, and apply again", path.Base(group))
		}
		r.added[group] = true
		for range n {
			names[group] = append(names[group], path.Base(group)+"-"+strings.ToLower(rand.Text()[:7]))
		}
	}
	return inGroups(ctx, names, r.cloud.AddMembers)
}

// inGroups makes one call after the other, since a step has one turn.
func inGroups(ctx context.Context, members map[string][]string, call func(ctx context.Context, group string, members []string) error) error {
	for _, group := range slices.Sorted(maps.Keys(members)) {
		if err := call(ctx, group, members[group]); err != nil {
			return err
		}
	}
	return nil
}

// awaitHealth returns once every machine on the wanted template serves.
func (r *rollout) awaitHealth(ctx context.Context) (a agenda, err error) {
	var lastUnwell time.Time
	err = poll(ctx, r.step, r.bootTimeout, func() (string, error) {
		nodes, err := r.server.nodes(ctx)
		if err != nil {
			return "cannot list the nodes: " + err.Error(), nil
		}
		r.nodes = nodes
		groups, err := each(ctx, r.goal.Groups, r.cloud.GroupMembers)
		for _, group := range groups {
			if len(group.Members) < group.TargetSize {
				return "waiting for its groups to make machines", err
			}
		}
		workers, err := r.workers(ctx, r.groups, nodes)
		if err != nil {
			return "", err
		}
		a = r.goal.sortOut(workers)
		status, err := r.unwell(ctx, a)
		if status != "" {
			lastUnwell = time.Now()
		} else if len(a.current) == 1 && len(a.replaced()) > 0 && time.Since(lastUnwell) < canarySoak {
			status = "watching the canary " + a.current[0].Name
		}
		return status, err
	})
	return a, r.watch.explain(ctx, err)
}

// unwell says what the current machines still wait for.
func (r *rollout) unwell(ctx context.Context, a agenda) (status string, err error) {
	agents := map[string]string{}
	if len(a.replaced()) > 0 {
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
