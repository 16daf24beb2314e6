package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers/kubernetes"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup",
		Short:   "Take a snapshot of etcd now, or list the snapshots",
		Example: "  slipway backup\n  slipway backup --list",
		Args:    cobra.NoArgs,
	}
	w := a.workspace(cmd)
	w.offline = true
	list := cmd.Flags().Bool("list", false, "take none, and list those in the bucket, the newest first")
	asJSON := cmd.Flags().Bool("json", false, "with --list, print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *asJSON && !*list {
			return errors.New("--json is for a list: add --list, or leave it out")
		}
		place, err := w.loadBackups(cmd.Context())
		if err != nil {
			return err
		}
		if *list {
			return w.listBackups(cmd.Context(), place, *asJSON)
		}
		return w.takeBackup(cmd.Context(), place)
	}
	return cmd
}

// loadBackups reads the spec, and returns where it keeps snapshots.
func (w *workspace) loadBackups(ctx context.Context) (kinds.Backups, error) {
	if err := w.load(ctx); err != nil {
		return kinds.Backups{}, err
	}
	if w.spec.ControlPlane == nil || w.spec.ControlPlane.Backup == nil {
		return kinds.Backups{}, errors.New(`the spec has no backups: add backup { bucket = "NAME" } to control_plane, and apply`)
	}
	return blueprint.Backups(w.spec), nil
}

// takeBackup locks the state, since an agent takes one request at a time.
func (w *workspace) takeBackup(ctx context.Context, place kinds.Backups) (err error) {
	store, err := w.open(ctx, "backup")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	snapshot := store.Snapshot()
	if err := errors.Join(w.check(snapshot), unfinishedRestore(snapshot)); err != nil {
		return err
	}
	wired, err := w.wire(snapshot, store.Get)
	if err != nil {
		return err
	}
	cp, err := wired.nodes.Current()
	if errors.Is(err, kubernetes.ErrNoCluster) {
		return errors.New("state has no control plane: apply first")
	} else if err != nil {
		return err
	}
	if !slices.ContainsFunc(snapshot.Records, func(r schemas.Record) bool { return r.ID == place.ID("") }) {
		return fmt.Errorf("the cluster does not keep its snapshots in %s yet: apply first", place.ID(""))
	}
	taken, err := wired.nodes.Backup(ctx, &narrator{}, cp, place)
	if err == nil {
		_, err = fmt.Printf("%s/%s\n", place.ID(""), report.Clean(taken.Name))
	}
	return err
}

func (w *workspace) listBackups(ctx context.Context, place kinds.Backups, asJSON bool) error {
	snapshot, err := w.read(ctx)
	if err != nil {
		return err
	}
	wired, err := w.wire(snapshot, lookup(snapshot))
	if err != nil {
		return err
	}
	snapshots, _, err := wired.nodes.Snapshots(ctx, place)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(snapshots)
	}
	rows := [][]string{{"SNAPSHOT", "TAKEN", "KUBERNETES", "SIZE"}}
	for _, s := range snapshots {
		rows = append(rows, []string{s.Name, s.Taken.UTC().Format(time.RFC3339), s.KubernetesVersion, fmt.Sprintf("%.1f MiB", float64(s.Size)/(1<<20))})
	}
	return printTable(rows)
}

// narrator shows the progress of work that is no step of a plan.
type narrator struct {
	schemas.Unwatched
	said sync.Map
}

func (n *narrator) Progress(text string) {
	if _, again := n.said.LoadOrStore(text, true); !again {
		say("%s", report.Clean(text))
	}
}
