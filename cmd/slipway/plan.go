package main

import (
	"context"
	"fmt"
	"os"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
)

// planFlags adds the flags that plan, apply and destroy share. The result gives their options once they are parsed.
func (a *app) planFlags(cmd *cobra.Command) func() cluster.Options {
	var o cluster.Options
	flags := a.specFlags(cmd).Flags()
	flags.StringArrayVar(&o.Targets, "target", nil, "only this block or `ADDRESS`, and what it needs")
	refresh := flags.Bool("refresh", true, "read the live objects; false trusts state")
	flags.BoolVar(&o.DeleteBackups, "delete-backups", false,
		"in a destroy, also delete the snapshots of etcd and the keys that they need")
	flags.BoolVar(&o.DeleteVolumes, "delete-volumes", false,
		"in a destroy, also delete the disks of persistent volumes")
	flags.BoolVar(&a.input, "input", true, "false never prompts")
	a.fullFlag(cmd)
	a.internalFlag(cmd)
	if o.Destroy = cmd.Name() == "destroy"; !o.Destroy {
		a.preflightFlag(cmd)
		flags.BoolVar(&o.Destroy, "destroy", false, "delete everything")
		flags.StringArrayVar(&o.Replace, "replace", nil, "replace the resource at `ADDRESS`, or the worker so named")
		flags.BoolVar(&o.UpdateImages, "update-images", false, "take the newest image of each family")
	}
	return func() cluster.Options {
		o.NoRefresh = !*refresh
		return o
	}
}

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "plan", Short: "Show what an apply would do", Args: cobra.NoArgs,
		Example: "  slipway plan\n  slipway plan --out plan.json\n  slipway plan --format json --target firewall.web",
	}
	options, recursive := a.planFlags(cmd), recursiveFlag(cmd)
	render, renderMany := a.formatFlags(cmd)
	out := cmd.Flags().String("out", "", "also save the plan to `FILE`, for show, comment and apply")
	exitCode := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if there are changes")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		if *recursive {
			changes, err := a.planAll(cmd, engine.PlanOptions{Options: options()}, *out, renderMany)
			if err == nil && *exitCode && changes {
				return errChanges
			}
			return err
		}
		planned, err := s.Plan(ctx, engine.PlanOptions{Options: options(), Out: *out})
		if err != nil {
			return err
		}
		if err = render(planned.Review); err == nil && *out != "" {
			err = a.save(ctx, planned, *out)
		}
		if err == nil && *exitCode && !planned.Plan.Empty() {
			return errChanges
		}
		return err
	})
	return cmd
}

func (a *app) save(ctx context.Context, planned *engine.Planned, path string) error {
	data, err := planned.Encode(ctx)
	if err == nil {
		err = maybe.WriteFile(a.path(path), data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot save the plan to %s: %w", path, err)
	}
	a.Notice(fmt.Sprintf("Saved to %s: `slipway apply %[1]s` does this and nothing else.", path))
	return nil
}

func (a *app) validateCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "validate", Short: "Check the spec, offline", Args: cobra.NoArgs,
		Example: "  slipway -C clusters/prod validate --var-file prod.tfvars",
	})
	a.preflightFlag(cmd)
	recursive := recursiveFlag(cmd)
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		if *recursive {
			return a.validateAll(cmd)
		}
		resources, err := s.Validate(ctx)
		if err != nil {
			return err
		}
		return a.Result(fmt.Sprintf("The spec is valid: %d resources.\n", resources))
	})
	return cmd
}

func (a *app) graphCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "graph", Short: "Print the resources and what each waits for", Args: cobra.NoArgs,
		Example: "  slipway graph | dot -Tsvg > graph.svg",
	})
	format := cmd.Flags().String("format", "dot", "dot or mermaid")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		graph, err := s.Graph(ctx)
		if err != nil {
			return err
		}
		return report.Graph(os.Stdout, graph, *format)
	})
	return cmd
}
