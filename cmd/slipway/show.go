package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
)

// formatFlags adds the flags of plan and show that choose a format. The results print a plan in it, and several.
func (a *app) formatFlags(cmd *cobra.Command) (one func(*report.Review) error, many func([]report.Outcome) error) {
	format := cmd.Flags().String("format", "text", "text, json or markdown")
	asJSON := cmd.Flags().Bool("json", false, "the same as --format json")
	maxSize := maxSizeFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case *format != "text" && *format != "json" && *format != "markdown":
			return fmt.Errorf("--format is text, json or markdown, not %q", *format)
		case *asJSON && *format != "json" && cmd.Flags().Changed("format"):
			return fmt.Errorf("--json contradicts --format %s: give one of them", *format)
		case cmd.Flags().Changed("max-size") && *format != "markdown":
			return fmt.Errorf("--max-size goes with --format markdown, not %s", *format)
		}
		return checkMaxSize(*maxSize, report.LeastSize)
	}
	many = func(outcomes []report.Outcome) error {
		switch {
		case *asJSON || *format == "json":
			return report.PlansJSON(os.Stdout, outcomes)
		case *format == "markdown":
			return report.ManyMarkdown(os.Stdout, outcomes, *maxSize, a.full)
		}
		return report.ManyText(os.Stdout, outcomes, a.planStyle())
	}
	return func(review *report.Review) error {
		switch {
		case *asJSON || *format == "json":
			return review.JSON(os.Stdout)
		case *format == "markdown":
			return review.Markdown(os.Stdout, *maxSize, a.full)
		}
		return a.Show(review)
	}, many
}

func maxSizeFlag(cmd *cobra.Command) *int {
	return cmd.Flags().Int("max-size", report.CommentSize, "the most `CHARACTERS` that the Markdown may have")
}

func checkMaxSize(size, least int) error {
	if size < least {
		return fmt.Errorf("--max-size must be %d or more, not %d", least, size)
	}
	return nil
}

func (a *app) fullFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.full, "full", false, "fold nothing: print every risk, and all of what is created")
	cmd.Flags().BoolVar(&a.full, "details", false, "the same as --full")
}

func (a *app) planStyle() report.Style {
	style := a.style(os.Stdout)
	style.Verbose = a.full
	return style
}

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show FILE",
		Short:   "Print a saved plan; needs no spec, state or credentials",
		Example: "  slipway show plan.json\n  slipway show plan.json --format markdown",
		Args:    planFileArgument,
	}
	a.fullFlag(cmd)
	render, renderMany := a.formatFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, plans, err := a.readPlans(args[0])
		if file != nil {
			return render(file.Review)
		} else if err != nil {
			return err
		}
		outcomes, err := outcomesOf(args[0], plans)
		if err != nil {
			return err
		}
		return renderMany(outcomes)
	}
	return cmd
}

func planFileArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one file, which `slipway plan --out FILE` writes", cmd.Name())
	}
	return nil
}
