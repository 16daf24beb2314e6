package planner

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// findKept notes the backups that stay although the spec no longer wants them, and the secrets that they need.
func (w *planning) findKept() {
	w.kept = map[string]bool{}
	var needs []string
	for _, e := range w.entries {
		if e.kind != kinds.BackupsKind || e.resource != nil || w.DeleteBackups {
			continue
		}
		if seen := w.observed[schemas.Object{Type: e.kind.Type, ID: e.record.ID}]; seen.Holds != "" {
			w.kept[e.record.ID], needs = true, append(needs, seen.Needs...)
		}
	}
	for _, e := range w.entries {
		if e.kind == kinds.SecretKind && e.resource == nil && slices.ContainsFunc(needs, func(version string) bool {
			return strings.HasPrefix(version, e.record.ID+"/versions/")
		}) {
			w.kept[e.record.ID] = true
		}
	}
}

// spare turns a deletion into nothing, if backups need the object. It stays in state, so that a restore finds the
// keys, and a later destroy removes them once the snapshots are gone.
func (w *planning) spare(change *Change) bool {
	id := change.BeforeID
	if change.Kind.Provider == kinds.PKI {
		id = change.Before.Text("secret")
	}
	if !w.kept[id] {
		return false
	}
	change.Action, change.Cause, change.After, change.AfterID = schemas.NoOp, "", change.Before, change.BeforeID
	switch change.Kind {
	case kinds.BackupsKind:
		w.plan.Notes = append(w.plan.Notes, Note{Topic: schemas.Kept, Text: "kept: the snapshots of etcd in " + id + ", unless you destroy with --delete-backups"})
	case kinds.SecretKind:
		w.plan.Notes = append(w.plan.Notes, Note{Topic: schemas.Kept, Text: "kept: the secret " + id + ", which snapshots of etcd need"})
	}
	return true
}
