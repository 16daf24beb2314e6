package main

import "github.com/spf13/cobra"

func (a *app) destroyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "destroy",
		Short:   "Delete everything that the spec has made",
		Example: "  slipway destroy\n  slipway destroy --target instance.bastion",
		Args:    cobra.NoArgs,
	}
	a.applying(cmd).options.Destroy = true
	return cmd
}
