package apply

import (
	"context"
	"fmt"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
)

// DryRun has the server judge a plan's objects before anything is written, and returns what it would refuse.
func DryRun(ctx context.Context, plan *planner.Plan, runner schemas.DryRunner) error {
	var steps []schemas.Step
	for _, change := range plan.Changes {
		switch {
		case change.Action == schemas.NoOp, change.Action == schemas.Forget:
		case change.Kind.DryRun:
			steps = append(steps, schemas.Step{
				Address: change.Address, Action: change.Action, Before: change.Before,
				After: change.Kind.Config(change.After),
			})
		}
	}
	if len(steps) == 0 {
		return nil
	}
	var refusals *multierror.Error
	for i, err := range runner.DryRun(ctx, steps) {
		if err != nil {
			refusals = multierror.Append(refusals,
				fmt.Errorf("cannot %s %s: %w", steps[i].Action, steps[i].Address, err))
		}
	}
	return refusals.ErrorOrNil()
}
