package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/source"
	"github.com/slipway-dev/slipway/state"
)

func (a *app) stateCommand() *cobra.Command {
	parent := a.specFlags(&cobra.Command{
		Use: "state", Short: "Look after what Slipway remembers", Example: "  slipway state list",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	})
	withState := func(show func(*state.Snapshot, []string) error) func(*cobra.Command, []string) error {
		return a.inSession(func(ctx context.Context, s *engine.Session, args []string) error {
			snapshot, err := s.State(ctx)
			if err != nil {
				return err
			}
			return show(snapshot, args)
		})
	}
	parent.AddCommand(&cobra.Command{
		Use: "list", Short: "List the addresses", Example: "  slipway state list", Args: cobra.NoArgs,
		RunE: withState(a.listState),
	}, &cobra.Command{
		Use: "show ADDRESS", Short: "Show one resource", Example: "  slipway state show gce_firewall.web",
		Args: cobra.ExactArgs(1), RunE: withState(a.showState),
	}, &cobra.Command{
		Use: "pull", Short: "Print the whole state as JSON", Example: "  slipway state pull > backup.json",
		Args: cobra.NoArgs, RunE: withState(pullState),
	}, a.pushCommand(), a.recoverCommand(), a.migrateCommand(), &cobra.Command{
		Use: "history", Short: "List the past snapshots that can be restored", Example: "  slipway state history",
		Args: cobra.NoArgs, RunE: a.inSession(a.printHistory),
	}, a.restoreStateCommand())
	return parent
}

func (a *app) listState(snapshot *state.Snapshot, _ []string) error {
	return a.Result(report.Addresses(snapshot.Records))
}

func (a *app) showState(snapshot *state.Snapshot, args []string) error {
	address, err := schemas.ParseAddress(args[0])
	if err != nil {
		return err
	}
	records := slices.DeleteFunc(snapshot.Records, func(r schemas.Record) bool { return !address.Covers(r.Address) })
	if len(records) == 0 {
		return fmt.Errorf("state has no %s: `slipway state list` shows the addresses", address)
	}
	for _, record := range records {
		err = cmp.Or(err, report.Record(os.Stdout, record, a.style(os.Stdout)))
	}
	return err
}

func pullState(snapshot *state.Snapshot, _ []string) error {
	data, err := snapshot.Encode()
	if err == nil {
		_, err = os.Stdout.Write(data)
	}
	return err
}

func (a *app) pushCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "push FILE", Short: "Replace the state with what `state pull` printed",
		Example: "  slipway state push backup.json", Args: cobra.ExactArgs(1),
	}
	force := cmd.Flags().Bool("force", false, "take it although it is older, or another cluster's")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, args []string) error {
		data, err := os.ReadFile(a.path(args[0]))
		if err != nil {
			return err
		}
		text, err := source.Text(data)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return s.PushState(ctx, args[0], []byte(text), *force)
	})
	return cmd
}

func (a *app) printHistory(ctx context.Context, s *engine.Session, _ []string) error {
	place, history, err := s.History(ctx)
	if err != nil {
		return err
	}
	if len(history) == 0 {
		a.Notice("The state in " + place + " has no history yet.")
		return nil
	}
	rows := [][]string{{"SERIAL", "TIME", "OPERATION", "WHO"}}
	for _, v := range history {
		rows = append(rows, []string{fmt.Sprint(v.Serial), v.Time.UTC().Format(time.RFC3339), v.Operation, v.Who})
	}
	return report.Table(os.Stdout, rows)
}

func (a *app) recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "recover", Short: "Rebuild lost or outdated state from the spec and the marks on live objects",
		Example: "  slipway state recover && slipway plan", Args: cobra.NoArgs,
	}
	a.internalFlag(cmd)
	uid := cmd.Flags().String("uid", "", "the cluster's unique id, if objects of several bear its name")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		return s.Recover(ctx, *uid)
	})
	return cmd
}

func (a *app) migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "migrate", Short: "Move local state to the bucket that the spec names", Args: cobra.NoArgs,
		Example: "  slipway state migrate\n  slipway state migrate --from ../old-state",
	}
	dir := cmd.Flags().String("from", "", "the local state's `DIR`, if it is not the default")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		return s.MigrateState(ctx, *dir)
	})
	return cmd
}

func (a *app) restoreStateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore SERIAL", Short: "Make a past snapshot the current state", Example: "  slipway state restore 42",
		Args: cobra.ExactArgs(1),
	}
	approved := cmd.Flags().Bool("auto-approve", false, "do not ask first")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, args []string) error {
		serial, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			return fmt.Errorf("%q is not a serial: `slipway state history` lists them", args[0])
		}
		return s.RestoreState(ctx, serial, *approved)
	})
	return cmd
}

func (a *app) forceUnlockCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "force-unlock [LOCK_ID]", Short: "End the lock on a shared state without waiting for its lease",
		Example: "  slipway force-unlock 0b9c6f0e-5d0c-4d55-9d0a-6a1d2f1f3c7e\n  slipway force-unlock --force",
		Args:    cobra.MaximumNArgs(1),
	})
	force := cmd.Flags().Bool("force", false, "without an id, end the lock whoever holds it")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, args []string) error {
		outcome, err := s.ForceUnlock(ctx, argument(args), *force)
		if err != nil {
			return err
		}
		return a.Result(outcome + "\n")
	})
	return cmd
}
