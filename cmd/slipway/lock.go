package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/schemas/manifests/repository"
)

func (a *app) lockCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "lock", Short: "Pin the content of each remote chart in " + repository.LockFile, Args: cobra.NoArgs,
		Long: "Fetch each remote chart into the cache, and write its digest to " + repository.LockFile + ".\n" +
			"With both, no command fetches anything. A chart that has changed under its version is refused.",
		Example: "  slipway lock",
	})
	upgrade := cmd.Flags().Bool("upgrade", false, "fetch every chart again, and accept what it is now")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		lock, err := s.Lock(ctx, *upgrade)
		if err != nil {
			return err
		}
		path := a.path(repository.LockFile)
		if len(lock) == 0 {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return a.Result("The spec has no remote chart to lock.\n")
		}
		if err := maybe.WriteFile(path, lock.Text(), 0o644); err != nil {
			return fmt.Errorf("cannot write %s: %w", repository.LockFile, err)
		}
		var text strings.Builder
		for _, chart := range lock.Sources() {
			fmt.Fprintf(&text, "Locked %s.\n", chart)
		}
		return a.Result(text.String())
	})
	return cmd
}
