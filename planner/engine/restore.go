package engine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// restoring is one run of restore. It makes what is missing of the control plane, replaces etcd's data with
// the snapshot, and then applies the spec.
type restoring struct {
	*applying
	// places hold the snapshots. The first that takes it gets the one that undoes the restore.
	places []kinds.Backups
	// taken is the time of the chosen snapshot. It is zero when the run resumes an unfinished restore.
	taken time.Time
	// serving says that the cluster was serving when the restore was approved, and that no undo snapshot has
	// been tried since.
	serving bool
}

// Restore replaces etcd's data with the named snapshot, or else with the newest. It resumes a restore that was
// interrupted. Of the options for a plan, it takes only Replace.
func (s *Session) Restore(ctx context.Context, snapshot string, options ApplyOptions) error {
	if err := s.load(ctx); err != nil {
		return err
	}
	return s.withLock(ctx, "restore", func(l locked) error {
		places, err := s.snapshotPlaces(l.store.Get)
		if err != nil {
			return err
		}
		p := &planning{Session: s, restoring: true}
		p.options.Replace = options.Replace
		r := &restoring{applying: &applying{planning: p, locked: l, flags: options}, places: places}
		return r.restore(ctx, snapshot)
	})
}

// unfinishedRestore fails in the middle of a restore, when the control plane would look broken to a plan.
func unfinishedRestore(snapshot *state.Snapshot) error {
	if record, begun := snapshot.Lookup()(restoreKey); begun && !record.Attrs.Bool("served") {
		return fmt.Errorf("the restore of %s did not finish: `slipway restore` goes on with it",
			path.Base(record.Attrs.Text("object")))
	}
	return nil
}

func (r *restoring) restore(ctx context.Context, name string) error {
	restore, about, err := r.chooseRestore(ctx, name)
	if err != nil {
		return err
	}
	if len(r.store.Snapshot().Records) == 0 {
		return errors.New("state is empty, although the snapshot's keys exist: find this cluster's state, " +
			"or run `slipway state recover`")
	}
	if !restore.Served {
		if err := r.replaceData(ctx, restore, about); err != nil {
			return err
		}
	}
	if err := r.resultf("\nRestored %s. Now the spec is applied to what it holds.\n\n",
		path.Base(restore.Object)); err != nil {
		return err
	}
	if err := r.reapply(ctx); err != nil {
		r.noticef("\nThe snapshot is restored, but the spec is not applied to it: run `slipway apply`.\n")
		return err
	}
	return nil
}

func restoreRecord(restore kinds.Restore) schemas.Record {
	return schemas.Record{
		Address: kinds.RestoreAddress, ID: restore.ID(""), Attrs: schemas.Encode(restore),
		Place: schemas.Place{Block: "restore"},
	}
}

// stateWith returns the state with the restore's record replaced by these, if any.
func (r *restoring) stateWith(records ...schemas.Record) *state.Snapshot {
	snapshot := r.store.Snapshot()
	snapshot.Records = append(slices.DeleteFunc(snapshot.Records,
		func(old schemas.Record) bool { return old.Address == kinds.RestoreAddress }), records...)
	return snapshot
}

func (r *restoring) replaceData(ctx context.Context, restore kinds.Restore, about string) error {
	record := restoreRecord(restore)
	machines, err := r.prepareMachines(ctx, record, about)
	if err != nil {
		return err
	}
	progress := r.noticeMonitor()
	loaded, err := r.conn.Nodes.FetchSnapshot(ctx, progress, machines, restore)
	if err != nil {
		return fmt.Errorf("could not fetch the snapshot, so etcd is as it was: %w", err)
	}
	if err := r.takeUndoSnapshot(ctx); err != nil {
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
		r.noticef("The snapshot is sound. Stopping etcd on every member.")
		err = r.conn.Nodes.HoldMembers(ctx, progress, machines)
	}
	if err == nil {
		err = r.startFromSnapshot(ctx, progress, machines, restore)
	}
	if err != nil {
		r.noticef("\nNot finished: `slipway restore` goes on from here.\n")
	}
	return err
}

// chooseRestore returns the restore that is under way, unless another snapshot is named, or else a new one. about
// describes it.
func (r *restoring) chooseRestore(ctx context.Context, name string) (restore kinds.Restore, about string, err error) {
	fits := func(object string) bool {
		isURL := func(place kinds.Backups) bool { return name == place.ID("")+"/"+object }
		return name == "" || name == object || slices.ContainsFunc(r.places, isURL)
	}
	if record, begun := r.store.Get(restoreKey); begun {
		if restore, err = schemas.Decode[kinds.Restore](record.Attrs); err != nil || fits(path.Base(restore.Object)) {
			return restore, path.Base(restore.Object) + ", going on from where the last restore stopped", err
		}
	}
	snapshots, now, err := r.listSnapshots(ctx, r.conn.Nodes, r.places)
	facts := r.store.Snapshot().Facts
	i := slices.IndexFunc(snapshots, func(s kinds.Snapshot) bool {
		return fits(s.Name) && (name != "" || !facts.Unfilled.Has(s.Taken) && !slices.Contains(facts.Undo, s.Name))
	})
	switch {
	case err != nil:
		return restore, "", err
	case len(snapshots) == 0:
		return restore, "", fmt.Errorf("%s has no snapshot of this cluster", r.places[0].ID(""))
	case i < 0 && name == "":
		return restore, "", fmt.Errorf("each snapshot in %s is from before the spec was applied to the cluster, "+
			"or from the start of a restore: name the one that you want, from `slipway backup --list`",
			r.places[0].ID(""))
	case i < 0:
		return restore, "", fmt.Errorf("%s has no snapshot %q: `slipway backup --list` shows those that it has",
			r.places[0].ID(""), name)
	}
	s := snapshots[i]
	r.taken = s.Taken
	restore, err = r.conn.Nodes.NewRestore(ctx, s, kinds.RestoreTarget{
		KubernetesVersion: r.spec.Cluster.KubernetesVersion, CipherSecret: blueprint.CipherSecret(r.spec),
		KMSKeys: r.spec.ControlPlane.Encryption.KMSKeys(),
	})
	if err != nil {
		return restore, "", fmt.Errorf("cannot restore %s: %w", s.Name, err)
	}
	return restore, fmt.Sprintf("%s, taken %s ago (%s) on Kubernetes %s",
		s.Name, max(now.Sub(s.Taken), 0).Round(time.Second), s.Taken.UTC().Format(time.RFC3339),
		s.KubernetesVersion), nil
}

// prepareMachines plans, confirms and applies all of the control plane that needs no etcd, and returns its machines.
// The plan sees the restore's record, which state gets only once the snapshot has proved sound.
func (r *restoring) prepareMachines(
	ctx context.Context, record schemas.Record, about string,
) (machines []string, err error) {
	snapshot := r.stateWith(record)
	desired, err := r.desired(ctx, snapshot, nil)
	if err != nil {
		return nil, err
	}
	for _, resource := range desired.Resources {
		address := resource.Address
		needsEtcd := kinds.Lookup(address.Type).Provider == kinds.Kubernetes || address == blueprint.ControlPlane
		if resource.Block == r.spec.ControlPlane.Path() && !needsEtcd {
			r.options.Targets = append(r.options.Targets, address.String())
		}
	}
	plan, err := r.plan(ctx, snapshot, r.conn)
	if err != nil {
		return nil, err
	}
	if err := r.confirmRestore(ctx, plan, about); err != nil {
		return nil, err
	}
	if err := r.checkMeans(ctx, plan); err != nil {
		return nil, err
	}
	if err := r.begin(plan); err != nil {
		return nil, err
	}
	if r.serving && !plan.Empty() {
		if err := r.takeUndoSnapshot(ctx); err != nil {
			return nil, err
		}
	}
	// Restoring keeps the steps from taking a snapshot. One of the damaged data would be the newest, so a second run
	// would restore it.
	return cluster.Machines(plan), r.runStepsAs(ctx, plan, schemas.Run{Restoring: true})
}

func (r *restoring) confirmRestore(ctx context.Context, plan *planner.Plan, about string) error {
	if !plan.Empty() {
		if err := r.UI.Show(r.review(plan)); err != nil {
			return err
		}
	}
	if err := r.resultf(`
Restore %s.
  - The API goes down, and every control-plane machine reboots.
  - What the cluster has stored since is lost to it. Each member's data is set aside on its etcd disk.
  - Workers that are newer than the snapshot reboot.
  - The keys stay as they are now. A second plan then applies the spec to the restored cluster.
`, about); err != nil {
		return err
	}
	if err := errors.Join(r.checkAllowed(plan), r.checkLosses(ctx)); err != nil || r.flags.AutoApprove {
		return err
	}
	return r.UI.Confirm(ctx, fmt.Sprintf("Restore cluster %q?", r.spec.Cluster.Name))
}

// startFromSnapshot starts etcd from the snapshot, and brings the cluster back on it. Each part is safe to repeat.
func (r *restoring) startFromSnapshot(
	ctx context.Context, progress schemas.Monitor, machines []string, restore kinds.Restore,
) error {
	if err := r.conn.Nodes.ReleaseMembers(ctx, progress, machines, restore); err != nil {
		return err
	}
	// This plan changes nothing else, and only waits for the control plane.
	r.options = cluster.Options{Options: planner.Options{Targets: []string{blueprint.ControlPlane.String()}}}
	plan, err := r.plan(ctx, r.store.Snapshot(), r.conn)
	if err == nil {
		err = r.checkAllowed(plan)
	}
	if err == nil {
		err = r.runSteps(ctx, plan)
	}
	snapshot := r.store.Snapshot()
	if err == nil {
		err = r.conn.Nodes.CatchUp(ctx, progress, restore, snapshot.Records)
	}
	if err == nil {
		err = r.conn.Nodes.Relabel(ctx, snapshot.Records, rewoundSettings(snapshot.Facts))
	}
	if err != nil {
		return err
	}
	revived, err := r.revivedRecords(ctx)
	if err != nil {
		return err
	}
	restore.Served, restore.Ciphers = true, nil
	return r.store.Write(append(revived, restoreRecord(restore)), nil)
}

// reapply applies the spec to the restored cluster. That also removes from the machines any key that only the
// snapshot needed.
func (r *restoring) reapply(ctx context.Context) error {
	r.options = cluster.Options{}
	// Once now, since the plan may fail or be declined, and once for what the snapshot's driver makes meanwhile.
	if err := r.claimVolumes(ctx); err != nil {
		r.noticef("Warning: the restored volumes are not yet marked as this cluster's: %s", err.Error())
	}
	plan, err := r.applyPlanFrom(ctx, r.stateWith())
	if err == nil {
		err = r.claimVolumes(ctx)
	}
	if err == nil {
		err = r.store.Write(nil, []schemas.RecordKey{{Address: kinds.RestoreAddress}})
	}
	if err == nil {
		err = r.finish(ctx, plan)
	}
	if err != nil {
		return err
	}
	return r.continuePhases(ctx, plan)
}

// claimVolumes marks the disks of the restored PersistentVolumes as this cluster's. After a destroy, they have the
// id of the cluster that is gone.
func (r *restoring) claimVolumes(ctx context.Context) error {
	var disks []string
	facts := r.conn.Objects.Facts(ctx, kinds.ClusterInquiry{InUse: true})
	for _, used := range facts.InUse {
		if name, isDisk := strings.CutPrefix(used, "disks/"); isDisk {
			disks = append(disks, name)
		}
	}
	if disks == nil || facts.InUseErr != nil {
		return facts.InUseErr
	}
	own := cluster.NewSweep(r.spec.Cluster.Name, "", r.store.Snapshot().Records)
	return r.conn.Cloud.ClaimVolumes(ctx, r.spec.Cluster.Project, own.Region, own.Account, disks)
}
