package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/planner/saved"
	"github.com/slipway-dev/slipway/providers/nodes"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/state"
)

// applying is what apply and destroy share.
type applying struct {
	*planning
	approved, allowDataLoss bool
	parallelism             int
	// file is the saved plan, if one is given.
	file *saved.File
}

func (a *app) applying(cmd *cobra.Command) *applying {
	r := &applying{planning: a.planning(cmd)}
	cmd.Flags().BoolVar(&r.approved, "auto-approve", false, "do not ask first")
	cmd.Flags().IntVar(&r.parallelism, "parallelism", apply.DefaultParallelism, "how many changes run at once")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			if err := r.promise(cmd.Context(), args[0], cmd.Flags()); err != nil {
				return err
			}
		}
		return r.run(cmd.Context(), cmd.Name())
	}
	return r
}

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "apply [FILE]",
		Short:   "Make the cloud and the cluster match the spec, or carry out a saved plan",
		Example: "  slipway apply\n  slipway apply plan.json\n  slipway apply --auto-approve --var kubernetes_version=1.34.3",
		Args:    cobra.MaximumNArgs(1),
	}
	a.applying(cmd).bootFlags(cmd)
	return cmd
}

func (r *applying) bootFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&r.allowDataLoss, "allow-data-loss", false, "go ahead although an etcd disk, a CA or a volume is lost")
	cmd.Flags().DurationVar(&r.bootTimeout, "boot-timeout", nodes.DefaultBootTimeout, "how long machines may take to be ready")
}

func (r *applying) run(ctx context.Context, operation string) (err error) {
	if r.parallelism < 1 {
		return fmt.Errorf("--parallelism must be 1 or more, not %d", r.parallelism)
	}
	if err := r.prepare(ctx); err != nil {
		return err
	}
	if err := r.checkCluster(); err != nil {
		return err
	}
	store, err := r.open(ctx, operation)
	if err != nil {
		return err
	}
	defer func() { err = multierror.Append(err, store.Close()).ErrorOrNil() }()
	snapshot := store.Snapshot()
	if err := r.check(snapshot); err != nil {
		return err
	}
	wired, err := r.wire(snapshot, store.Get)
	if err != nil {
		return err
	}
	makePlan := r.plan
	if r.file != nil {
		makePlan = r.replan
	}
	plan, err := makePlan(ctx, snapshot, wired)
	if err != nil {
		return err
	}
	if err := r.show(plan); err != nil {
		return err
	}
	if err := r.approve(ctx, plan); err != nil {
		return err
	}
	if err := r.dryRun(ctx, plan, wired); err != nil {
		return err
	}
	// The mark must be on disk before anything bears it.
	if err := store.Claim(wired.owner, plan.Project); err != nil {
		return err
	}
	if err := r.begin(store, plan); err != nil {
		return err
	}
	if err := r.carryOut(ctx, plan, store, wired); err != nil {
		return err
	}
	if err := store.SetOpenPlan(""); err != nil {
		return err
	}
	if err := r.continueRotation(ctx, plan, store, wired); err != nil {
		return err
	}
	if err := r.conclude(ctx, plan, store, wired); err != nil {
		return err
	}
	if outputs := store.Snapshot().Outputs; len(outputs) > 0 {
		return printOutputs("\nOutputs:\n", outputs)
	}
	return nil
}

// continueRotation plans and applies the phases that are left, which the first plan announced.
func (r *applying) continueRotation(ctx context.Context, plan *planner.Plan, store *state.Store, wired *wiring) (err error) {
	r.options, r.refresh, r.approved = rules.Options{}, true, true
	for plan.Continues {
		say("\nGoing on with the next phase of the rotation.\n")
		if plan, err = r.plan(ctx, store.Snapshot(), wired); err != nil {
			return err
		}
		if err := errors.Join(r.show(plan), r.approve(ctx, plan)); err != nil {
			return err
		}
		if err := r.carryOut(ctx, plan, store, wired); err != nil {
			return err
		}
	}
	return nil
}

// admit refuses a plan that is blocked, or that loses data unasked.
func (r *applying) admit(plan *planner.Plan) error {
	if err := plan.Refusal(); err != nil {
		return err
	}
	var losses []string
	for _, change := range plan.Changes {
		if change.Loses != "" && !plan.Destroy && !r.allowDataLoss {
			losses = append(losses, fmt.Sprintf("%s: %s", change.Address, change.Loses))
		}
	}
	if len(losses) > 0 {
		return fmt.Errorf("nothing was changed, because this would be lost for good; if you mean it, add --allow-data-loss\n%s",
			strings.Join(losses, "\n"))
	}
	return nil
}

func (r *applying) approve(ctx context.Context, plan *planner.Plan) error {
	switch err := r.admit(plan); {
	case err != nil || plan.Empty() || r.approved:
		return err
	case !r.input:
		return errNoTerminal
	}
	return confirm(ctx, fmt.Sprintf("Apply this to cluster %q?", r.spec.Cluster.Name))
}

// membersOf returns the control-plane machines that a plan keeps or makes.
func membersOf(plan *planner.Plan) (members []string) {
	for _, change := range plan.Changes {
		if change.Resource != nil && rules.ControlPlaneMachine(change.Address, change.Block) {
			members = append(members, change.AfterID)
		}
	}
	// An ID starts with a zone. The first member must be the same one in every run.
	slices.SortFunc(members, func(x, y string) int { return cmp.Compare(path.Base(x), path.Base(y)) })
	return members
}

func (r *applying) carryOut(ctx context.Context, plan *planner.Plan, store *state.Store, wired *wiring) error {
	// A restore never starts etcd empty, whatever else --allow-data-loss lets it lose.
	run := &schemas.Run{AllowDataLoss: r.allowDataLoss && !r.restoring, DeleteBackups: r.options.DeleteBackups}
	return r.carryOutAs(ctx, run, plan, store, wired)
}

func (r *applying) carryOutAs(ctx context.Context, run *schemas.Run, plan *planner.Plan, store *state.Store, wired *wiring) error {
	began := time.Now()
	if slices.ContainsFunc(plan.Changes, func(c *planner.Change) bool { return c.Address == blueprint.ControlPlane }) {
		run.ControlPlane = membersOf(plan)
	}
	progress := report.NewProgress(os.Stderr, apply.Count(plan), isLive(os.Stderr) && !r.verbose, func() int { return columns(os.Stderr) }, r.style(os.Stderr))
	forget := context.AfterFunc(ctx, func() {
		progress.Announce("Stopping once the calls in flight have ended. Interrupt again to stop at once: the next apply picks up either way.")
	})
	result, err := apply.Run(r.abort, plan, apply.Options{
		Providers: wired.providers, Store: store, Parallelism: r.parallelism, Run: run, Stop: ctx, Observe: progress.Event,
	})
	forget()
	progress.Close()
	if plan.Empty() {
		return err
	}
	summary := fmt.Sprintf("%d created, %d updated, %d deleted", result.Done[schemas.Create], result.Done[schemas.Update], result.Done[schemas.Delete])
	if err != nil {
		say("\nNot finished: %s, %d failed, %d not done. Run it again to go on from here.\n", summary, result.Failed, result.Skipped)
		return err
	}
	_, err = fmt.Printf("\nDone in %s: %s.\n%s", time.Since(began).Round(100*time.Millisecond), summary, keptLines(plan))
	return err
}
