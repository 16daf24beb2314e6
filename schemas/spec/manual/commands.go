package manual

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// describeCommand describes a command and those under it, in Markdown.
func describeCommand(cmd *cobra.Command) string {
	var out strings.Builder
	fmt.Fprintf(&out, "\n## %s\n\n%s\n\n", cmd.CommandPath(), cmp.Or(cmd.Long, cmd.Short+"."))
	if cmd.Runnable() {
		fmt.Fprintf(&out, "Usage: `%s`\n\n", cmd.UseLine())
	}
	out.WriteString("  " + strings.ReplaceAll(cmd.Example, "\n", "\n  ") + "\n")
	head := "\n| Flag | Default | |\n|---|---|---|\n"
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || flag.Name == "help" {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		usual := "`" + flag.DefValue + "`"
		if flag.DefValue == "" || flag.DefValue == "false" || flag.DefValue == "[]" {
			usual = " "
		}
		out.WriteString(head + row("`"+strings.TrimSpace("--"+flag.Name+" "+value)+"`", usual, usage))
		head = ""
	})
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() && cmd.Name() != "completion" {
			out.WriteString(describeCommand(child))
		}
	}
	return out.String()
}
