package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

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
		for name, text := range manual.References(cmd.Root()) {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		}
		return err
	}
	return cmd
}
