package planner

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
)

// refresh notes how the entry's record must change before any step runs.
func (d *Draft) refresh(e *Entry) {
	old := e.Record
	var current *schemas.Record
	if e.Change != nil {
		current = e.Change.Record
	}
	if old != nil && (current == nil || current.Key() != old.Key()) {
		d.Result.Dropped = append(d.Result.Dropped, old.Key())
	}
	if current != nil && (old == nil || e.Found || !sameRecord(*old, *current) || d.outdated(old)) {
		d.Result.Refreshed = append(d.Result.Refreshed, *current)
	}
}

// outdated reports whether state has a record in an earlier release's form.
func (d *Draft) outdated(record *schemas.Record) bool {
	stored, migrated := d.stored[record]
	return migrated && !storedAlike(stored, record.Attrs)
}

// storedAlike compares two values as state would hold them, so one that has become sensitive differs.
func storedAlike(a, b schemas.Value) bool {
	switch a := a.(type) {
	case schemas.Map:
		b, ok := b.(schemas.Map)
		return ok && maps.EqualFunc(a, b, storedAlike)
	case schemas.List:
		b, ok := b.(schemas.List)
		return ok && slices.EqualFunc(a, b, storedAlike)
	case schemas.Secret:
		return schemas.Equal(schemas.Secret{}, b)
	}
	return !schemas.HasSecret(b) && schemas.Equal(a, b)
}

func sameRecord(a, b schemas.Record) bool {
	if !storedAlike(a.Attrs, b.Attrs) {
		return false
	}
	a.Attrs, b.Attrs = nil, nil
	return reflect.DeepEqual(a, b)
}

func (d *Draft) planOutputs() error {
	if d.Result.Targeted {
		return nil
	}
	unclaimed := maps.Clone(d.in.Outputs)
	for _, output := range d.in.Desired.Outputs {
		after, err := schemas.Resolve(output.Value, d.planned)
		if err != nil {
			return fmt.Errorf("output %q: %w", output.Name, err)
		}
		before, existed := d.in.Outputs[output.Name]
		change := OutputChange{
			Name: output.Name, Action: schemas.NoOp, Before: before, After: after, Source: output.Value,
		}
		if !existed {
			change.Action = schemas.Create
		} else if !storedAlike(before, after) {
			if change.Action = schemas.Update; schemas.HasSecret(after) {
				change.Before = schemas.Secret{}
			}
		}
		d.Result.Outputs = append(d.Result.Outputs, change)
		delete(unclaimed, output.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(unclaimed)) {
		d.Result.Outputs = append(d.Result.Outputs,
			OutputChange{Name: name, Action: schemas.Delete, Before: unclaimed[name]})
	}
	return nil
}
