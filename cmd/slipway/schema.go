package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/manual"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/spec"
)

func schemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "schema [BLOCK]",
		Short:   "Describe a block or an addon",
		Example: "  slipway schema\n  slipway schema node_pool\n  slipway schema control_plane.backup\n  slipway schema addon.logging",
		Args:    cobra.MaximumNArgs(2),
		ValidArgsFunction: func(*cobra.Command, []string, string) (paths []string, _ cobra.ShellCompDirective) {
			for _, d := range everyBlock() {
				paths = append(paths, d.Path)
			}
			return paths, cobra.ShellCompDirectiveNoFileComp
		},
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		blocks, addons, width := spec.Describe(), spec.DescribeAddons(), widthOf(os.Stdout)
		switch {
		case len(args) == 0 && *asJSON:
			return printJSON(append(blocks, addons...))
		case len(args) == 0:
			_, err := fmt.Print("Blocks:\n", manual.Index(blocks, width), "\nAddons:\n", manual.Index(addons, width),
				"\n", manual.Wrap("`slipway schema NAME` describes one.", 0, width))
			return err
		}
		d, err := findBlock(strings.Join(args, "."))
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(d)
		}
		text := manual.Text(d, width)
		if d.Path == "addon" {
			text += "\nAddons:\n" + manual.Index(addons, width)
		} else if strings.HasPrefix(d.Header, "addon ") {
			text += "\n" + manual.Wrap("`slipway schema addon` has what every addon takes.", 0, width)
		}
		_, err = fmt.Print(text)
		return err
	}
	return cmd
}

// everyBlock lists the outer blocks before those inside them.
func everyBlock() []lang.Description {
	all := append(spec.Describe(), spec.DescribeAddons()...)
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Blocks...)
	}
	return all
}

// findBlock takes a path, or its last part.
func findBlock(name string) (lang.Description, error) {
	all := everyBlock()
	if i := slices.IndexFunc(all, func(d lang.Description) bool { return strings.HasSuffix("."+d.Path, "."+name) }); i >= 0 {
		return all[i], nil
	}
	var holders []string
	for _, d := range all {
		if slices.ContainsFunc(d.Settings, func(s lang.Setting) bool { return strings.HasSuffix("."+d.Path+"."+s.Name, "."+name) }) {
			holders = append(holders, d.Path)
		}
	}
	if holders != nil {
		return lang.Description{}, fmt.Errorf("%q is an attribute: ask for its block, %s", name, strings.Join(holders, " or "))
	}
	return lang.Description{}, fmt.Errorf("there is no block or addon %q: `slipway schema` lists them", name)
}
