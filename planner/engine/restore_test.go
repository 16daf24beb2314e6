package engine_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// restore runs a restore, and forgets what the agents were asked before it.
func (w *world) restore(snapshot string, options engine.ApplyOptions) error {
	w.agents.calls, w.agents.steps, options.Parallelism = nil, nil, 8
	return w.session().Restore(w.Context(), snapshot, options)
}

func (w *world) asked(calls string) {
	w.Helper()
	w.equal(strings.Join(w.agents.calls, ", "), calls)
}

func TestARestoreCanBeUndoneAndDeletesAgainWhatItBringsBack(t *testing.T) {
	w := newWorld(t, demo, controlPlane, manifest("ConfigMap", "old"))
	w.fails(w.restore("", approved), "has no snapshot of this cluster")
	w.must(w.apply(approved))
	inSnapshot := maps.Clone(w.api.objects)
	w.spec(demo, controlPlane)
	w.must(w.apply(approved))
	now := maps.Clone(w.api.objects)

	w.fails(w.restore("missing.db", approved), `has no snapshot "missing.db"`)
	w.equal(errors.Is(w.restore("", engine.ApplyOptions{}), errDeclined), true)
	w.asked("choose snapshot-1.db")

	w.agents.onRelease = func() { w.api.objects = inSnapshot }
	w.must(w.restore("", approved))
	w.asked("choose snapshot-1.db, fetch, backup, hold, release, catch up")
	w.says("slipway restore snapshot-2.db", "Restored snapshot-1.db", "1 deleted")
	w.equal(w.api.objects, now)
	w.plans()

	// The newest snapshot is the one for undoing, which must be named.
	w.must(w.restore("", approved))
	w.says("Restored snapshot-1.db")
	w.must(w.restore("gs://backups/demo-project/demo/snapshot-2.db", approved))
	w.says("Restored snapshot-2.db")
	w.agents.snapshots = w.agents.snapshots[:1]
	w.fails(w.restore("", approved), "name the one that you want")
}

func TestARestoreKnowsOfAChangeInPlaceWhoseApplyFailed(t *testing.T) {
	const pool = "node_pool \"w\" {\nsize = 1\nlabels = { team = %q }\n}"
	key := schemas.RecordKey{Address: schemas.Address{Type: kinds.NodePoolKind.Type, Name: "w"}}
	template := func(w *world) string {
		record, _ := w.state().Lookup()(key)
		return record.Attrs.Text("template")
	}
	w := newWorld(t, demo, controlPlane, fmt.Sprintf(pool, "a"))
	w.must(w.apply(approved))
	from := template(w)
	w.spec(demo, controlPlane, fmt.Sprintf(pool, "b"))
	w.agents.failing = kinds.NodePoolKind.Type
	w.fails(w.apply(approved), "failed")
	w.equal(w.state().Facts.Relabelled[0].Until.IsZero(), false)

	w.agents.failing = ""
	w.must(w.restore("", approved))
	lost := slices.Concat(slices.Collect(maps.Values(w.agents.relabelled))...)
	w.equal(len(lost), 1)
	w.equal([]string{lost[0].From.ID, lost[0].From.Labels["team"], lost[0].To}, []string{from, "a", template(w)})
}

func TestARestoreBringsBackNoAutomaticApproval(t *testing.T) {
	w := newWorld(t, demo, controlPlane, manifest("ConfigMap", "old"), `
manifest "approval" {
  object = {
    apiVersion = "rbac.authorization.k8s.io/v1", kind = "ClusterRoleBinding"
    metadata   = { name = "kubeadm:node-autoapprove-bootstrap" }
    roleRef    = { apiGroup = "rbac.authorization.k8s.io", kind = "ClusterRole", name = "approve" }
  }
}`)
	w.must(w.apply(approved))
	inSnapshot := maps.Clone(w.api.objects)
	w.spec(demo, controlPlane)
	w.must(w.apply(approved))
	// An older release's state does not say what was let go, so other objects stay.
	store := w.lock(state.Folder(w.stateDir()))
	facts := store.Snapshot().Facts
	facts.Complete = false
	w.must(errors.Join(store.SetFacts(facts), store.Close()))

	w.api.down = errors.New("the API is down")
	w.agents.onRelease = func() { w.api.objects, w.api.down = inSnapshot, nil }
	w.must(w.restore("", lossy))
	w.says("1 deleted", "ConfigMap/default/old is back, and stays")
	w.equal(inSnapshot["ClusterRoleBinding.rbac.authorization.k8s.io/kubeadm:node-autoapprove-bootstrap"].ID, "")
}

func TestAFailedRestoreGoesOnWhereItStopped(t *testing.T) {
	w := newWorld(t, demo, controlPlane)
	w.must(w.apply(approved))

	w.agents.failing = "fetch"
	w.fails(w.restore("", approved), "etcd is as it was")
	w.plans()

	w.agents.failing = "catch up"
	w.fails(w.restore("", approved), "catch up failed")
	w.says("`slipway restore` goes on from here")
	w.fails(w.apply(approved), "the restore of snapshot-1.db did not finish")
	w.fails(errorOf(w.session().Backup(w.Context())), "did not finish")

	// etcd has the data by now, so it is not stopped again. This time the spec's own plan is what fails.
	w.spec(demo, controlPlane, `node_pool "workers" { size = 1 }`)
	w.agents.failing = kinds.NodePoolKind.Type
	w.fails(w.restore("", approved), "kubernetes_node_pool failed")
	w.asked("fetch, release, catch up")
	w.says("going on from where the last restore stopped", "run `slipway apply`")

	w.agents.failing = ""
	w.must(w.restore("", approved))
	w.asked("")
	w.plans()
}

func TestARestoreLosesDataOnlyOnRequestAndNeverStartsEtcdEmpty(t *testing.T) {
	kept := strings.Replace(manifest("ConfigMap", "kept"), "object", "lifecycle { prevent_destroy = true }\nobject", 1)
	w := newWorld(t, demo, controlPlane, kept)
	w.must(w.apply(approved))

	w.agents.failing = "backup"
	w.fails(w.restore("", approved), "no snapshot could be taken to go back to")
	w.asked("choose snapshot-1.db, fetch, backup, backup")
	w.api.down = kinds.ErrUnreachable
	w.fails(w.restore("", approved), "what it would lose cannot be listed")

	id := func(kind, namespace, name string) string {
		return kinds.Identity{Kind: kind, Namespace: namespace, Name: name}.ID()
	}
	w.api.down = nil
	w.api.newer = []string{id("Pod", "shop", "web"), id("Namespace", "", "shop"), id("ConfigMap", "default", "kept")}
	w.fails(w.restore("", approved), "because those would be lost")
	w.says("would be lost:\n  " + w.api.newer[1] + "\n  " + w.api.newer[2] + ", which has prevent_destroy\n")
	w.asked("choose snapshot-1.db")

	// With a new disk, the snapshot for undoing is tried before the machine goes too, in both buckets.
	w.spec(demo, controlPlane, kept, `node_pool "workers" { size = 1 }`)
	w.must(w.restore("", replacingTheEtcdDisk(w, lossy)))
	w.asked("choose snapshot-1.db, backup, backup, fetch, backup, hold, release, catch up")
	w.says("Warning: there is no snapshot to go back to")
	restoring := map[string]bool{}
	for _, step := range w.agents.steps {
		w.equal(step.Run.AllowDataLoss, false)
		restoring[step.Address.Type] = step.Run.Restoring
	}
	w.equal(restoring, map[string]bool{kinds.InstanceKind.Type: true, kinds.NodePoolKind.Type: false})
}

func TestASnapshotInTheClustersOwnBucketIsRestored(t *testing.T) {
	w := newWorld(t, demo, `control_plane { api_access = ["203.0.113.0/24"] }`)
	w.must(w.apply(approved))
	w.fails(w.restore("", approved), "the spec has no backups")

	state, err := w.session().State(w.Context())
	w.must(err)
	bucket, _ := state.Lookup()(schemas.RecordKey{Address: blueprint.Bucket})
	w.agents.snapshots = []kinds.Snapshot{
		{Name: "roll.db", Bucket: bucket.Attrs.Text("name"), Object: "snapshots/roll.db", Taken: time.Now()},
	}
	listed, err := w.session().Snapshots(w.Context())
	w.must(err)
	w.equal(listed, w.agents.snapshots)
	w.must(w.restore("", approved))
	w.asked("choose roll.db, fetch, backup, hold, release, catch up")
	w.equal(w.agents.snapshots[0].Bucket, listed[0].Bucket)
}
