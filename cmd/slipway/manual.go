package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/manual"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// manualCommand is for `make docs` and `make dist`, and no part of what users are promised.
func manualCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "manual DIR", Hidden: true, Args: cobra.ExactArgs(1)}
	man := cmd.Flags().Bool("man", false, "write man pages, and not the references")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := os.MkdirAll(args[0], 0o755)
		if *man {
			return errors.Join(err, doc.GenManTree(cmd.Root(), &doc.GenManHeader{Source: "Slipway " + version, Manual: "Slipway"}, args[0]))
		}
		const generated = "\n\n<!-- `make docs` writes this page from the code. -->\n\n"
		for name, text := range map[string]string{
			"spec.md": "# Spec reference" + generated + "Every block and attribute, as `slipway schema` describes them. " +
				"[The spec](../spec.md) explains the language,\nand what *late* means.\n" + manual.Markdown(spec.Describe()),
			"addons.md": "# Addon reference" + generated + "Each addon's own settings. All also take those of [`addon`](spec.md#addon). " +
				"[Addons](../addons.md) says what they bring.\n" + manual.Markdown(spec.DescribeAddons()),
			"commands.md": "# Command reference" + generated + "A command also takes the flags of those above it.\n" + manual.Commands(cmd.Root()),
		} {
			err = errors.Join(err, os.WriteFile(filepath.Join(args[0], name), []byte(text), 0o644))
		}
		return err
	}
	return cmd
}
