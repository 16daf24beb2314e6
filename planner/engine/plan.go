package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
)

// PlanOptions say what sort of plan is wanted.
type PlanOptions struct {
	cluster.Options
	// Out is the file that the caller will save the plan to, if any. Plan only checks that it is safe to replace.
	Out string
}

// planning is what plan, apply, destroy and restore share.
type planning struct {
	*Session
	options cluster.Options
	// restoring says that the plans are part of a restore.
	restoring bool
	// guards holds the spec's protections and removed blocks, in a destroy. specBroken says that the spec did not
	// load, so guards has no resources.
	guards     *schemas.Desired
	specBroken bool
	// The last plan sets these, for state to keep: the objects that an earlier release let go without listing them,
	// whether that list is now complete, and whether etcd's disks are still blank.
	letGo                []schemas.Record
	complete, blankDisks bool
}

// Planned is a plan, and what a reviewer is shown of it.
type Planned struct {
	Plan   *planner.Plan
	Review *report.Review
	by     *planning
}

// Plan works out what an apply would do. It takes no lock and changes nothing.
func (s *Session) Plan(ctx context.Context, options PlanOptions) (*Planned, error) {
	s.asOf = time.Now().UTC().Truncate(time.Second)
	p := &planning{Session: s, options: options.Options}
	if err := p.prepare(ctx); err != nil {
		return nil, err
	}
	if err := s.CheckOut(options.Out); err != nil {
		return nil, err
	}
	// An apply may make objects after state was read, which then looks stale. So try again if state has moved on.
	for range 3 {
		snapshot, err := s.read(ctx)
		if err != nil {
			return nil, err
		}
		conn, err := s.connectToRead(snapshot)
		if err != nil {
			return nil, err
		}
		plan, err := p.plan(ctx, snapshot, conn)
		if err == nil {
			return &Planned{plan, s.review(plan), p}, nil
		} else if !errors.Is(err, cluster.ErrStale) {
			return nil, err
		}
		if now, errNow := s.read(ctx); errNow != nil || now.Serial == snapshot.Serial {
			return nil, err
		}
	}
	return nil, errors.New("an apply is changing the cluster: plan again when it has ended")
}

func (s *Session) review(plan *planner.Plan) *report.Review {
	return report.NewReview(plan, s.spec.Cluster.Name, s.Version)
}

// prepare reads the spec.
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

// prepareDestroy needs only the state's settings, so it works with a spec that no longer loads. It still reads the
// spec's protections and removed blocks, which apply even if state has not recorded them yet.
func (p *planning) prepareDestroy(ctx context.Context) error {
	p.Spec.HTTP, p.Spec.Ignored = nil, schemas.IgnoredChecks{schemas.AllChecks}
	loaded, diags, err := loadSpec(ctx, p.Spec)
	if err == nil {
		err = p.loadStateSettings(ctx)
	}
	if err != nil {
		return err
	}
	if loaded != nil {
		p.guards, _ = blueprint.Build(loaded, nil)
	}
	if p.specBroken = p.guards == nil; p.specBroken {
		p.guards = &schemas.Desired{Project: p.spec.Cluster.Project}
		p.guards.Guards, p.diagnostics = spec.LoadGuards(ctx, p.Spec)
	}
	p.diagnostics.Read = diags.Read
	return p.showDiagnostics()
}

// plan runs the stages of one plan: blueprint, planner, providers, planner again, and the checks.
func (p *planning) plan(ctx context.Context, snapshot *state.Snapshot, conn *connection) (*planner.Plan, error) {
	pl, err := p.plannerWithOptions(ctx, snapshot, conn)
	if err != nil {
		return nil, err
	}
	kept, err := p.addLeftovers(ctx, pl, snapshot.Records, conn)
	if err != nil {
		return nil, err
	}
	observed, listErr, err := p.observe(ctx, pl, snapshot, conn)
	if err != nil {
		return nil, err
	}
	plan, err := pl.Plan(observed)
	if err == nil && !plan.Targeted {
		err = listErr
	}
	if errors.Is(err, planner.ErrUnreadable) {
		advice := errors.New("no plan was made and state is as it was; " + p.adviceForUnreadable(observed))
		err = cmp.Or[error](p.disabledAPIs(observed, conn), multierror.Append(err, advice))
	}
	if err != nil {
		return nil, err
	}
	if p.specBroken && len(p.guards.Protect) > 0 && !plan.Targeted && !plan.Empty() && plan.Refusal() == nil {
		return nil, fmt.Errorf("%s has prevent_destroy, and only a spec that loads can say which objects that covers: "+
			"see `slipway validate`", p.guards.Protect[0])
	}
	pl.AddCascades(plan, conn.Objects.Cascades(ctx, cluster.Doomed(plan)))
	plan.Notes = append(plan.Notes, kept...)
	if by := snapshot.Facts.Version; by != p.Version && plan.Count(schemas.NoOp) > 0 && !plan.Empty() &&
		(by != "" || !snapshot.Facts.Complete && snapshot.Facts.Readers == nil) {
		plan.Notes = append(plan.Notes, planner.Note{Text: fmt.Sprintf("the last apply was by %s: "+
			"a change that you did not write may come from this version's defaults, which its changelog lists",
			cmp.Or(by, "an earlier release"))})
	}
	return plan, p.preflight(ctx, plan, snapshot.Records, conn)
}

// plannerWithOptions makes the planner for a state, with this run's options.
func (p *planning) plannerWithOptions(
	ctx context.Context, snapshot *state.Snapshot, conn *connection,
) (*cluster.Planner, error) {
	err := p.checkRenamed(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	p.blankDisks = disksAreBlank(ctx, snapshot, conn)
	desired, options := p.guards, p.options
	if options.BlankDisks = p.blankDisks; !options.Destroy {
		if err := unfinishedRestore(snapshot); err != nil && len(options.Targets) == 0 {
			return nil, err
		}
		if desired, err = p.desired(ctx, snapshot, conn); err != nil {
			return nil, err
		}
	}
	return p.newPlanner(desired, snapshot, options)
}

// addLeftovers adds what the cluster's controllers made to a plan that deletes the control plane. It returns notes on
// what is kept.
func (p *planning) addLeftovers(
	ctx context.Context, pl *cluster.Planner, records []schemas.Record, conn *connection,
) ([]planner.Note, error) {
	if !pl.DeletesControlPlane() {
		pl.SetLeftovers(nil)
		return nil, nil
	}
	named := p.spec.Cluster
	sweep := cluster.NewSweep(named.Name, named.Generated("worker"), records)
	remains, err := conn.Cloud.Remains(ctx, named.Project, sweep.Region, sweep.Network, sweep.Groups)
	if err != nil {
		return nil, fmt.Errorf("%w what the cluster's controllers made, so no plan was made: %w",
			planner.ErrUnreadable, err)
	}
	leftovers, kept := sweep.Find(remains, p.options.DeleteVolumes)
	pl.SetLeftovers(leftovers)
	return kept, nil
}

// observe reads the live objects, and refuses a state that lacks some. Only `plan --refresh=false` skips that check.
// listErr says that the check could not be made.
func (p *planning) observe(
	ctx context.Context, pl *cluster.Planner, snapshot *state.Snapshot, conn *connection,
) (_ planner.Observed, listErr, err error) {
	if p.options.NoRefresh && conn.access.ReadOnly {
		return conn.observe(ctx, pl.Queries()), nil, ctx.Err()
	}
	// The objects in a cluster that Slipway built are deleted with it, so a destroy need not list them.
	live, listErr := p.readLive(ctx, pl, snapshot, conn, p.options.Destroy && p.spec.Cluster.Kubeconfig != "")
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	live.Restoring, p.complete = p.restoring, listErr == nil && live.IncludesKubernetes
	p.letGo, err = pl.CheckState(live)
	return live.Observed, listErr, err
}

const otherClusterAdvice = "switch the current context of cluster.kubeconfig back. " +
	"If the spec is meant for this cluster now, give it a state of its own, or move the old state aside"

// adviceForUnreadable says what can still be done when something could not be read.
func (p *planning) adviceForUnreadable(observed planner.Observed) string {
	const advice = "--target BLOCK works on the part that can be read"
	for _, seen := range observed {
		if errors.Is(seen.Err, kinds.ErrOtherCluster) {
			return otherClusterAdvice
		}
		if p.spec.Cluster.Kubeconfig == "" && errors.Is(seen.Err, kinds.ErrUnreachable) {
			return advice + "\nIf api_access leaves out this machine's address, correct it and run " +
				"`slipway apply --target gce_firewall.cluster.api_access`. In the cluster's subnetwork, add --internal."
		}
	}
	return advice
}
