package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/planner/saved"
)

// rendering is how plan and show print a plan.
type rendering struct {
	format  string
	asJSON  bool
	maxSize int
}

func renderingFlags(cmd *cobra.Command) *rendering {
	r := &rendering{}
	cmd.Flags().StringVar(&r.format, "format", "text", "text, json or markdown")
	cmd.Flags().BoolVar(&r.asJSON, "json", false, "the same as --format json")
	maxSizeFlag(cmd, &r.maxSize)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case r.format != "text" && r.format != "json" && r.format != "markdown":
			return fmt.Errorf("--format is text, json or markdown, not %q", r.format)
		case r.asJSON && r.format != "json" && cmd.Flags().Changed("format"):
			return fmt.Errorf("--json contradicts --format %s: give one of them", r.format)
		case cmd.Flags().Changed("max-size") && r.format != "markdown":
			return fmt.Errorf("--max-size goes with --format markdown, not %s", r.format)
		}
		return checkMaxSize(r.maxSize, report.LeastSize)
	}
	return r
}

func maxSizeFlag(cmd *cobra.Command, size *int) {
	cmd.Flags().IntVar(size, "max-size", report.CommentSize, "the most `CHARACTERS` that the Markdown may have")
}

func checkMaxSize(size, least int) error {
	if size < least {
		return fmt.Errorf("--max-size must be %d or more, not %d", least, size)
	}
	return nil
}

func fullFlag(cmd *cobra.Command, full *bool) {
	cmd.Flags().BoolVar(full, "full", false, "fold nothing: print every risk, and all of what is created")
	cmd.Flags().BoolVar(full, "details", false, "the same as --full")
}

func (r *rendering) print(review *report.Review, style report.Style) error {
	switch {
	case r.asJSON || r.format == "json":
		return review.JSON(os.Stdout)
	case r.format == "markdown":
		return review.Markdown(os.Stdout, r.maxSize, style.Verbose)
	}
	return review.Text(os.Stdout, style)
}

func (a *app) planStyle(full bool) report.Style {
	style := a.style(os.Stdout)
	style.Verbose = full
	return style
}

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show FILE",
		Short:   "Print a saved plan; needs no spec, state or credentials",
		Example: "  slipway show plan.json\n  slipway show plan.json --format markdown",
		Args:    planFileArgument,
	}
	var full bool
	fullFlag(cmd, &full)
	output := renderingFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := readPlan(args[0])
		if err != nil {
			return err
		}
		return output.print(file.Review, a.planStyle(full))
	}
	return cmd
}

func planFileArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one file, which `slipway plan --out FILE` writes", cmd.Name())
	}
	return nil
}

func readPlan(path string) (*saved.File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the saved plan: %w", err)
	}
	file, err := saved.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return file, nil
}
