package main

import (
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/state"
)

func (w *workspace) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "history", Short: "List the past snapshots that can be restored", Example: "  slipway state history", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			backend, err := w.locateBackend(cmd.Context())
			if err != nil {
				return err
			}
			history, err := backend.History(cmd.Context())
			if err != nil {
				return err
			}
			if len(history) == 0 {
				say("The state in %s has no history yet.", report.Clean(backend.String()))
				return nil
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			cell := func(text string) string { return strings.Join(strings.Fields(report.Clean(text)), " ") }
			_, _ = fmt.Fprintln(table, "SERIAL\tTIME\tOPERATION\tWHO") // Flush reports the error
			for _, v := range history {
				_, _ = fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", v.Serial, v.Time.UTC().Format(time.RFC3339), cell(v.Operation), cell(v.Who))
			}
			return table.Flush()
		},
	}
}

func (w *workspace) restoreStateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore SERIAL", Short: "Make a past snapshot the current state", Example: "  slipway state restore 42", Args: cobra.ExactArgs(1),
	}
	approved := cmd.Flags().Bool("auto-approve", false, "do not ask first")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		serial, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			return fmt.Errorf("%q is not a serial: `slipway state history` lists them", args[0])
		}
		backend, err := w.locateBackend(cmd.Context())
		if err != nil {
			return err
		}
		written, err := state.Restore(cmd.Context(), backend, serial, func(now, then *state.Snapshot) error {
			if err := w.check(then); err != nil {
				return err
			}
			if _, err := fmt.Print(describeRestore(now, then)); err != nil || *approved {
				return err
			}
			return confirm(cmd.Context(), fmt.Sprintf("Restore serial %d?", serial))
		})
		if err != nil {
			return err
		}
		_, err = fmt.Printf("Restored serial %d as serial %d. No object was changed: `slipway plan` shows what differs.\n", serial, written)
		return err
	}
	return cmd
}

// describeRestore lists the records that differ.
func describeRestore(now, then *state.Snapshot) string {
	if now == nil {
		return fmt.Sprintf("The state is damaged. Serial %d replaces it, and whatever was recorded since is forgotten.\n", then.Serial)
	}
	var text strings.Builder
	inNow, inThen := lookup(now), lookup(then)
	for _, record := range now.Records {
		if old, ok := inThen(record.Key()); !ok {
			fmt.Fprintf(&text, "  - %s is forgotten, though its object may still exist\n", record.Address)
		} else if !reflect.DeepEqual(old, record) {
			fmt.Fprintf(&text, "  ~ %s is recorded as it was\n", record.Address)
		}
	}
	for _, record := range then.Records {
		if _, ok := inNow(record.Key()); !ok {
			fmt.Fprintf(&text, "  + %s is recorded again\n", record.Address)
		}
	}
	if text.Len() == 0 {
		return fmt.Sprintf("Serial %d has the same records as the current serial, %d.\n", then.Serial, now.Serial)
	}
	return fmt.Sprintf("From serial %d back to serial %d:\n%s", now.Serial, then.Serial, report.Clean(text.String()))
}
