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

const (
	// maxBootsWatched is how many of a pool's unready machines have their reports read. They all boot alike.
	maxBootsWatched = 3
	// canarySoak is how long the first new machine must stay healthy. Its DaemonSet pods start only once it is Ready.
	canarySoak = 3 * time.Second
	// fallbackDrainTimeout is for machines whose pool has no record.
	fallbackDrainTimeout = "15m"
)

// rollout brings a pool's machines to a goal. Each round works out what is left from the live machines, so a later run
// can resume from any point.
type rollout struct {
	*Provider
	step   schemas.Step
	server api
	goal   goal
	// groups are the pool's wanted groups and its former ones.
	groups       []string
	drainTimeout time.Duration
	boots        *bootWatch
	// nodes are from the latest poll.
	nodes map[string]kubeNode
	// requested holds the successors that this run asked for, and the groups that it grew.
	requested map[string]bool
	// undersized says that machines were deleted and the request for their successors failed.
	undersized bool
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
		pool = kinds.NodePool{
			MaxSurge: before.MaxSurge, MaxUnavailable: before.MaxUnavailable, DrainTimeout: before.DrainTimeout,
		}
	}
	if err := p.rollOut(ctx, step, pool, before.Groups); err != nil {
		return nil, err
	}
	done := maps.Clone(step.After)
	delete(done, kinds.RenewAttr)
	return done, nil
}

// deleteGroup deletes a managed group, after draining any machines that it still has. It has some if its pool was never
// created in full, and so has no record and no step of its own.
func (p *Provider) deleteGroup(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	workers, err := p.workers(ctx, []string{step.ID}, nil)
	if _, noCluster := p.Current(); err == nil && noCluster == nil && len(workers) > 0 {
		err = p.rollOut(ctx, step, kinds.NodePool{DrainTimeout: fallbackDrainTimeout}, []string{step.ID})
	}
	if err != nil {
		return nil, err
	}
	return p.cloud.Apply(ctx, step)
}

func (p *Provider) rollOut(
	ctx context.Context, step schemas.Step, pool kinds.NodePool, formerGroups []string,
) (err error) {
	r := &rollout{Provider: p, step: step, boots: p.watchBoots(step), requested: map[string]bool{}}
	r.groups = slices.Compact(slices.Sorted(slices.Values(slices.Concat(formerGroups, pool.Groups))))
	if r.drainTimeout, err = time.ParseDuration(pool.DrainTimeout); err != nil {
		return err
	}
	if r.server, err = p.currentAPI(ctx); err != nil {
		return err
	}
	updated, err := r.updateInPlace(ctx, pool)
	if err != nil {
		return err
	}
	// A machine that is booting may yet register with its old settings.
	booting, err := r.server.updateNodes(ctx, pool, updated)
	if err != nil {
		return err
	}
	if err := r.setGoal(ctx, pool, formerGroups); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.unmarkNodes(context.WithoutCancel(ctx), err == nil)) }()
	for {
		state, err := r.waitForCurrent(ctx)
		if err != nil {
			return r.explainStop(state, err)
		}
		if booting, err = r.server.updateNodes(ctx, pool, booting); err != nil {
			return err
		}
		if len(state.leaving())+len(state.missing) == 0 {
			return nil
		}
		if err := r.round(ctx, state); err != nil {
			return err
		}
	}
}

// setGoal decides once which machines are replaced by force, so that their successors are not replaced in turn.
func (r *rollout) setGoal(ctx context.Context, pool kinds.NodePool, formerGroups []string) (err error) {
	var nodes map[string]kubeNode
	if r.step.Again && len(pool.Renew) > 0 {
		if nodes, err = r.listNodes(ctx); err != nil {
			return err
		}
	}
	workers, err := r.workers(ctx, r.groups, nodes)
	if err != nil {
		return err
	}
	var lost []string
	if r.step.Action == schemas.Update || r.step.Again {
		err = poll(ctx, r.step, r.bootTimeout, func() (string, error) {
			if lost, err = r.findLost(ctx, r.step, r.server, idsOf(workers)); err != nil {
				return "cannot tell which machines have a Node: " + err.Error(), nil
			}
			return "", nil
		})
	}
	r.goal = newGoal(pool, formerGroups, workers, lost)
	return err
}

// explainStop adds to an error how far the rollout got, and what the user can do.
func (r *rollout) explainStop(state rolloutState, err error) error {
	old := state.old()
	if len(old) == 0 {
		return err
	}
	advice := "still to replace; mend the cause and run the same command again, or revert the spec"
	if slices.ContainsFunc(old, func(w worker) bool { return w.Template != r.goal.Template }) {
		advice = "still on the old template; revert the spec to roll back"
	}
	return fmt.Errorf("the rollout stopped with %s %s: %w", machineCount(len(old)), advice, err)
}

// round makes one batch of changes. It first adds missing machines, then removes those that need no successor, and only
// then replaces outdated ones.
func (r *rollout) round(ctx context.Context, state rolloutState) error {
	if err := checkInterrupt(ctx, r.step); err != nil {
		return err
	}
	if err := errors.Join(r.holdScaleDown(ctx, state), r.markRenewed(ctx, state)); err != nil {
		return err
	}
	if len(state.missing) > 0 {
		return r.grow(ctx, state.missing)
	}
	if removable := slices.Concat(state.replaced, state.surplus); len(removable) > 0 {
		deleted, err := r.remove(ctx, firstBatch(removable, r.goal.batchSize()))
		for _, w := range deleted { // a successor that is made again has the same name
			delete(r.goal.forced, w.Name)
			delete(r.goal.lost, w.Name)
		}
		return err
	}
	batchSize := r.goal.batchSize()
	if len(state.current) == 0 {
		batchSize = 1 // the canary
	}
	batch := state.outdated[:min(batchSize, len(state.outdated))]
	r.step.Progress(fmt.Sprintf("replacing %d of the %s left", len(batch), machineCount(len(state.outdated))))
	// Machines beyond the surge are deleted before their successors are made. If outdated machines are down, they use
	// up MaxUnavailable, so only they may be deleted first. They are at the front.
	down := len(slices.DeleteFunc(slices.Clone(state.outdated), worker.healthy))
	surge := min(len(batch), int(r.goal.MaxSurge))
	if down > 0 {
		batch = batch[:min(len(batch), surge+down)]
	}
	deleteFirst, createFirst := batch[:len(batch)-surge], batch[len(batch)-surge:]
	if err := r.addSuccessors(ctx, createFirst); err != nil {
		return err
	}
	// Each deleted machine gets its successor, even if another failed to drain or the run was interrupted.
	deleted, removeErr := r.remove(ctx, deleteFirst)
	addErr := r.addSuccessors(ctx, deleted)
	r.undersized = addErr != nil
	return errors.Join(removeErr, addErr)
}

// firstBatch returns up to maxHealthy of the healthy workers, and all of the unhealthy ones.
func firstBatch(workers []worker, maxHealthy int) (batch []worker) {
	for _, w := range workers {
		if w.healthy() {
			if maxHealthy--; maxHealthy < 0 {
				continue
			}
		}
		batch = append(batch, w)
	}
	return batch
}

func (r *rollout) addSuccessors(ctx context.Context, workers []worker) error {
	names := map[string][]string{}
	for _, w := range workers {
		name := w.successorName(r.goal.Template)
		if r.requested[name] {
			return fmt.Errorf("%s was made to replace %s, and someone has deleted it", name, w.Name)
		}
		r.requested[name], names[w.targetGroup] = true, append(names[w.targetGroup], name)
	}
	return r.createInstances(ctx, names)
}

// grow adds machines that replace none. It asks for them by name, because setting the group's size could undo an
// autoscaler's resize, and so delete a machine without a drain.
func (r *rollout) grow(ctx context.Context, missing map[string]int) error {
	names := map[string][]string{}
	for group, n := range missing {
		if r.requested[group] {
			return fmt.Errorf("%s was grown, and someone has shrunk it again: "+
				"stop whatever resizes it, and apply again", path.Base(group))
		}
		r.requested[group] = true
		for range n {
			names[group] = append(names[group], path.Base(group)+"-"+strings.ToLower(rand.Text()[:7]))
		}
	}
	return r.createInstances(ctx, names)
}

// createInstances calls one group after the other, since a step counts once against --parallelism.
func (r *rollout) createInstances(ctx context.Context, namesByGroup map[string][]string) error {
	for _, group := range slices.Sorted(maps.Keys(namesByGroup)) {
		if err := r.cloud.CreateInstances(ctx, group, namesByGroup[group]); err != nil {
			return err
		}
	}
	return nil
}

// waitForCurrent returns the pool's state once all of its current machines are healthy.
func (r *rollout) waitForCurrent(ctx context.Context) (state rolloutState, err error) {
	var lastUnhealthy time.Time
	err = poll(ctx, r.step, r.bootTimeout, func() (string, error) {
		nodes, err := r.server.nodes(ctx)
		if err != nil {
			return "cannot list the nodes: " + err.Error(), nil
		}
		r.nodes = nodes
		groups, err := parallelMap(ctx, r.goal.Groups, r.cloud.ManagedGroup)
		for _, group := range groups {
			if len(group.Instances) < group.TargetSize {
				return "waiting for its groups to make machines", err
			}
		}
		workers, err := r.workers(ctx, r.groups, nodes)
		if err != nil {
			return "", err
		}
		state = r.goal.classifyWorkers(workers)
		status, err := r.checkCurrent(ctx, state)
		if status != "" {
			lastUnhealthy = time.Now()
		} else if len(state.current) == 1 && len(state.old()) > 0 && time.Since(lastUnhealthy) < canarySoak {
			status = "watching the canary " + state.current[0].Name
		}
		return status, err
	})
	return state, r.boots.explainTimeout(ctx, err)
}

// checkCurrent returns a status while a current machine is unhealthy, and an error if one cannot be made or booted.
func (r *rollout) checkCurrent(ctx context.Context, state rolloutState) (status string, err error) {
	var unreadyPods map[string]string
	if len(state.old()) > 0 {
		if unreadyPods, err = r.server.unreadyCriticalPods(ctx); err != nil {
			return "cannot list the system's pods: " + err.Error(), nil
		}
	}
	var unhealthy []string
	var firstProblem, retrying string
	for _, w := range state.current {
		if gce.MayPass(w.Err) { // the group tries again
			retrying = fmt.Sprintf("; its group has not yet made %s: %v", w.Name, w.Err)
		} else if w.Err != nil {
			return "", fmt.Errorf("its group cannot make %s: %w", w.Name, w.Err)
		}
		if pod := unreadyPods[w.Name]; w.healthy() && pod != "" {
			w.problem = "its pod " + pod + " is not ready"
		}
		if !w.healthy() {
			unhealthy, firstProblem = append(unhealthy, w.ID), cmp.Or(firstProblem, w.Name+": "+w.problem)
		}
	}
	if len(unhealthy) == 0 {
		return "", nil
	}
	machines, err := r.machines(ctx, unhealthy[:min(len(unhealthy), maxBootsWatched)])
	if err != nil {
		return "", err
	}
	stages, err := r.boots.check(ctx, machines)
	total := len(state.current)
	return fmt.Sprintf("%d of %d Ready; %s", total-len(unhealthy), total, cmp.Or(stages, firstProblem)+retrying), err
}
