package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/providers/kubernetes"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func (w *workspace) preflightFlag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar((*[]string)(&w.ignored), "ignore-preflight-errors", nil, "only warn of the checks with these `NAMES`, or all")
}

// preflight fails for what would stop the plan half way, and adds the warnings to its notes.
func (p *planning) preflight(ctx context.Context, plan *planner.Plan, records []schemas.Record, wired *wiring) error {
	var facts kinds.ClusterFacts
	var asking sync.WaitGroup
	asking.Go(func() { facts = wired.objects.Facts(ctx, checks.InquireCluster(plan)) })
	capacity := wired.cloud.Capacity(ctx, plan.Project, checks.Inquire(plan))
	if asking.Wait(); ctx.Err() != nil {
		return ctx.Err()
	}
	notes, err := checks.Judge(append(checks.Run(plan, records, capacity), checks.Objects(plan, p.spec, facts)...), p.ignored)
	if err != nil {
		return multierror.Append(err, errors.New("no plan was made; "+ignoreAdvice))
	}
	plan.Notes = append(plan.Notes, notes...)
	return nil
}

const ignoreAdvice = "--ignore-preflight-errors=NAME,... makes a check only warn"

// dryRun is the one check that needs the right to write, so a plan does not make it.
func (r *applying) dryRun(ctx context.Context, plan *planner.Plan, wired *wiring) error {
	if rules.ChangesAPIServer(plan) {
		return nil
	}
	err := apply.DryRun(ctx, plan, wired.objects)
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, kubernetes.ErrOtherCluster):
		return multierror.Append(err, errors.New("nothing was changed; "+otherClusterAdvice))
	case r.ignored.Has(schemas.DryRun):
		say("Warning: preflight check %s warns: %s", schemas.DryRun, report.Clean(err.Error()))
		return nil
	}
	return multierror.Append(err, fmt.Errorf("nothing was changed, because the API server refused this in a dry run; "+
		"--ignore-preflight-errors=%s goes ahead anyway", schemas.DryRun))
}

// disabledAPIs names the cause, if that is why there is no plan. Ignoring the check leaves the error as it was.
func (p *planning) disabledAPIs(observed planner.Observed) error {
	var apis []kinds.DisabledAPI
	for _, seen := range observed {
		if api, disabled := gce.DisabledAPI(seen.Err); disabled {
			apis = append(apis, api)
		}
	}
	_, err := checks.Judge(checks.Disabled(apis), p.ignored)
	return err
}
