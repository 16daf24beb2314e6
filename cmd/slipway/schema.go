package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/schemas/spec/manual"
)

func (a *app) schemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schema [BLOCK]",
		Short: "Describe a block or an addon",
		Example: "  slipway schema\n  slipway schema node_pool\n  slipway schema control_plane.backup\n" +
			"  slipway schema addon.logging",
		Args: cobra.MaximumNArgs(2),
		ValidArgsFunction: func(*cobra.Command, []string, string) (paths []string, _ cobra.ShellCompDirective) {
			for _, d := range manual.AllBlocks() {
				paths = append(paths, d.Path)
			}
			return paths, cobra.ShellCompDirectiveNoFileComp
		},
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		d, err := manual.Find(strings.Join(args, "."))
		switch {
		case len(args) == 0 && *asJSON:
			return printJSON(manual.Blocks())
		case len(args) == 0:
			return a.Result(manual.Overview(widthOf(os.Stdout)))
		case err != nil:
			return err
		case *asJSON:
			return printJSON(d)
		}
		return a.Result(manual.Page(d, widthOf(os.Stdout)))
	}
	return cmd
}
