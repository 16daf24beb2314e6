package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// preflight fails if a check finds that the plan would stop half way. It adds warnings to the plan's notes.
func (p *planning) preflight(
	ctx context.Context, plan *planner.Plan, records []schemas.Record, conn *connection,
) error {
	var facts kinds.ClusterFacts
	var asking sync.WaitGroup
	asking.Go(func() { facts = conn.Objects.Facts(ctx, checks.InquireCluster(plan)) })
	capacity := conn.Cloud.Capacity(ctx, plan.Project, checks.Inquire(plan))
	if asking.Wait(); ctx.Err() != nil {
		return ctx.Err()
	}
	notes, err := checks.Judge(slices.Concat(checks.Run(plan, records, capacity), checks.Objects(plan, p.spec, facts),
		checks.Outside(plan, facts)), p.Spec.Ignored)
	if err != nil {
		return multierror.Append(err, errors.New("no plan was made; "+ignoreAdvice))
	}
	plan.Notes, plan.Footprint = append(plan.Notes, notes...), checks.Footprint(plan, capacity)
	return nil
}

const ignoreAdvice = "--ignore-preflight-errors=NAME,... makes a check only warn"

// checkMeans fails if this identity may not make the cluster's bucket, roles or pool, or this program has no agent
// to put in the bucket. A reader needs none of that, so only apply checks it.
func (r *applying) checkMeans(ctx context.Context, plan *planner.Plan) error {
	makes := func(kind *schemas.Kind) bool {
		return slices.ContainsFunc(plan.Steps, func(step planner.Step) bool {
			return step.Action == schemas.Create && step.Change.Kind == kind
		})
	}
	var needed []string
	for kind, permission := range map[*schemas.Kind]string{
		kinds.BucketKind: "storage.buckets.create", kinds.RoleKind: "iam.roles.create",
		kinds.IdentityPoolKind: "iam.workloadIdentityPools.create",
	} {
		if makes(kind) {
			needed = append(needed, permission)
		}
	}
	if slices.Sort(needed); needed != nil {
		switch err := r.conn.Cloud.May(ctx, plan.Project, needed); {
		case err == nil:
		case r.Spec.Ignored.Has(schemas.Rights):
			r.noticef("Warning: preflight check %s warns: %s", schemas.Rights, err.Error())
		default:
			return fmt.Errorf("nothing was changed, because preflight check %s failed: %w", schemas.Rights, err)
		}
	}
	if makes(kinds.AgentKind) {
		if err := r.conn.Cloud.HasAgent(ctx); err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("nothing was changed, because %w", err))
		}
	}
	return ctx.Err()
}

// dryRun has the API server try the changes out. That needs permission to write, so only apply does it.
func (r *applying) dryRun(ctx context.Context, plan *planner.Plan) error {
	if cluster.ChangesAPIServer(plan) {
		return nil // the current server may refuse what the changed one accepts
	}
	err := apply.DryRun(ctx, plan, r.conn.Objects)
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, kinds.ErrOtherCluster):
		return multierror.Append(err, errors.New("nothing was changed; "+otherClusterAdvice))
	case r.Spec.Ignored.Has(schemas.DryRun):
		r.noticef("Warning: preflight check %s warns: %s", schemas.DryRun, err.Error())
		return nil
	}
	return multierror.Append(err, fmt.Errorf("nothing was changed, because the API server refused this in a dry run; "+
		"--ignore-preflight-errors=%s goes ahead anyway", schemas.DryRun))
}

// disabledAPIs returns an error that names the disabled Google APIs, if those are why objects could not be read.
func (p *planning) disabledAPIs(observed planner.Observed, conn *connection) error {
	var apis []kinds.DisabledAPI
	for _, seen := range observed {
		if api, disabled := conn.Cloud.DisabledAPI(seen.Err); disabled {
			apis = append(apis, api)
		}
	}
	_, err := checks.Judge(checks.Disabled(apis), p.Spec.Ignored)
	return err
}
