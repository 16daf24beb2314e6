package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/state"
)

func (a *app) outputCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "output [NAME]",
		Short: "Print the spec's outputs",
		Long: "Print the outputs of the last apply. A sensitive one is not in state: it is worked out again from the spec,\n" +
			"when it is asked for by name or with --json.",
		Example: "  slipway output\n  slipway output --raw endpoint",
		Args:    cobra.MaximumNArgs(1),
	}
	w := a.workspace(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	raw := cmd.Flags().Bool("raw", false, "print one string, number or bool bare, for a script")
	cmd.MarkFlagsMutuallyExclusive("json", "raw")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		snapshot, err := w.recall(cmd.Context())
		if err != nil {
			return err
		}
		outputs := snapshot.Outputs
		switch {
		case len(args) == 1:
			value, ok := outputs[args[0]]
			if !ok {
				return fmt.Errorf("state has no output %q, only %q: a new one appears with the next apply", args[0], slices.Sorted(maps.Keys(outputs)))
			}
			outputs = schemas.Attrs{args[0]: value}
		case *raw:
			return errors.New("--raw needs the name of an output")
		case !*asJSON:
			return printOutputs("", outputs)
		}
		if outputs, err = w.withSecrets(cmd.Context(), outputs, snapshot); err != nil {
			return err
		}
		if len(args) == 0 {
			return printOutputsJSON(outputs)
		}
		return printOutput(schemas.Reveal(outputs[args[0]]), *asJSON, *raw)
	}
	return cmd
}

// withSecrets fills in the sensitive outputs.
func (w *workspace) withSecrets(ctx context.Context, outputs schemas.Attrs, snapshot *state.Snapshot) (schemas.Attrs, error) {
	if !schemas.HasSecret(outputs) {
		return outputs, nil
	}
	desired, err := w.validate(ctx)
	if err != nil {
		return nil, err
	}
	outputs, recorded := maps.Clone(outputs), schemas.StateLookup(lookup(snapshot))
	for _, output := range desired.Outputs {
		if schemas.HasSecret(outputs[output.Name]) {
			if outputs[output.Name], err = schemas.Resolve(output.Value, recorded); err != nil {
				return nil, err
			}
		}
	}
	return outputs, nil
}

func printOutputs(heading string, outputs schemas.Attrs) error {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		text.WriteString(name + " = " + report.Value(outputs[name]) + "\n")
	}
	_, err := fmt.Print(heading, text.String())
	return err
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

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
