package main

import (
	"context"
	"errors"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/preflight"
	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func (w *workspace) preflightFlag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar((*[]string)(&w.ignored), "ignore-preflight-errors", nil, "only warn of the checks with these `NAMES`, or all")
}

// preflight fails for what would stop the plan half way, and adds the warnings to its notes.
func (p *planning) preflight(ctx context.Context, plan *planner.Plan, records []schemas.Record, wired *wiring) error {
	capacity := wired.cloud.Capacity(ctx, plan.Project, preflight.Inquire(plan))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	notes, err := preflight.Judge(preflight.Run(plan, records, capacity), p.ignored)
	if err != nil {
		return multierror.Append(err, errors.New("no plan was made; --ignore-preflight-errors=NAME,... makes a check only warn"))
	}
	plan.Notes = append(plan.Notes, notes...)
	return nil
}

// disabledAPIs names the cause, if that is why there is no plan. Ignoring the check leaves the error as it was.
func (p *planning) disabledAPIs(observed planner.Observed) error {
	var apis []kinds.DisabledAPI
	for _, seen := range observed {
		if api, disabled := gce.DisabledAPI(seen.Err); disabled {
			apis = append(apis, api)
		}
	}
	_, err := preflight.Judge(preflight.Disabled(apis), p.ignored)
	return err
}
