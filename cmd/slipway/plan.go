package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers/kubernetes"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
)

// planning is what plan, apply and destroy share.
type planning struct {
	*workspace
	// lifecycles is the spec of a destroy, as far as it loads.
	lifecycles       *schemas.Desired
	unloaded         bool
	options          rules.Options
	refresh, full    bool
	input, restoring bool
	learnt           learnt
}

func (a *app) planning(cmd *cobra.Command) *planning {
	p := &planning{workspace: a.workspace(cmd)}
	flags := cmd.Flags()
	flags.StringArrayVar(&p.options.Targets, "target", nil, "only this block or `ADDRESS`, and what it needs")
	flags.BoolVar(&p.refresh, "refresh", true, "read the live objects; false trusts state")
	flags.BoolVar(&p.options.DeleteBackups, "delete-backups", false, "in a destroy, also delete the snapshots of etcd and the keys that they need")
	fullFlag(cmd, &p.full)
	flags.BoolVar(&p.input, "input", true, "false never prompts")
	p.internalFlag(cmd)
	flags.BoolVar(&p.options.DeleteVolumes, "delete-volumes", false, "in a destroy, also delete the disks of persistent volumes")
	if cmd.Name() != "destroy" {
		p.preflightFlag(cmd)
		flags.BoolVar(&p.options.Destroy, "destroy", false, "delete everything")
		flags.StringArrayVar(&p.options.Replace, "replace", nil, "make the resource at `ADDRESS` anew")
		flags.BoolVar(&p.options.UpdateImages, "update-images", false, "take the newest image of each family")
	}
	return p
}

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan",
		Short:   "Show what an apply would do",
		Example: "  slipway plan\n  slipway plan --out plan.json\n  slipway plan --format json --target firewall.web",
		Args:    cobra.NoArgs,
	}
	p := a.planning(cmd)
	output := renderingFlags(cmd)
	out := cmd.Flags().String("out", "", "also save the plan to `FILE`, for show, comment and apply")
	exitCode := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if there are changes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p.asOf = time.Now().UTC().Truncate(time.Second)
		if err := p.prepare(cmd.Context()); err != nil {
			return err
		}
		if err := p.checkOut(*out); err != nil {
			return err
		}
		plan, err := p.planUnlocked(cmd.Context())
		if err != nil {
			return err
		}
		review := p.review(plan)
		if err = output.print(review, p.planStyle(p.full)); err == nil && *out != "" {
			err = p.save(cmd.Context(), *out, plan, review)
		}
		if err == nil && *exitCode && !plan.Empty() {
			return errChanges
		}
		return err
	}
	return cmd
}

// planUnlocked plans again if an apply has meanwhile made objects that the state, as it was read, lacks.
func (p *planning) planUnlocked(ctx context.Context) (*planner.Plan, error) {
	for range 3 {
		snapshot, err := p.read(ctx)
		if err != nil {
			return nil, err
		}
		p.readOnly = true
		wired, err := p.wire(snapshot, lookup(snapshot))
		if err != nil {
			return nil, err
		}
		plan, err := p.plan(ctx, snapshot, wired)
		if !errors.Is(err, rules.ErrStale) {
			return plan, err
		}
		if now, errNow := p.read(ctx); errNow != nil || now.Serial == snapshot.Serial {
			return nil, err
		}
	}
	return nil, errors.New("an apply is changing the cluster: plan again when it has ended")
}

// prepare reads the spec. Destroying goes by state, so it works with a spec that no longer loads.
func (p *planning) prepare(ctx context.Context) error {
	switch {
	case p.options.Destroy:
		return p.prepareDestroy(ctx)
	case p.options.DeleteVolumes:
		return errors.New("--delete-volumes is for a destroy: add --destroy, or leave it out")
	case p.options.DeleteBackups:
		return errors.New("--delete-backups is for a destroy: add --destroy, or leave it out")
	}
	return p.load(ctx)
}

// prepareDestroy finds what the spec says against deletion, which counts before any apply has recorded it.
func (p *planning) prepareDestroy(ctx context.Context) error {
	p.offline, p.ignored = true, schemas.IgnoredChecks{schemas.AllChecks}
	whole, diags, err := loadSpec(ctx, p.specOptions())
	if err == nil {
		err = p.locate(ctx)
	}
	if err != nil {
		return err
	}
	if whole != nil {
		p.lifecycles, _ = blueprint.Build(whole, nil)
	}
	if p.unloaded = p.lifecycles == nil; p.unloaded {
		p.lifecycles = &schemas.Desired{Project: p.spec.Cluster.Project}
		p.lifecycles.Guards, p.diagnostics = spec.LoadGuards(ctx, p.specOptions())
	}
	p.diagnostics.Read = diags.Read
	return p.flush()
}

func (p *planning) plan(ctx context.Context, snapshot *state.Snapshot, wired *wiring) (plan *planner.Plan, err error) {
	if err := p.checkRenamed(ctx, snapshot); err != nil {
		return nil, err
	}
	p.options.NoRefresh, p.options.LetGo, p.options.BlankDisks = !p.refresh, snapshot.LetGo, disksAreBlank(ctx, snapshot, wired)
	desired := p.lifecycles
	if !p.options.Destroy {
		if err := unfinishedRestore(snapshot); err != nil && len(p.options.Targets) == 0 {
			return nil, err
		}
		if desired, err = p.desired(ctx, snapshot.Records); err != nil {
			return nil, err
		}
	}
	maker, err := rules.New(desired, snapshot.Records, snapshot.Outputs, p.options)
	if err != nil {
		return nil, p.explain(err)
	}
	kept, err := p.sweep(ctx, maker, snapshot.Records, wired)
	if err != nil {
		return nil, err
	}
	observed, unlisted, err := p.observe(ctx, maker, snapshot, wired)
	if err != nil {
		return nil, err
	}
	if plan, err = maker.Plan(observed); err == nil && len(p.options.Targets) == 0 {
		err = unlisted
	}
	if errors.Is(err, planner.ErrUnreadable) {
		err = cmp.Or[error](p.disabledAPIs(observed),
			multierror.Append(err, errors.New("no plan was made and state is as it was; "+p.wayOut(observed))))
	}
	if err != nil {
		return nil, err
	}
	if p.unloaded && len(desired.Protect) > 0 && len(p.options.Targets) == 0 && !plan.Empty() && plan.Refusal() == nil {
		return nil, fmt.Errorf("%s has prevent_destroy, and only a spec that loads can say which objects that covers: see `slipway validate`", desired.Protect[0])
	}
	maker.AddCascades(plan, wired.objects.Cascades(ctx, rules.Doomed(plan)))
	plan.Notes = append(plan.Notes, kept...)
	return plan, p.preflight(ctx, plan, snapshot.Records, wired)
}

// observe reads the live objects, and holds state against them. Only a plan that changes nothing may leave that out.
func (p *planning) observe(ctx context.Context, maker *rules.Planner, snapshot *state.Snapshot, wired *wiring) (_ planner.Observed, unlisted, err error) {
	if !p.refresh && p.readOnly {
		return apply.Observe(ctx, kinds.Lookup, wired.providers, maker.Queries()), nil, ctx.Err()
	}
	// A cluster that Slipway built takes its objects along.
	testimony, unlisted := p.testify(ctx, maker, snapshot, wired, p.options.Destroy && p.spec.Cluster.Kubeconfig != "")
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	testimony.Restoring = p.restoring
	p.learnt.complete = unlisted == nil && testimony.Whole
	p.learnt.letGo, err = maker.CheckState(testimony)
	return testimony.Observed, unlisted, err
}

const otherClusterAdvice = "switch the current context of cluster.kubeconfig back. " +
	"If the spec is meant for this cluster now, give it a state of its own, or move the old state aside"

// wayOut says what can still be done when something could not be read.
func (p *planning) wayOut(observed planner.Observed) string {
	const advice = "--target BLOCK works on the part that can be read"
	for _, seen := range observed {
		if errors.Is(seen.Err, kubernetes.ErrOtherCluster) {
			return otherClusterAdvice
		}
		if p.spec.Cluster.Kubeconfig == "" && errors.Is(seen.Err, kubernetes.ErrUnreachable) {
			return advice + "\nIf api_access leaves out this machine's address, correct it and run " +
				"`slipway apply --target gce_firewall.cluster.api_access`. In the cluster's subnetwork, add --internal."
		}
	}
	return advice
}

func (p *planning) review(plan *planner.Plan) *report.Review {
	return report.NewReview(plan, p.spec.Cluster.Name, version)
}

func (p *planning) show(plan *planner.Plan) error {
	return p.review(plan).Text(os.Stdout, p.planStyle(p.full))
}
