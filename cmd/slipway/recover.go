package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/state"
)

const recoveryLimits = `What the live objects cannot tell:
  - Imports: an imported object bears no mark until it changes. Its import block adopts it again.
  - Protections: prevent_destroy is as the spec has it now.
  - Objects that have left the spec, or that kept an old name through a move: set name, or find them with slipway drift.
  - The validity of a certificate is as the spec has it now, and each key is the newest version of its secret.
`

func (w *workspace) recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "recover",
		Short:   "Rebuild lost state from the spec and the marks on live objects",
		Example: "  slipway state recover && slipway plan",
		Args:    cobra.NoArgs,
	}
	w.internalFlag(cmd)
	uid := cmd.Flags().String("uid", "", "the cluster's unique id, if objects of several bear its name")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx := cmd.Context()
		if err := w.load(ctx); err != nil {
			return err
		}
		store, err := w.open(ctx, "state recover")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()
		if n := len(store.Snapshot().Records); n > 0 {
			return fmt.Errorf("state holds %d resources, and recover starts only from none: move it aside first", n)
		}
		return w.recover(ctx, store, *uid)
	}
	return cmd
}

func (w *workspace) recover(ctx context.Context, store *state.Store, uid string) error {
	cluster := w.spec.Cluster
	recovery, marks, err := w.search(ctx, nil, uid)
	if err != nil {
		return err
	}
	if uid == "" {
		if len(marks) != 1 {
			return fmt.Errorf("the objects that the spec names bear %d marks of cluster %q %q: check the project and the name, or choose with --uid",
				len(marks), cluster.Name, marks)
		}
		uid = marks[0]
		if recovery, _, err = w.search(ctx, nil, uid); err != nil {
			return err
		}
	}
	records, _, _, err := recovery.Result()
	if err != nil {
		return err
	}
	// The spec is built again, now that the disks say which zone each member is in.
	if recovery, _, err = w.search(ctx, records, uid); err != nil {
		return err
	}
	records, outputs, missing, err := recovery.Result()
	if err != nil {
		return err
	}
	if len(records) == 0 {
		return fmt.Errorf("no object bears the mark of cluster %q with the id %s", cluster.Name, uid)
	}
	if err := store.Claim(schemas.Owner{Cluster: cluster.Name, UID: uid}, cluster.Project); err != nil {
		return err
	}
	if err := errors.Join(store.Write(records, nil), store.SetOutputs(outputs)); err != nil {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Recovered %d of %d resources.\n", len(records), len(records)+len(missing))
	for _, address := range missing {
		fmt.Fprintf(&text, "  not found: %s\n", report.Clean(address.String()))
	}
	_, err = fmt.Print(text.String(), recoveryLimits)
	return err
}

// search looks for the objects that bear a cluster's mark. It also returns every id that it saw under the cluster's name.
func (w *workspace) search(ctx context.Context, records []schemas.Record, uid string) (*planner.Recovery, []string, error) {
	desired, err := w.desired(records)
	if err != nil {
		return nil, nil, err
	}
	recovery, err := planner.NewRecovery(desired)
	if err != nil {
		return nil, nil, w.explain(err)
	}
	owner := schemas.Owner{Cluster: w.spec.Cluster.Name, UID: uid}
	wired, err := w.wire(&state.Snapshot{Owner: owner, Project: desired.Project}, recovery.Get)
	if err != nil {
		return nil, nil, err
	}
	marks := map[string]bool{}
	for {
		queries, err := recovery.Queries()
		if len(queries) == 0 {
			return recovery, slices.Sorted(maps.Keys(marks)), err
		}
		observed := apply.Observe(ctx, wired.providers, queries)
		for _, seen := range observed {
			if seen.Mark.Cluster == owner.Cluster {
				marks[seen.Mark.UID] = true
			}
		}
		if err := recovery.Learn(observed); err != nil {
			return nil, nil, err
		}
	}
}
