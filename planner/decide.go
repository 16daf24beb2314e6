package planner

import (
	"cmp"

	"github.com/slipway-dev/slipway/schemas"
)

// planned is the schemas.Lookup of the changes decided so far.
func (d *Draft) planned(ref schemas.Ref) schemas.Value {
	change := d.wanted[ref.Address].Change
	switch {
	case ref.Attr != schemas.IDAttr:
		return change.After[ref.Attr]
	case change.AfterID == "":
		return schemas.Unknown{}
	}
	return schemas.String(change.AfterID)
}

// decideWanted decides what happens to a resource that the spec wants.
func (d *Draft) decideWanted(e *Entry) error {
	after, err := e.Kind.Resolve(e.Resource, d.planned)
	if err != nil {
		return err
	}
	resource := e.Resource
	change := &Change{Address: resource.Address, Kind: e.Kind, Block: resource.Block, Resource: resource, After: after}
	e.Change, change.StepAfter = change, e.StepAfter

	id, seen := d.observation(e)
	if seen.Err != nil && (d.Tolerant || !d.repairing(resource.Within)) {
		d.cannotRead(e, seen.Err)
	}

	if seen.Exists && seen.Ours {
		change.BeforeID, change.Before, change.Imported = id, seen.Attrs, e.importing()
		d.compare(e, seen)
	} else {
		d.create(e, seen)
	}
	if change.Action != schemas.NoOp {
		change.Risks = append(change.Risks, resource.Risks...)
	}
	if change.AfterID = id; change.Action == schemas.Create || change.Action == schemas.Replace {
		if change.AfterID, err = e.Kind.ID(d.in.Desired.Project, change.After); err != nil {
			return err
		}
		change.CreateFirst = change.Action == schemas.Replace &&
			(e.Kind.Versioned || e.Kind.CreateFirst && change.AfterID != id)
	}
	d.checkName(e)
	return nil
}

func (d *Draft) create(e *Entry, seen schemas.Observation) {
	change := e.Change
	change.Action = schemas.Create
	predicted := seen.Predicted
	if e.Record != nil && e.Record.Pending == nil {
		change.Reason = "it was deleted outside Slipway"
		// Leave the computed attributes unknown, so that everything which used the old object is updated too.
		predicted = nil
		if e.Kind.Versioned {
			change.Loses = e.Record.Holds // machines still use the old one, until this supersedes it
		}
	}
	if e.Unrecorded != nil {
		predicted, change.Reason = e.Unrecorded, "its secret has it already, from a run that was cut off"
	}
	asNew(change, predicted)
}

// asNew resets the computed attributes of After to those of a new object.
func asNew(change *Change, predicted schemas.Attrs) {
	for _, attribute := range change.Kind.Attributes {
		if attribute.Computed {
			change.After[attribute.Name] = cmp.Or[schemas.Value](predicted[attribute.Name], schemas.Unknown{})
		}
	}
	if change.Kind.MergeLive != nil {
		change.Kind.MergeLive(change.Before, change.After)
	}
}

// decideUnwanted decides what happens to a record that the spec no longer wants. It returns nil if the object is gone.
func (d *Draft) decideUnwanted(e *Entry) *Change {
	record := *e.Record
	// Another object may be moving to its address.
	record.Retired = record.Retired || d.wanted[record.Address] != nil
	change := &Change{
		Address: record.Address, Kind: e.Kind, Block: record.Block, Action: schemas.Delete, Retired: record.Retired,
		BeforeID: record.ID, Before: record.Attrs, Record: &record,
	}
	if record.Retired {
		change.Reason = "it has been replaced"
	} else if !d.Destroy {
		change.Cause = NotInSpec
	}
	if d.Forgotten(e) {
		change.Action = schemas.Forget
		return change
	}
	_, seen := d.observation(e)
	switch {
	case seen.Err != nil && !d.Tolerant && d.repairing(record.Within):
		change.Cancel() // it may hold data, which the plan could not show
		change.Notes = []string{
			"cannot be read until " + record.Within.String() + " is back, so the next apply deletes it",
		}
		return change
	case seen.Err != nil:
		d.cannotRead(e, seen.Err)
	case !seen.Exists || !seen.Ours:
		return nil
	case e.Retained:
		change.Cancel()
		return change
	}
	change.Before, change.Loses = seen.Attrs, cmp.Or(seen.Holds, record.Holds)
	noteWork(change, seen, nil)
	noteEffects(change, seen, nil)
	return change
}
