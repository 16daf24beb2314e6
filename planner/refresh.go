package planner

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/schemas"
)

// Observed is the answers to a Planner's queries.
type Observed map[schemas.Object]schemas.Observation

// ErrUnreadable is in the error of a plan that could not see everything.
var ErrUnreadable = errors.New("could not read")

// planning is the work of one call to Plan.
type planning struct {
	*Planner
	observed Observed
	plan     *Plan
	failures *multierror.Error
	// unread groups addresses by cause, since one failed call usually hides many objects.
	unread    map[string][]schemas.Address
	stateLost bool
	// kept holds the IDs of the backups and secrets that stay although they are not wanted.
	kept map[string]bool
	// needed names, for a resource, an object that was let go and needs it.
	needed map[schemas.Address]string
}

// Plan compares the spec, state and what was observed. Its error lists everything that stands in the way.
func (p *Planner) Plan(observed Observed) (*Plan, error) {
	w := &planning{Planner: p, observed: observed, unread: map[string][]schemas.Address{}, plan: &Plan{
		Project: p.desired.Project, Destroy: p.Destroy, Targeted: len(p.Targets) > 0,
		Continues: p.desired.Continues && len(p.Targets) == 0,
	}}
	w.joinAliases()
	w.findKept()
	w.trackLetGo()
	for _, e := range p.entries {
		if !e.selected {
			continue
		}
		if e.resource == nil {
			e.change = w.remove(e)
		} else if err := w.keep(e); err != nil {
			return nil, err
		}
		w.refresh(e)
		if e.change != nil {
			w.keepGround(e.change)
			w.protect(e)
			e.change.Unfinished = e.record != nil && e.record.Pending != nil
			w.plan.Changes = append(w.plan.Changes, e.change)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(w.unread)) {
		which := w.unread[cause][0].String()
		if more := len(w.unread[cause]) - 1; more > 0 {
			which += fmt.Sprintf(" and %d more", more)
		}
		w.failures = multierror.Append(w.failures, fmt.Errorf("%w %s: %s", ErrUnreadable, which, cause))
	}
	if w.failures != nil {
		return nil, w.failures
	}
	for _, text := range p.desired.Notes {
		w.plan.Notes = append(w.plan.Notes, Note{Text: text})
	}
	w.guardEtcd()
	w.guardWorkers()
	w.guardCalico()
	countLossesOnce(w.plan.Changes)
	w.plan.Steps = schedule(w.plan)
	return w.plan, w.planOutputs()
}

// look returns what was seen of the entry's object, with the attributes that only state knows filled in.
func (w *planning) look(e *entry) (id string, seen schemas.Observation) {
	var remembered schemas.Attrs
	if e.record != nil {
		id, remembered = e.record.ID, e.record.Attrs
	} else {
		id, remembered = e.draftID, e.change.After
	}
	seen, asked := w.observed[schemas.Object{Type: e.kind.Type, ID: id}]
	seen.Ours = seen.Ours || e.importing()
	if seen.Skipped != "" {
		w.plan.Notes = append(w.plan.Notes, Note{e.address(), "not checked: " + seen.Skipped, schemas.Skipped})
	}
	if !asked || seen.Err != nil || seen.Skipped != "" {
		// State stands in, so that planning goes on and finds every other fault.
		return id, schemas.Observation{Err: seen.Err, Exists: e.record != nil, Ours: true, Attrs: remembered}
	}
	if seen.Exists && seen.Ours {
		seen.Attrs = e.kind.Normalize(seen.Attrs)
		for _, attribute := range e.kind.Attributes {
			if attribute.Local {
				seen.Attrs.Copy(attribute.Name, remembered)
			}
		}
	}
	if seen.Note != "" && (seen.Topic != schemas.Expiring || e.resource != nil) {
		w.plan.Notes = append(w.plan.Notes, Note{e.address(), seen.Note, seen.Topic})
	}
	w.noteDrift(e, seen)
	return id, seen
}

func (w *planning) noteDrift(e *entry, seen schemas.Observation) {
	if e.record == nil || e.record.Pending != nil {
		return
	}
	drift := Drift{Address: e.record.Address, Kind: e.kind, Block: e.record.Block, ID: e.record.ID, Recorded: maps.Clone(e.record.Attrs)}
	if seen.Exists && seen.Ours {
		drift.Live, drift.ChangedBy = seen.Attrs, seen.ChangedBy
		if e.kind.Adjust != nil {
			e.kind.Adjust(drift.Live, drift.Recorded)
		}
		if e.resource != nil && e.resource.Seeded || len(differing(e.kind, drift.Recorded, drift.Live)) == 0 {
			return
		}
		drift.Recorded = e.record.Attrs
	}
	w.plan.Drift = append(w.plan.Drift, drift)
}

// repairing reports whether this plan works on the object that another lives in, which explains why that other
// cannot be read now.
func (w *planning) repairing(home schemas.Address) bool {
	e := w.wanted[home]
	return e != nil && e.change != nil && e.change.Action != schemas.NoOp
}

// refuse notes something that stands in the plan's way.
func (w *planning) refuse(e *entry, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if w.Tolerant {
		w.plan.Problems = append(w.plan.Problems, Note{Address: e.address(), Text: text})
		return
	}
	w.failures = multierror.Append(w.failures, fmt.Errorf("%s: %s", e.address(), text))
}

func (w *planning) cannotRead(e *entry, cause error) {
	if w.Tolerant {
		w.refuse(e, "%s: %s", ErrUnreadable, cause)
		return
	}
	w.unread[cause.Error()] = append(w.unread[cause.Error()], e.address())
}

// refresh notes how the entry's record must change before any step runs.
func (w *planning) refresh(e *entry) {
	old := e.record
	var current *schemas.Record
	if e.change != nil {
		current = e.change.Record
	}
	if old != nil && (current == nil || current.Key() != old.Key()) {
		w.plan.Dropped = append(w.plan.Dropped, old.Key())
	}
	if current != nil && (old == nil || e.found || !sameRecord(*old, *current) || w.outdated(old)) {
		w.plan.Refreshed = append(w.plan.Refreshed, *current)
	}
}

// outdated reports whether state has a record in an earlier release's form.
func (w *planning) outdated(record *schemas.Record) bool {
	stored, migrated := w.stored[record]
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

func (w *planning) planOutputs() error {
	if w.plan.Targeted {
		return nil
	}
	unclaimed := maps.Clone(w.outputs)
	for _, output := range w.desired.Outputs {
		after, err := schemas.Resolve(output.Value, w.planned)
		if err != nil {
			return fmt.Errorf("output %q: %w", output.Name, err)
		}
		before, existed := w.outputs[output.Name]
		change := OutputChange{Name: output.Name, Action: schemas.NoOp, Before: before, After: after, Source: output.Value}
		if !existed {
			change.Action = schemas.Create
		} else if !storedAlike(before, after) {
			if change.Action = schemas.Update; schemas.HasSecret(after) {
				change.Before = schemas.Secret{}
			}
		}
		w.plan.Outputs = append(w.plan.Outputs, change)
		delete(unclaimed, output.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(unclaimed)) {
		w.plan.Outputs = append(w.plan.Outputs, OutputChange{Name: name, Action: schemas.Delete, Before: unclaimed[name]})
	}
	return nil
}
