package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/planner/saved"
	"github.com/slipway-dev/slipway/providers/nodes"
)

func (a *app) applyCommand() *cobra.Command {
	return a.applying(&cobra.Command{
		Use: "apply [FILE]", Short: "Make the cloud and the cluster match the spec, or carry out a saved plan",
		Example: "  slipway apply\n  slipway apply plan.json\n" +
			"  slipway apply --auto-approve --var kubernetes_version=1.37.2",
		Args: cobra.MaximumNArgs(1),
	})
}

func (a *app) destroyCommand() *cobra.Command {
	return a.applying(&cobra.Command{
		Use: "destroy", Short: "Delete everything that the spec has made", Args: cobra.NoArgs,
		Example: "  slipway destroy\n  slipway destroy --target instance.bastion",
	})
}

func (a *app) renewCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "renew MACHINE|node_pool.NAME...", Short: "Replace machines, or a whole pool, with no edit to the spec",
		Long: "Replace machines, or a whole pool, with no edit to the spec. Workers are drained, as in any rollout.\n" +
			"It is `apply` with `--replace` and `--target`, so it shows a plan and asks first.",
		Example: "  slipway renew demo-workers-x7k2\n  slipway renew node_pool.workers", Args: cobra.MinimumNArgs(1),
	})
	a.internalFlag(cmd)
	a.preflightFlag(cmd)
	o := a.approvalFlags(cmd)
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, args []string) (err error) {
		if o.Options, err = s.Renewal(ctx, args); err == nil {
			_, err = s.Apply(ctx, cmd.Name(), *o)
		}
		return err
	})
	return cmd
}

// applying completes apply or destroy.
func (a *app) applying(cmd *cobra.Command) *cobra.Command {
	planOptions, o := a.planFlags(cmd), a.approvalFlags(cmd)
	cmd.Flags().IntVar(&o.Parallelism, "parallelism", apply.DefaultParallelism, "how many changes run at once")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, args []string) (err error) {
		if o.Options = planOptions(); len(args) > 0 {
			if o.Saved, err = a.readPlan(args[0]); err != nil {
				return err
			}
			if err := checkSavedFlags(cmd.Flags(), o.Options, o.Saved); err != nil {
				return err
			}
		}
		outputs, err := s.Apply(ctx, cmd.Name(), *o)
		if err != nil || len(outputs) == 0 {
			return err
		}
		return a.Result("\nOutputs:\n" + report.Outputs(outputs))
	})
	return cmd
}

// approvalFlags adds the flags that apply, destroy and restore share.
func (a *app) approvalFlags(cmd *cobra.Command) *engine.ApplyOptions {
	o, flags := &engine.ApplyOptions{Parallelism: apply.DefaultParallelism}, cmd.Flags()
	flags.BoolVar(&o.AutoApprove, "auto-approve", false, "do not ask first")
	if cmd.Name() != "destroy" {
		flags.BoolVar(&o.AllowDataLoss, "allow-data-loss", false,
			"go ahead although an etcd disk, a CA or a volume is lost")
		flags.DurationVar(&a.world.BootTimeout, "boot-timeout", nodes.DefaultBootTimeout,
			"how long machines may take to be ready")
	}
	return o
}

// checkSavedFlags refuses a flag that contradicts the saved plan.
func checkSavedFlags(flags *pflag.FlagSet, given cluster.Options, file *saved.File) error {
	same := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	planned, _ := file.Options(nil, false)
	agrees := map[string]bool{
		"delete-backups": given.DeleteBackups == planned.DeleteBackups, "destroy": given.Destroy == planned.Destroy,
		"delete-volumes": given.DeleteVolumes == planned.DeleteVolumes, "refresh": !given.NoRefresh,
		"replace": same(given.Replace, planned.Replace), "target": same(given.Targets, planned.Targets),
		"update-images": given.UpdateImages == planned.UpdateImages,
	}
	for _, name := range slices.Sorted(maps.Keys(agrees)) {
		if flags.Changed(name) && !agrees[name] {
			return fmt.Errorf(
				"--%s contradicts the saved plan, which is applied as it is: leave the flag out, or plan again", name)
		}
	}
	return nil
}
