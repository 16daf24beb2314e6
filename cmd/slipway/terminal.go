package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas/spec/manual"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func isLive(f *os.File) bool { return isTerminal(f) && os.Getenv("TERM") != "dumb" }

func (a *app) style(f *os.File) report.Style {
	return report.Style{Color: isLive(f) && !a.noColor && os.Getenv("NO_COLOR") == "", Width: columns(f)}
}

// columns is the terminal's width, or 0 if there is no terminal.
func columns(f *os.File) int {
	width, _, _ := term.GetSize(int(f.Fd()))
	return max(width, 0)
}

// widthOf is where prose is folded.
func widthOf(f *os.File) int {
	const comfortable = 120
	return min(cmp.Or(columns(f), comfortable), comfortable)
}

// fitHelp folds the help to the terminal.
func fitHelp(root *cobra.Command) {
	cobra.AddTemplateFuncs(map[string]any{
		"width": func() int { return widthOf(os.Stdout) },
		"fold": func(text string) string {
			return manual.Wrap(strings.ReplaceAll(text, "\n", " "), 0, widthOf(os.Stdout))
		},
	})
	root.SetHelpTemplate("{{fold (or .Long .Short)}}\n{{.UsageString}}")
	root.SetUsageTemplate(strings.NewReplacer(
		".LocalFlags.FlagUsages ", ".LocalFlags.FlagUsagesWrapped width ", ".InheritedFlags.FlagUsages ",
		".InheritedFlags.FlagUsagesWrapped width ",
	).Replace(root.UsageTemplate()))
}
