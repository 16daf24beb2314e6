package main

import (
	"context"
	"errors"
	"fmt"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/checks"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "validate",
		Short:   "Check the spec, offline",
		Example: "  slipway -C clusters/prod validate --var-file prod.tfvars",
		Args:    cobra.NoArgs,
	}
	w := a.workspace(cmd)
	w.preflightFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		desired, err := w.validate(cmd.Context())
		if err != nil {
			return err
		}
		if err := w.validateObjects(desired); err != nil {
			return err
		}
		_, err = fmt.Printf("The spec is valid: %d resources.\n", len(desired.Resources))
		return err
	}
	return cmd
}

// validate makes every check that needs neither state nor the network.
func (w *workspace) validate(ctx context.Context) (*schemas.Desired, error) {
	w.offline = true
	if err := w.load(ctx); err != nil {
		return nil, err
	}
	desired, err := w.desired(ctx, nil)
	if err != nil {
		return nil, err
	}
	_, err = rules.New(desired, nil, nil, rules.Options{})
	return desired, w.explain(err)
}

// validateObjects judges the Kubernetes objects as if all were new, and nothing were known of the cluster.
func (w *workspace) validateObjects(desired *schemas.Desired) error {
	maker, err := rules.New(desired, nil, nil, rules.Options{Options: planner.Options{Tolerant: true}})
	if err != nil {
		return err
	}
	plan, err := maker.Plan(nil)
	if err != nil {
		return err
	}
	notes, err := checks.Judge(checks.Objects(plan, w.spec, kinds.ClusterFacts{}), w.ignored)
	for _, note := range notes {
		say("Warning: %s", report.Clean(note.Text))
	}
	if err != nil {
		return multierror.Append(err, errors.New(ignoreAdvice))
	}
	return nil
}
