package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/schemas/spec/manual"
)

// manualCommand is for `make docs` and `make dist`, and no part of what users are promised.
func (a *app) manualCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "manual DIR", Hidden: true, Args: cobra.ExactArgs(1)}
	man := cmd.Flags().Bool("man", false, "write man pages, and not the references")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := a.path(args[0])
		err := os.MkdirAll(dir, 0o755)
		if *man {
			return errors.Join(err,
				doc.GenManTree(cmd.Root(), &doc.GenManHeader{Source: "Slipway " + version, Manual: "Slipway"}, dir))
		}
		for name, text := range manual.References(describeCommand(cmd.Root())) {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		}
		return err
	}
	return cmd
}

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
		out.WriteString(head + manual.Row("`"+strings.TrimSpace("--"+flag.Name+" "+value)+"`", usual, usage))
		head = ""
	})
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() && cmd.Name() != "completion" {
			out.WriteString(describeCommand(child))
		}
	}
	return out.String()
}
