package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/state"
)

func (a *app) forceUnlockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "force-unlock [LOCK_ID]",
		Short:   "End the lock on a shared state without waiting for its lease",
		Example: "  slipway force-unlock 0b9c6f0e-5d0c-4d55-9d0a-6a1d2f1f3c7e\n  slipway force-unlock --force",
		Args:    cobra.MaximumNArgs(1),
	}
	w := a.workspace(cmd)
	force := cmd.Flags().Bool("force", false, "without an id, end the lock whoever holds it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id := ""
		if len(args) > 0 {
			id = args[0]
		}
		outcome, err := w.forceUnlock(cmd.Context(), id, *force)
		if err == nil {
			_, err = fmt.Println(report.Clean(outcome))
		}
		return err
	}
	return cmd
}

func (w *workspace) forceUnlock(ctx context.Context, id string, force bool) (outcome string, err error) {
	const free = "The state is not locked."
	backend, err := w.locateBackend(ctx)
	if err != nil {
		return "", err
	}
	shared, isShared := backend.(*state.Shared)
	if isShared && (id != "" || force) {
		ended, err := shared.ForceUnlock(ctx, id)
		if ended == "" {
			return free, err
		}
		return "Unlocked. The lock was held by " + ended + ". That run can no longer write state.", err
	}
	holder, err := w.holder(ctx)
	switch {
	case err != nil:
		return "", err
	case holder == "" && isShared:
		return free, nil
	case holder == "":
		return free + " A local lock dies with its process, so it never needs forcing.", nil
	case isShared:
		return "", errors.New("the state is locked by " + holder + ": give the lock's id, or --force")
	}
	return "", errors.New("a local lock dies with its process and cannot be forced: wait for, or stop, " + holder)
}
