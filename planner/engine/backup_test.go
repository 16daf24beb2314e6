package engine_test

import (
	"strings"
	"testing"
)

func TestBackupNeedsAnAppliedBackupBlock(t *testing.T) {
	w := newWorld(t, demo)
	backup := func() error { return errorOf(w.session().Backup(w.Context())) }
	w.fails(backup(), "the spec has no backups")
	w.fails(errorOf(w.session().Snapshots(w.Context())), "the spec has no backups")
	w.spec(demo, controlPlane)
	w.fails(backup(), "state has no control plane")

	// The first apply takes a snapshot, and only warns if it cannot.
	w.agents.failing = "backup"
	w.must(w.apply(approved))
	w.says("Warning: the cluster has no snapshot of what was applied")
	url, err := w.session().Backup(w.Context())
	w.fails(err, "backup failed")
	w.equal(url, "")

	w.agents.failing = ""
	url, err = w.session().Backup(w.Context())
	w.must(err)
	w.equal(url, "gs://backups/demo-project/demo/snapshot-1.db")
	w.equal(w.ui.text.String(), "uploading\n")
	snapshots, err := w.session().Snapshots(w.Context())
	w.must(err)
	w.equal(snapshots, w.agents.snapshots)

	w.spec(demo, strings.Replace(controlPlane, `"backups"`, `"elsewhere"`, 1))
	w.fails(backup(), "does not keep its snapshots in gs://elsewhere")
}
