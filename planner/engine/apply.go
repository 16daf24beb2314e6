package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/saved"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/state"
)

// ApplyOptions say what to apply, and how.
type ApplyOptions struct {
	cluster.Options
	// Saved, if set, is a saved plan. It takes the place of Options, and needs no approval.
	Saved                      *saved.File
	AutoApprove, AllowDataLoss bool
	Parallelism                int
}

// applying is a run that changes the cluster, while it holds the lock.
type applying struct {
	*planning
	locked
	// flags is what the user asked for. planning.options is for the current plan only.
	flags ApplyOptions
}

// Apply plans, asks for approval, and runs the steps. It returns the outputs. The operation is the command's
// name, which is shown to anyone who finds the state locked.
func (s *Session) Apply(
	ctx context.Context, operation string, options ApplyOptions,
) (outputs schemas.Attrs, err error) {
	r := &applying{planning: &planning{Session: s, options: options.Options}, flags: options}
	if err := r.useSavedOptions(ctx); err != nil {
		return nil, err
	}
	if options.Parallelism < 1 {
		return nil, fmt.Errorf("--parallelism must be 1 or more, not %d", options.Parallelism)
	}
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	if err := r.checkSavedCluster(); err != nil {
		return nil, err
	}
	err = s.withLock(ctx, operation, func(l locked) error {
		r.locked = l
		err := r.apply(ctx)
		outputs = l.store.Snapshot().Outputs
		return err
	})
	return outputs, err
}

func (r *applying) apply(ctx context.Context) error {
	makePlan := r.plan
	if r.flags.Saved != nil {
		makePlan = r.replan
	}
	plan, err := makePlan(ctx, r.store.Snapshot(), r.conn)
	if err != nil {
		return err
	}
	if err := r.approve(ctx, plan); err != nil {
		return err
	}
	if err := r.checkMeans(ctx, plan); err != nil {
		return err
	}
	if err := r.dryRun(ctx, plan); err != nil {
		return err
	}
	if err := r.begin(plan); err != nil {
		return err
	}
	if err := r.runSteps(ctx, plan); err != nil {
		return err
	}
	if err := r.store.SetOpenPlan(""); err != nil {
		return err
	}
	if err := r.continuePhases(ctx, plan); err != nil {
		return err
	}
	return r.finish(ctx, plan)
}

// begin prepares state for the first step.
func (r *applying) begin(plan *planner.Plan) error {
	// Save the cluster's owner ID first. After a crash, the next run needs it to recognise the objects that we made.
	if err := r.store.Claim(r.conn.access.Owner, plan.Project); err != nil {
		return err
	}
	if err := r.recordFacts(plan); err != nil {
		return err
	}
	// State names the saved plan that the changes belong to, so that a second apply of it can tell what is left.
	if file := r.flags.Saved; file != nil && !file.Plan.Empty() {
		return r.store.SetOpenPlan(file.ID)
	}
	return r.store.SetOpenPlan("")
}

// maxPhases is the most plans that one apply needs: those of a key rotation.
const maxPhases = 3

// continuePhases plans and applies the remaining phases of a change that takes several, such as a key rotation. The
// first plan announced them, so its approval covers them.
func (r *applying) continuePhases(ctx context.Context, plan *planner.Plan) (err error) {
	r.options, r.flags.AutoApprove = cluster.Options{}, true
	for done := 1; plan.Continues; done++ {
		if done == maxPhases {
			return fmt.Errorf("%d plans were applied, and the change has not come to its last phase; "+
				"`slipway plan` shows what is left", done)
		}
		r.UI.Notice("\nGoing on with the next phase.\n")
		if plan, err = r.applyPlanFrom(ctx, r.store.Snapshot()); err != nil {
			return err
		}
	}
	return nil
}

// applyPlanFrom plans from a state, gets approval, and runs the steps.
func (r *applying) applyPlanFrom(ctx context.Context, snapshot *state.Snapshot) (*planner.Plan, error) {
	plan, err := r.plan(ctx, snapshot, r.conn)
	if err == nil {
		err = r.approve(ctx, plan)
	}
	if err == nil {
		err = r.runSteps(ctx, plan)
	}
	return plan, err
}

// checkAllowed refuses a plan that is blocked, or that loses data without --allow-data-loss.
func (r *applying) checkAllowed(plan *planner.Plan) error {
	if err := plan.Refusal(); err != nil {
		return err
	}
	var losses []string
	for _, change := range plan.Changes {
		if change.Loses != "" && !plan.Destroy && !r.flags.AllowDataLoss {
			losses = append(losses, fmt.Sprintf("%s: %s", change.Address, change.Loses))
		}
	}
	if len(losses) > 0 {
		return fmt.Errorf(
			"nothing was changed, because this would be lost for good; if you mean it, add --allow-data-loss\n%s",
			strings.Join(losses, "\n"))
	}
	return nil
}

// approve shows a plan, and fails unless it may be applied.
func (r *applying) approve(ctx context.Context, plan *planner.Plan) error {
	if err := r.UI.Show(r.review(plan)); err != nil {
		return err
	}
	if err := r.checkAllowed(plan); err != nil || plan.Empty() || r.flags.AutoApprove {
		return err
	}
	return r.UI.Confirm(ctx, fmt.Sprintf("Apply this to cluster %q?", r.spec.Cluster.Name))
}

func (r *applying) runSteps(ctx context.Context, plan *planner.Plan) error {
	// A restore never starts etcd empty, whatever else --allow-data-loss lets it lose.
	run := schemas.Run{AllowDataLoss: r.flags.AllowDataLoss && !r.restoring, DeleteBackups: r.options.DeleteBackups}
	return r.runStepsAs(ctx, plan, run)
}

func (r *applying) runStepsAs(ctx context.Context, plan *planner.Plan, run schemas.Run) error {
	began := time.Now()
	if slices.ContainsFunc(plan.Changes, func(c *planner.Change) bool { return c.Address == blueprint.ControlPlane }) {
		run.ControlPlane = cluster.Machines(plan)
	}
	if err := beginRelabellings(r.store, plan); err != nil {
		return err
	}
	defer endRelabellings(r.store)
	progress := r.UI.Watch(apply.Count(plan))
	forget := context.AfterFunc(ctx, func() {
		progress.Announce("Stopping once the calls in flight have ended. " +
			"Interrupt again to stop at once: the next apply picks up either way.")
	})
	result, err := apply.Run(r.abort, plan, apply.Options{
		Providers: r.conn.byName(), Store: r.store, Parallelism: r.flags.Parallelism, Run: &run, Stop: ctx,
		Observe: progress.Event,
	})
	forget()
	progress.Close()
	r.recordFailures(plan, err)
	if plan.Empty() {
		return err
	}
	summary := fmt.Sprintf("%d created, %d updated, %d deleted",
		result.Done[schemas.Create], result.Done[schemas.Update], result.Done[schemas.Delete])
	if err != nil {
		r.noticef("\nNot finished: %s, %d failed, %d not done. Run it again to go on from here.\n",
			summary, result.Failed, result.Skipped)
		return err
	}
	var kept strings.Builder
	for _, note := range plan.Notes {
		if note.Topic == schemas.Kept {
			kept.WriteString("  " + note.Text + "\n")
		}
	}
	return r.resultf("\nDone in %s: %s.\n%s", time.Since(began).Round(100*time.Millisecond), summary, kept.String())
}
