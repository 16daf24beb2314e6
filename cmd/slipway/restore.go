package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// restoring is one run of restore: a plan for the machines, the snapshot, and then an ordinary apply.
type restoring struct {
	*applying
	place kinds.Backups
	store *state.Store
	wired *wiring
	// taken is the time of a snapshot that is chosen anew. It is zero for a restore that is under way.
	taken time.Time
	// serving says that the cluster served when the restore was approved, and that no snapshot has been asked of it since.
	serving bool
}

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore [SNAPSHOT]",
		Short: "Put a snapshot, by default the newest, in the place of etcd's data",
		Long: "Put a snapshot, by default the newest, in the place of etcd's data. It makes any control-plane machine or disk\n" +
			"that is missing, and needs no API. If it is killed, run it again.",
		Example: "  slipway restore\n  slipway restore demo-20270105T090000Z.db",
		Args:    cobra.MaximumNArgs(1),
	}
	r := &restoring{applying: &applying{
		planning: &planning{workspace: a.workspace(cmd), refresh: true, input: true, restoring: true}, parallelism: apply.DefaultParallelism,
	}}
	flags := cmd.Flags()
	flags.BoolVar(&r.approved, "auto-approve", false, "do not ask first")
	flags.StringArrayVar(&r.options.Replace, "replace", nil, "make the resource at `ADDRESS` anew, such as a damaged disk")
	r.bootFlags(cmd)
	fullFlag(cmd, &r.full)
	r.internalFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx := cmd.Context()
		if r.place, err = r.loadBackups(ctx); err != nil {
			return err
		}
		if r.store, err = r.open(ctx, "restore"); err != nil {
			return err
		}
		defer func() { err = multierror.Append(err, r.store.Close()).ErrorOrNil() }()
		if err := r.check(r.store.Snapshot()); err != nil {
			return err
		}
		if r.wired, err = r.wire(r.store.Snapshot(), r.store.Get); err != nil {
			return err
		}
		return r.restore(ctx, append(args, "")[0])
	}
	return cmd
}

// unfinishedRestore stops what would take a control plane in the middle of a restore for a broken one.
func unfinishedRestore(snapshot *state.Snapshot) error {
	if record, begun := lookup(snapshot)(schemas.RecordKey{Address: kinds.RestoreAddress}); begun && record.Attrs["served"] == nil {
		return fmt.Errorf("the restore of %s did not finish: `slipway restore` goes on with it", path.Base(record.Attrs.Text("object")))
	}
	return nil
}

func (r *restoring) restore(ctx context.Context, name string) error {
	restore, about, err := r.choose(ctx, name)
	if err != nil {
		return err
	}
	if len(r.store.Snapshot().Records) == 0 {
		return errors.New("state is empty, although the snapshot's keys exist: find this cluster's state, or run `slipway state recover`")
	}
	if !restore.Served {
		if err := r.replaceData(ctx, restore, about); err != nil {
			return err
		}
	}
	if _, err := fmt.Printf("\nRestored %s. Now the spec is applied to what it holds.\n\n", report.Clean(path.Base(restore.Object))); err != nil {
		return err
	}
	if err := r.reapply(ctx); err != nil {
		say("\nThe snapshot is restored, but the spec is not applied to it: run `slipway apply`.\n")
		return err
	}
	return nil
}

func recordOf(restore kinds.Restore) schemas.Record {
	return schemas.Record{Address: kinds.RestoreAddress, ID: restore.ID(""), Attrs: schemas.Encode(restore), Place: schemas.Place{Block: "restore"}}
}

// stateWith returns the state with these records in the place of the restore's.
func (r *restoring) stateWith(records ...schemas.Record) *state.Snapshot {
	snapshot := r.store.Snapshot()
	snapshot.Records = append(slices.DeleteFunc(snapshot.Records, func(old schemas.Record) bool { return old.Address == kinds.RestoreAddress }), records...)
	return snapshot
}

func (r *restoring) replaceData(ctx context.Context, restore kinds.Restore, about string) error {
	record := recordOf(restore)
	members, err := r.prepareMachines(ctx, record, about)
	if err != nil {
		return err
	}
	progress := &narrator{}
	loaded, err := r.wired.nodes.FetchSnapshot(ctx, progress, members, restore)
	if err != nil {
		return fmt.Errorf("could not fetch the snapshot, so etcd is as it was: %w", err)
	}
	if err := r.secure(ctx); err != nil {
		return err
	}
	facts := r.store.Snapshot().Facts
	if !r.taken.IsZero() {
		facts.Rewound = append(slices.Clip(facts.Rewound), state.Span{From: r.taken, Until: time.Now().UTC()})
	}
	if err := errors.Join(r.store.SetFacts(facts), r.store.Write([]schemas.Record{record}, nil)); err != nil {
		return err
	}
	if !loaded {
		say("The snapshot is sound. Stopping etcd on every member.")
		err = r.wired.nodes.HoldMembers(ctx, progress, members)
	}
	if err == nil {
		err = r.serve(ctx, progress, members, restore)
	}
	if err != nil {
		say("\nNot finished: `slipway restore` goes on from here.\n")
	}
	return err
}

// choose returns the restore that is under way, unless another snapshot is named, or else a new one. about describes it.
func (r *restoring) choose(ctx context.Context, name string) (restore kinds.Restore, about string, err error) {
	fits := func(object string) bool {
		return name == "" || name == object || name == r.place.ID("")+"/"+object
	}
	if record, begun := r.store.Get(schemas.RecordKey{Address: kinds.RestoreAddress}); begun {
		if restore, err = schemas.Decode[kinds.Restore](record.Attrs); err != nil || fits(path.Base(restore.Object)) {
			return restore, path.Base(restore.Object) + ", going on from where the last restore stopped", err
		}
	}
	snapshots, now, err := r.wired.nodes.Snapshots(ctx, r.place)
	facts := r.store.Snapshot().Facts
	i := slices.IndexFunc(snapshots, func(s kinds.Snapshot) bool {
		return fits(s.Name) && (name != "" || !facts.Unfilled.Has(s.Taken) && !slices.Contains(facts.Undo, s.Name))
	})
	switch {
	case err != nil:
		return restore, "", err
	case len(snapshots) == 0:
		return restore, "", fmt.Errorf("%s has no snapshot of this cluster", r.place.ID(""))
	case i < 0 && name == "":
		return restore, "", fmt.Errorf("each snapshot in %s is from before the spec was applied to the cluster, or from the start of a restore: "+
			"name the one that you want, from `slipway backup --list`", r.place.ID(""))
	case i < 0:
		return restore, "", fmt.Errorf("%s has no snapshot %q: `slipway backup --list` shows those that it has", r.place.ID(""), name)
	}
	s := snapshots[i]
	r.taken = s.Taken
	restore, err = r.wired.nodes.NewRestore(ctx, s, kinds.RestoreTarget{
		KubernetesVersion: r.spec.Cluster.KubernetesVersion, CipherSecret: blueprint.CipherSecret(r.spec),
		KMSKeys: r.spec.ControlPlane.Encryption.KMSKeys(),
	})
	if err != nil {
		return restore, "", fmt.Errorf("cannot restore %s: %w", s.Name, err)
	}
	return restore, fmt.Sprintf("%s, taken %s ago (%s) on Kubernetes %s",
		s.Name, max(now.Sub(s.Taken), 0).Round(time.Second), s.Taken.UTC().Format(time.RFC3339), s.KubernetesVersion), nil
}

// prepareMachines plans, confirms and applies all of the control plane that needs no etcd, and returns its members.
// The plan sees the restore's record, which state gets only once the snapshot has proved sound.
func (r *restoring) prepareMachines(ctx context.Context, record schemas.Record, about string) (members []string, err error) {
	snapshot := r.stateWith(record)
	desired, err := r.desired(ctx, snapshot.Records)
	if err != nil {
		return nil, err
	}
	for _, resource := range desired.Resources {
		if resource.Block == r.spec.ControlPlane.Path() && kinds.Lookup(resource.Address.Type).Provider != kinds.Kubernetes && resource.Address != blueprint.ControlPlane {
			r.options.Targets = append(r.options.Targets, resource.Address.String())
		}
	}
	plan, err := r.plan(ctx, snapshot, r.wired)
	if err != nil {
		return nil, err
	}
	if err := r.confirmRestore(ctx, plan, about); err != nil {
		return nil, err
	}
	if err := errors.Join(r.store.Claim(r.wired.owner, plan.Project), r.begin(r.store, plan)); err != nil {
		return nil, err
	}
	if r.serving && !plan.Empty() {
		if err := r.secure(ctx); err != nil {
			return nil, err
		}
	}
	// A snapshot of the damaged data would be the newest, and so the one that a second run restores.
	return membersOf(plan), r.carryOutAs(ctx, &schemas.Run{Restoring: true}, plan, r.store, r.wired)
}

func (r *restoring) confirmRestore(ctx context.Context, plan *planner.Plan, about string) error {
	if !plan.Empty() {
		if err := r.show(plan); err != nil {
			return err
		}
	}
	if _, err := fmt.Printf(`
Restore %s.
  - The API goes down, and every control-plane machine reboots.
  - What the cluster has stored since is lost to it. Each member's data is set aside on its etcd disk.
  - Workers that are newer than the snapshot reboot.
  - The keys stay as they are now. A second plan then applies the spec to the restored cluster.
`, report.Clean(about)); err != nil {
		return err
	}
	if err := errors.Join(r.admit(plan), r.admitLosses(ctx)); err != nil || r.approved {
		return err
	}
	return confirm(ctx, fmt.Sprintf("Restore cluster %q?", r.spec.Cluster.Name))
}

// serve starts etcd from the snapshot, and brings the cluster back on it. Each part may run again.
func (r *restoring) serve(ctx context.Context, progress schemas.Monitor, members []string, restore kinds.Restore) error {
	if err := r.wired.nodes.ReleaseMembers(ctx, progress, members, restore); err != nil {
		return err
	}
	// All that the control plane needs is in place, so this only waits for it.
	r.options = rules.Options{Options: planner.Options{Targets: []string{blueprint.ControlPlane.String()}}}
	plan, err := r.plan(ctx, r.store.Snapshot(), r.wired)
	if err == nil {
		err = r.admit(plan)
	}
	if err == nil {
		err = r.carryOut(ctx, plan, r.store, r.wired)
	}
	if err == nil {
		err = r.wired.nodes.CatchUp(ctx, progress, restore, r.store.Snapshot().Records)
	}
	if err != nil {
		return err
	}
	revived, err := r.revived(ctx)
	if err != nil {
		return err
	}
	restore.Served, restore.Ciphers = true, nil
	return r.store.Write(append(revived, recordOf(restore)), nil)
}

// reapply puts the spec's objects right, and takes from the members any key that only the snapshot needed.
func (r *restoring) reapply(ctx context.Context) error {
	r.options = rules.Options{}
	plan, err := r.plan(ctx, r.stateWith(), r.wired)
	if err == nil {
		err = r.show(plan)
	}
	if err == nil {
		err = r.approve(ctx, plan)
	}
	if err == nil {
		err = r.carryOut(ctx, plan, r.store, r.wired)
	}
	if err == nil {
		err = r.store.Write(nil, []schemas.RecordKey{{Address: kinds.RestoreAddress}})
	}
	if err == nil {
		err = r.conclude(ctx, plan, r.store, r.wired)
	}
	if err != nil {
		return err
	}
	return r.continueRotation(ctx, plan, r.store, r.wired)
}
