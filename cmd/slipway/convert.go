package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/schemas/spec/convert"
)

func (a *app) convertCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "convert [FILE...]",
		Short: "Turn kube-up's variables into a spec",
		Long: "Turn kube-up's variables into a spec. Each FILE is an env file or a dumped kube-env; without one, " +
			"or with -, standard\n" +
			"input is read. Nothing in it is run, and no secret is copied.",
		Example: "  slipway convert prod.env > cluster.hcl",
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(files) == 0 {
				if isTerminal(os.Stdin) {
					return errors.New("there is nothing to convert: name a file, or pipe one in")
				}
				files = []string{"-"}
			}
			var inputs []convert.Input
			for _, name := range files {
				if name == "-" {
					inputs = append(inputs, convert.Input{Name: "stdin", Reader: os.Stdin})
					continue
				}
				file, err := os.Open(a.path(name))
				if err != nil {
					return err
				}
				defer func() { _ = file.Close() }()
				inputs = append(inputs, convert.Input{Name: name, Reader: file})
			}
			result, err := convert.Convert(cmd.Context(), inputs, func(s *spec.Spec) hcl.Diagnostics {
				_, diags := blueprint.Build(s, nil)
				return diags
			})
			if err != nil {
				return err
			}
			if _, err := fmt.Print(result.Spec); err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, result.Report)
			return nil
		},
	}
}
