package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
)

func (a *app) outputCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "output [NAME]",
		Short: "Print the spec's outputs",
		Long: "Print the outputs of the last apply. A sensitive one is not in state: " +
			"it is worked out again from the spec,\n" +
			"when it is asked for by name or with --json.",
		Example: "  slipway output\n  slipway output --raw endpoint",
		Args:    cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(a.specFlags(cmd))
	raw := cmd.Flags().Bool("raw", false, "print one string, number or bool bare, for a script")
	cmd.MarkFlagsMutuallyExclusive("json", "raw")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, args []string) error {
		if *raw && len(args) == 0 {
			return errors.New("--raw needs the name of an output")
		}
		outputs, err := s.Outputs(ctx, args, len(args) > 0 || *asJSON)
		switch {
		case err != nil:
			return err
		case len(args) > 0:
			return printOutput(schemas.Reveal(outputs[args[0]]), *asJSON, *raw)
		case *asJSON:
			return printOutputsJSON(outputs)
		}
		return a.Result(report.Outputs(outputs))
	})
	return cmd
}

func printOutputsJSON(outputs schemas.Attrs) error {
	type entry struct {
		Sensitive bool          `json:"sensitive"`
		Value     schemas.Value `json:"value"`
	}
	entries := map[string]entry{}
	for name, value := range outputs {
		entries[name] = entry{schemas.HasSecret(value), schemas.Reveal(value)}
	}
	return printJSON(entries)
}

func printOutput(value schemas.Value, asJSON, raw bool) (err error) {
	switch value.(type) {
	case schemas.String, schemas.Int, schemas.Float, schemas.Bool:
	default:
		if raw {
			return errors.New("--raw prints only a string, a number or a bool: use --json")
		}
	}
	switch {
	case asJSON:
		return printJSON(value)
	case raw:
		_, err = fmt.Print(value)
	default:
		_, err = fmt.Println(report.Value(value))
	}
	return err
}
