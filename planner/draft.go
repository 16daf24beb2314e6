package planner

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/schemas"
)

// Observed is the answers to a Planner's queries.
type Observed map[schemas.Object]schemas.Observation

// ErrUnreadable is in the error of a plan that could not see everything.
var ErrUnreadable = errors.New("could not read")

// Draft is a plan while it is being decided.
type Draft struct {
	*Planner
	Observed Observed
	Result   *Plan

	failures *multierror.Error
	// unread groups addresses by cause, since one failed call usually hides many objects.
	unread map[string][]schemas.Address
	// stateLost says that an object bears a cluster's mark although state is empty.
	stateLost bool
}

// Plan compares the spec, state and what was observed. Its error lists everything that stands in the way.
func (p *Planner) Plan(observed Observed) (*Plan, error) {
	desired, rules, targeted := p.in.Desired, p.in.Rules, len(p.Targets) > 0
	plan := &Plan{
		Project: desired.Project, Destroy: p.Destroy, Targeted: targeted, Continues: desired.Continues && !targeted,
	}
	d := &Draft{Planner: p, Observed: observed, Result: plan, unread: map[string][]schemas.Address{}}
	d.pairByUID()
	rules.Retain(d)
	for _, e := range p.Entries {
		if !e.Selected {
			continue
		}
		if e.Resource == nil {
			e.Change = d.decideUnwanted(e)
		} else if err := d.decideWanted(e); err != nil {
			return nil, err
		}
		d.refresh(e)
		if e.Change != nil {
			rules.Adjust(d, e)
			d.protect(e)
			e.Change.Unfinished = e.Record != nil && e.Record.Pending != nil
			plan.Changes = append(plan.Changes, e.Change)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(d.unread)) {
		which := d.unread[cause][0].String()
		if more := len(d.unread[cause]) - 1; more > 0 {
			which += fmt.Sprintf(" and %d more", more)
		}
		d.failures = multierror.Append(d.failures, fmt.Errorf("%w %s: %s", ErrUnreadable, which, cause))
	}
	if d.failures != nil {
		return nil, d.failures
	}
	for _, text := range desired.Notes {
		plan.Notes = append(plan.Notes, Note{Text: text})
	}
	rules.Guard(d)
	plan.Schedule()
	return plan, d.planOutputs()
}

// observation returns what was seen of the entry's object, with the attributes that only state knows filled in.
func (d *Draft) observation(e *Entry) (id string, seen schemas.Observation) {
	var remembered schemas.Attrs
	if e.Record != nil {
		id, remembered = e.Record.ID, e.Record.Attrs
	} else {
		id, remembered = e.WantedID, e.Change.After
	}
	seen, asked := d.Observed[schemas.Object{Type: e.Kind.Type, ID: id}]
	seen.Ours = seen.Ours || e.importing()
	if seen.Skipped != "" {
		d.Result.Notes = append(d.Result.Notes, Note{e.Address(), "not checked: " + seen.Skipped, schemas.Skipped})
	}
	if !asked || seen.Err != nil || seen.Skipped != "" {
		// Use the recorded attributes, so that planning goes on and reports every other error too.
		return id, schemas.Observation{Err: seen.Err, Exists: e.Record != nil, Ours: true, Attrs: remembered}
	}
	if seen.Exists && seen.Ours {
		seen.Attrs = e.Kind.Normalize(seen.Attrs)
		for _, attribute := range e.Kind.Attributes {
			if attribute.Local {
				seen.Attrs.Copy(attribute.Name, remembered)
			}
		}
	}
	if seen.Note != "" && (seen.Topic != schemas.Expiring || e.Resource != nil) {
		d.Result.Notes = append(d.Result.Notes, Note{e.Address(), seen.Note, seen.Topic})
	}
	d.noteDrift(e, seen)
	return id, seen
}

func (d *Draft) noteDrift(e *Entry, seen schemas.Observation) {
	if e.Record == nil || e.Record.Pending != nil {
		return
	}
	drift := Drift{
		Address: e.Record.Address, Kind: e.Kind, Block: e.Record.Block, ID: e.Record.ID,
		Recorded: maps.Clone(e.Record.Attrs),
	}
	if seen.Exists && seen.Ours {
		drift.Live, drift.ChangedBy = seen.Attrs, seen.ChangedBy
		if e.Kind.MergeLive != nil {
			e.Kind.MergeLive(drift.Live, drift.Recorded)
		}
		if e.Resource != nil && e.Resource.CreateOnly || len(differing(e.Kind, drift.Recorded, drift.Live)) == 0 {
			return
		}
		drift.Recorded = e.Record.Attrs
	}
	d.Result.Drift = append(d.Result.Drift, drift)
}

// repairing reports whether this plan changes a parent, which explains why the objects in it cannot be read now.
func (d *Draft) repairing(parent schemas.Address) bool {
	e := d.wanted[parent]
	return e != nil && e.Change != nil && e.Change.Action != schemas.NoOp
}

// refuse adds an error to the plan, or a problem if it is Tolerant.
func (d *Draft) refuse(e *Entry, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if d.Tolerant {
		d.Result.Problems = append(d.Result.Problems, Note{Address: e.Address(), Text: text})
		return
	}
	d.failures = multierror.Append(d.failures, fmt.Errorf("%s: %s", e.Address(), text))
}

func (d *Draft) cannotRead(e *Entry, cause error) {
	if d.Tolerant {
		d.refuse(e, "%s: %s", ErrUnreadable, cause)
		return
	}
	d.unread[cause.Error()] = append(d.unread[cause.Error()], e.Address())
}
