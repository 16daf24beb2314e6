package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/schemas"
)

// importing reports whether an import block is still to adopt the entry's object.
func (e *Entry) importing() bool {
	return e.Resource != nil && e.Resource.Import != "" && e.Record == nil
}

// checkName refuses a name that an object of someone else has, unless that object is to be imported.
func (d *Draft) checkName(e *Entry) {
	resource := e.Resource
	seen := d.Observed[e.WantedObject()]
	where := fmt.Sprintf("%s (%s)", resource.Block, schemas.Where(resource.Range))
	renamed := e.Record != nil && e.Record.ID != e.WantedID
	switch {
	case renamed && e.Change.AfterID == e.Record.ID: // the new name is ignored, so it is never used
	case renamed && resource.Import != "" && strings.HasSuffix("/"+e.WantedID, "/"+resource.Import):
		d.refuse(e, "the import names %s, but %s already has %s: remove the import block, or import to a new block",
			resource.Import, where, e.Record.ID)
	case seen.Err != nil && renamed:
		d.cannotRead(e, seen.Err)
	case seen.Err != nil, seen.Skipped != "" && !e.importing():
	case e.importing() && !strings.HasSuffix("/"+e.WantedID, "/"+resource.Import):
		d.refuse(e, "the import names %s, but %s describes %s: make the two agree", resource.Import, where, e.WantedID)
	case e.importing() && seen.Skipped != "":
		d.refuse(e, "%s cannot be imported unseen: %s", e.WantedID, seen.Skipped)
	case e.importing() && !seen.Exists && !resource.ImportIfExists:
		d.refuse(e, "there is no %s to import: correct the id, or remove the import block to create it", e.WantedID)
	case e.importing() && !seen.Ours && seen.Mark.UID != "":
		d.Result.Notes = append(d.Result.Notes, Note{Address: e.Address(), Text: fmt.Sprintf(
			"it bears the mark of cluster %q, whose spec must let go of it with a removed block", seen.Mark.Cluster)})
	case e.importing(), !seen.Exists, seen.Ours:
	case d.stateLost: // one error about lost state covers all the taken names
	case seen.Mark.UID != "" && len(d.recorded) == 0:
		d.stateLost = true
		d.refuse(e, "%s was made by a cluster %q that this state does not know: if that is this cluster, "+
			"find its state, or run `slipway state recover`", e.WantedID, seen.Mark.Cluster)
	default:
		d.refuse(e, "%s exists, and this cluster did not make it: adopt it with an import block, delete it, "+
			"or use another name in %s",
			e.WantedID, where)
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
func (d *Draft) protect(e *Entry) {
	change := e.Change
	recorded := e.Record != nil && e.Record.Protected
	wanted := e.Resource != nil && e.Resource.Protected
	var destroys bool
	switch change.Action {
	case schemas.Delete:
		destroys = !e.Record.Retired
	case schemas.Forget:
		destroys = !d.LeftToUser(e)
	case schemas.Replace:
		destroys = true
	case schemas.NoOp, schemas.Update:
		if change.Reprotected = e.Resource != nil && recorded != wanted; change.Reprotected && wanted {
			change.Notes = append(change.Notes, "prevent_destroy is set")
		} else if change.Reprotected {
			change.Notes = append(change.Notes, "prevent_destroy is lifted")
		}
	}
	if destroys && d.Protected(e) {
		change.Blocked = "prevent_destroy protects it: apply " + change.Block +
			" without prevent_destroy, and with nothing that destroys it, first"
	}
}

// protectedRecords returns the records, with the protection that the spec gives their objects and no apply has written
// yet.
func (p *Planner) protectedRecords() (records []schemas.Record) {
	for _, e := range p.Entries {
		if e.Record != nil {
			record := *e.Record
			record.Protected = record.Protected || e.Resource != nil && e.Resource.Protected
			records = append(records, record)
		}
	}
	return records
}

// Protected reports whether state or the spec protects an entry's object. A block's protection also covers the keys
// and the objects that have left it.
func (p *Planner) Protected(e *Entry) bool {
	if e.Record != nil && e.Record.Protected {
		return true
	}
	if e.Resource != nil {
		return e.Resource.Protected
	}
	return !e.Kind.Hashed && !e.Kind.Versioned && !e.Kind.External &&
		slices.ContainsFunc(p.in.Desired.Protect, e.matches)
}

// Refusal returns why the plan may not be applied, if there is a reason.
func (p *Plan) Refusal() error {
	var reasons *multierror.Error
	for _, change := range p.Changes {
		if change.Blocked != "" {
			reasons = multierror.Append(reasons,
				fmt.Errorf("will not %s %s, because %s", change.Action, change.Address, change.Blocked))
		}
	}
	for _, problem := range p.Problems {
		reasons = multierror.Append(reasons, fmt.Errorf("%s: %s", problem.Address, problem.Text))
	}
	return reasons.ErrorOrNil()
}
