package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/state"
)

func (w *workspace) migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "migrate",
		Short:   "Move local state to the bucket that the spec names",
		Example: "  slipway state migrate\n  slipway state migrate --from ../old-state",
		Args:    cobra.NoArgs,
	}
	dir := cmd.Flags().String("from", "", "the local state's `DIR`, if it is not the default")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		backend, err := w.locateBackend(cmd.Context())
		if err != nil {
			return err
		}
		shared, ok := backend.(*state.Shared)
		if !ok {
			return errors.New(`the spec names no bucket to move state to: add state "gcs" { bucket = "NAME" }, then run this again`)
		}
		from := state.Folder(cmp.Or(*dir, w.spec.State.Dir))
		moved, err := state.Migrate(cmd.Context(), from, shared, func(found *state.Snapshot) error { return w.checkIn(from.String(), found) })
		if err != nil {
			return err
		}
		_, err = fmt.Println(report.Clean(fmt.Sprintf("Moved the state to %s, as serial %d. A copy that Slipway no longer uses stays in %s.",
			shared, moved.Serial, from)))
		return err
	}
	return cmd
}
