package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// importing reports whether an import block is still to adopt the entry's object.
func (e *entry) importing() bool {
	return e.resource != nil && e.resource.Import != "" && e.record == nil
}

// checkName refuses a name that a stranger's object has, unless that object is to be imported.
func (w *planning) checkName(e *entry) {
	resource := e.resource
	seen := w.observed[schemas.Object{Type: e.kind.Type, ID: e.draftID}]
	where := fmt.Sprintf("%s (%s:%d)", resource.Block, resource.Range.Filename, resource.Range.Start.Line)
	renamed := e.record != nil && e.record.ID != e.draftID
	switch {
	case renamed && e.change.AfterID == e.record.ID: // the new name is ignored, so it is never used
	case renamed && resource.Import != "" && strings.HasSuffix("/"+e.draftID, "/"+resource.Import):
		w.refuse(e, "the import names %s, but %s already has %s: remove the import block, or import to a new block",
			resource.Import, where, e.record.ID)
	case seen.Err != nil && renamed:
		w.cannotRead(e, seen.Err)
	case seen.Err != nil, seen.Skipped != "" && !e.importing():
	case e.importing() && !strings.HasSuffix("/"+e.draftID, "/"+resource.Import):
		w.refuse(e, "the import names %s, but %s describes %s: make the two agree", resource.Import, where, e.draftID)
	case e.importing() && seen.Skipped != "":
		w.refuse(e, "%s cannot be imported unseen: %s", e.draftID, seen.Skipped)
	case e.importing() && !seen.Exists:
		w.refuse(e, "there is no %s to import: correct the id, or remove the import block to create it", e.draftID)
	case e.importing() && !seen.Ours && seen.Mark.UID != "":
		w.plan.Notes = append(w.plan.Notes, Note{Address: e.address(), Text: fmt.Sprintf(
			"it bears the mark of cluster %q, whose spec must let go of it with a removed block", seen.Mark.Cluster)})
	case e.importing(), !seen.Exists, seen.Ours:
	case w.stateLost: // which explains every other taken name
	case seen.Mark.UID != "" && len(w.recorded) == 0:
		w.stateLost = true
		w.refuse(e, "%s was made by a cluster %q that this state does not know: if that is this cluster, find its state, "+
			"or run `slipway state recover`", e.draftID, seen.Mark.Cluster)
	default:
		w.refuse(e, "%s exists, and this cluster did not make it: adopt it with an import block, delete it, or use another name in %s",
			e.draftID, where)
	}
}

// keepAt returns after with the value that before has at a path, or without one if it has none.
func keepAt(path []string, before, after schemas.Map) schemas.Map {
	out, name := maps.Clone(after), path[0]
	if out == nil {
		out = schemas.Map{}
	}
	if len(path) == 1 {
		out.Copy(name, before)
		return out
	}
	old := before.Map(name)
	wanted, isMap := after[name].(schemas.Map)
	if !isMap && after[name] != nil {
		return out
	}
	if out[name] = keepAt(path[1:], old, wanted); old == nil && len(out[name].(schemas.Map)) == 0 {
		delete(out, name)
	}
	return out
}

// protect blocks a change that would destroy a protected object, and shows when protection is set or lifted.
func (w *planning) protect(e *entry) {
	change := e.change
	recorded := e.record != nil && e.record.Protected
	wanted := e.resource != nil && e.resource.Protected
	var destroys bool
	switch change.Action {
	case schemas.Delete:
		destroys = !e.record.Retired
	case schemas.Forget:
		destroys = !w.released(e)
	case schemas.Replace:
		destroys = true
	case schemas.NoOp, schemas.Update:
		if change.Reprotected = e.resource != nil && recorded != wanted; change.Reprotected && wanted {
			change.Notes = append(change.Notes, "prevent_destroy is set")
		} else if change.Reprotected {
			change.Notes = append(change.Notes, "prevent_destroy is lifted")
		}
	}
	if destroys && w.protected(e) {
		change.Blocked = "prevent_destroy protects it: apply " + change.Block + " without prevent_destroy, and with nothing that destroys it, first"
	}
}

// protectedRecords returns the records, with the protection that the spec gives their objects and no apply has written yet.
func (p *Planner) protectedRecords() (records []schemas.Record) {
	for _, e := range p.entries {
		if e.record != nil {
			record := *e.record
			record.Protected = record.Protected || e.resource != nil && e.resource.Protected
			records = append(records, record)
		}
	}
	return records
}

// protected reports whether state or the spec protects an entry's object. A block's protection also covers the keys
// and the objects that have left it.
func (p *Planner) protected(e *entry) bool {
	if e.record != nil && e.record.Protected {
		return true
	}
	if e.resource != nil {
		return e.resource.Protected
	}
	return !e.kind.Hashed && !e.kind.Versioned && !e.kind.Foreign && slices.ContainsFunc(p.desired.Protect, e.matches)
}

// Refusal returns why the plan may not be applied, if there is a reason.
func (p *Plan) Refusal() error {
	var reasons *multierror.Error
	for _, change := range p.Changes {
		if change.Blocked != "" {
			reasons = multierror.Append(reasons, fmt.Errorf("will not %s %s, because %s", change.Action, change.Address, change.Blocked))
		}
	}
	for _, problem := range p.Problems {
		reasons = multierror.Append(reasons, fmt.Errorf("%s: %s", problem.Address, problem.Text))
	}
	return reasons.ErrorOrNil()
}

// countLossesOnce leaves a loss to the key, where its secret goes too and names the same.
func countLossesOnce(changes []*Change) {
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
