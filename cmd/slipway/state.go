package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/state"
)

func (a *app) stateCommand() *cobra.Command {
	parent := &cobra.Command{
		Use: "state", Short: "Look after what Slipway remembers", Example: "  slipway state list",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	w := a.workspace(parent)
	add := func(cmd *cobra.Command, run func(*state.Snapshot, []string) error) {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			snapshot, err := w.recall(cmd.Context())
			if err != nil {
				return err
			}
			return run(snapshot, args)
		}
		parent.AddCommand(cmd)
	}
	add(&cobra.Command{Use: "list", Short: "List the addresses", Example: "  slipway state list", Args: cobra.NoArgs}, listState)
	add(&cobra.Command{
		Use: "show ADDRESS", Short: "Show one resource", Example: "  slipway state show gce_firewall.web", Args: cobra.ExactArgs(1),
	}, w.showState)
	add(&cobra.Command{
		Use: "pull", Short: "Print the whole state as JSON", Example: "  slipway state pull > backup.json", Args: cobra.NoArgs,
	}, func(snapshot *state.Snapshot, _ []string) error {
		data, err := snapshot.Encode()
		if err == nil {
			_, err = os.Stdout.Write(data)
		}
		return err
	})
	parent.AddCommand(w.recoverCommand(), w.migrateCommand(), w.historyCommand(), w.restoreStateCommand())
	return parent
}

func listState(snapshot *state.Snapshot, _ []string) error {
	var text strings.Builder
	for _, record := range snapshot.Records {
		if !record.Retired {
			text.WriteString(report.Clean(record.Address.String()) + "\n")
		}
	}
	_, err := fmt.Print(text.String())
	return err
}

func (w *workspace) showState(snapshot *state.Snapshot, args []string) error {
	address, err := schemas.ParseAddress(args[0])
	if err != nil {
		return err
	}
	found := false
	for _, record := range snapshot.Records {
		if address.Covers(record.Address) {
			found = true
			if err := report.Record(os.Stdout, record, w.style(os.Stdout)); err != nil {
				return err
			}
		}
	}
	if !found {
		return fmt.Errorf("state has no %s: `slipway state list` shows the addresses", address)
	}
	return nil
}
