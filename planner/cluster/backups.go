package cluster

import (
	"path"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// retainBackups keeps a backup location that still has snapshots, and the secrets and keys that they need. All stay in
// state, so that a restore finds the keys, and a later destroy deletes them once the snapshots are gone.
func retainBackups(d *planner.Draft) {
	neededSecrets := map[string]bool{}
	for _, e := range d.Entries {
		if e.Kind != kinds.BackupsKind || e.Resource != nil {
			continue
		}
		seen := d.Observed[e.Record.Object()]
		e.Retained = seen.Holds != ""
		for _, version := range seen.Needs {
			neededSecrets[secretOf(version)] = true
		}
	}
	keptSecrets := map[string]bool{}
	for _, e := range d.Entries {
		if e.Kind == kinds.SecretKind && e.Resource == nil && neededSecrets[e.Record.ID] {
			e.Retained, keptSecrets[e.Record.ID] = true, true
		}
	}
	for _, e := range d.Entries {
		if e.Kind.Provider == kinds.PKI && e.Resource == nil {
			e.Retained = keptSecrets[e.Record.Attrs.Text("secret")]
		}
	}
}

// secretOf returns the ID of the secret that a version belongs to.
func secretOf(version string) string { return path.Dir(path.Dir(version)) }

func noteRetained(plan *planner.Plan, change *planner.Change) {
	switch change.Kind {
	case kinds.BackupsKind:
		noteKept(plan, "the snapshots of etcd in "+change.BeforeID+", unless you destroy with --delete-backups")
	case kinds.SecretKind:
		noteKept(plan, "the secret "+change.BeforeID+", which snapshots of etcd need")
	}
}

// countLossesOnce reports the loss of a key only for the key, and not also for its secret.
func countLossesOnce(changes []*planner.Change) {
	lost := map[string]string{}
	for _, change := range changes {
		if change.Kind.Provider == kinds.PKI {
			lost[change.BeforeID] = change.Loses
		}
	}
	for _, change := range changes {
		if change.Kind == kinds.SecretKind && lost[change.BeforeID] == change.Loses {
			change.Loses = ""
		}
	}
}
