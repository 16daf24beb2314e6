package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// planned is the schemas.Lookup of the changes decided so far.
func (w *planning) planned(ref schemas.Ref) schemas.Value {
	change := w.wanted[ref.Address].change
	switch {
	case ref.Attr != schemas.IDAttr:
		return change.After[ref.Attr]
	case change.AfterID == "":
		return schemas.Unknown{}
	}
	return schemas.String(change.AfterID)
}

// keep decides what happens to a resource that the spec wants.
func (w *planning) keep(e *entry) error {
	after, err := e.resolve(w.planned)
	if err != nil {
		return err
	}
	resource := e.resource
	change := &Change{Address: resource.Address, Kind: e.kind, Block: resource.Block, Resource: resource, After: after}
	e.change = change

	id, seen := w.look(e)
	if seen.Err != nil && (w.Tolerant || !w.repairing(resource.Within)) {
		w.cannotRead(e, seen.Err)
	}

	if seen.Exists && seen.Ours {
		change.BeforeID, change.Before, change.Imported = id, seen.Attrs, e.importing()
		w.compare(e, seen)
	} else {
		w.create(e, seen)
	}
	if change.Action != schemas.NoOp {
		change.Risks = append(change.Risks, resource.Risks...)
	}
	if change.AfterID = id; change.Action == schemas.Create || change.Action == schemas.Replace {
		if change.AfterID, err = e.kind.ID(w.desired.Project, change.After); err != nil {
			return err
		}
		change.CreateFirst = change.Action == schemas.Replace && (e.kind.Versioned || e.kind.CreateFirst && change.AfterID != id)
	}
	w.checkName(e)
	return nil
}

func (w *planning) create(e *entry, seen schemas.Observation) {
	change := e.change
	change.Action = schemas.Create
	foreseen := seen.Foreseen
	if e.record != nil && e.record.Pending == nil {
		change.Reason = "it was deleted outside Slipway"
		// What depends on the old object must be redone for the new one, even if that will look the same.
		foreseen = nil
		if e.kind.Versioned {
			change.Loses = e.record.Holds // machines still use the old one, until this supersedes it
		}
	}
	if e.unrecorded != "" {
		foreseen, change.Reason = schemas.Attrs{"version": schemas.String(e.unrecorded)}, "its secret has it already, from a run that was cut off"
	}
	renew(change, foreseen)
}

// renew makes After that of a new object.
func renew(change *Change, foreseen schemas.Attrs) {
	for _, attribute := range change.Kind.Attributes {
		if attribute.Computed {
			change.After[attribute.Name] = cmp.Or[schemas.Value](foreseen[attribute.Name], schemas.Unknown{})
		}
	}
	if change.Kind.Adjust != nil {
		change.Kind.Adjust(change.Before, change.After)
	}
}

// compare decides between nothing, an update and a replacement for an object that exists.
func (w *planning) compare(e *entry, seen schemas.Observation) {
	change, kind := e.change, e.kind
	for _, attribute := range kind.Attributes {
		if attribute.Computed {
			change.After.Copy(attribute.Name, change.Before)
		}
	}
	for _, path := range e.resource.Ignore {
		change.After = keepAt(path, change.Before, change.After)
	}
	grown := e.keepGrown()
	remade := w.remade(e)
	if kind.Adjust != nil {
		kind.Adjust(change.Before, change.After)
	}
	// An object made again under its old name is a new one to whatever uses it.
	probe := maps.Clone(change.After)
	for name := range remade {
		probe[name] = schemas.Unknown{}
	}
	changed := differing(kind, change.Before, probe)
	if len(changed) > 0 {
		change.ReplacePaths = forcing(kind, change.Before, probe)
	}
	for _, name := range changed {
		change.Restarts = change.Restarts || kind.Attribute(name).Restart
		if note := e.resource.Notes[name]; note != "" && change.ReplacePaths == nil {
			change.Notes = append(change.Notes, note)
		}
		if kind.Attribute(name).Fixed {
			change.Blocked = "its " + name + " cannot change while the cluster lives: change the spec back, or build a new cluster"
		}
	}
	change.Restarts = change.Restarts || e.resource.Member && kinds.Reboots(change.Before, change.After)

	w.choose(e, seen, changed, remade)
	switch {
	case change.Action == schemas.Replace && !kind.Versioned:
		noteWork(change, seen, nil)
	case change.Action == schemas.Replace, !noteWork(change, seen, change.After):
	case kind.Versioned:
		change.Action, change.Reason, change.Notes = schemas.Replace, change.Risks[0].Text, nil
	default:
		change.Action = schemas.Update
	}
	for _, name := range grown {
		if asked := e.resource.Asked[name]; change.Action == schemas.Replace {
			change.After[name] = schemas.Int(asked)
		} else {
			change.Notes = append(change.Notes, fmt.Sprintf("its disk has grown to %d GB, and stays so: only a new one would have the spec's %d", change.After[name], asked))
		}
	}
	if change.Action == schemas.Update {
		noteEffects(change, seen, change.After)
	}
	// A member whose disk or subnetwork is made anew must be gone first, and so cannot wait for its turn.
	change.Rolled = e.resource.Member && (change.Restarts || change.Action == schemas.Replace) &&
		!slices.ContainsFunc(keys(remade), func(name string) bool { return kind.Attribute(name).Replace })
	if change.Rolled {
		change.Notes = append(change.Notes, "members go down one at a time, each only while the others are well, after a snapshot of etcd")
	}
	record := schemas.Record{Address: change.Address, ID: change.BeforeID, Attrs: change.Before, Place: e.resource.Place}
	if e.record != nil && e.record.Address != change.Address {
		change.MovedFrom = e.record.Address
	}
	switch {
	case change.Action == schemas.NoOp:
		record.Attrs = change.After
	case e.record != nil:
		record.Attrs, record.Place, record.Pending = e.record.Attrs, e.record.Place, e.record.Pending
		record.Naming = e.resource.Naming // which must follow a move, whether or not the step succeeds
	}
	change.Record = &record
	if change.Action == schemas.Replace {
		change.Restarts, change.Loses = false, cmp.Or(seen.Holds, record.Holds)
		if !w.replacing[change.Address] {
			change.Loses = cmp.Or(change.Loses, e.resource.ReplaceLoses)
		}
		if !kind.Versioned {
			seen.Foreseen = nil
		}
		renew(change, seen.Foreseen)
	}
}

// keepGrown keeps each size that is above the spec's, unless the spec has lowered it. It returns those that the spec sets.
func (e *entry) keepGrown() (set []string) {
	for name, asked := range e.resource.Asked {
		live := e.change.Before.Int(name)
		byDefault := slices.Contains(e.resource.Floors, name)
		var former int64
		if e.record != nil {
			former = e.record.Attrs.Int(name)
			former = cmp.Or(e.record.Asked[name], former)
		}
		if wanted := e.change.After.Int(name); live <= wanted || !byDefault && asked < former {
			continue
		}
		if e.change.After[name] = schemas.Int(live); !byDefault {
			set = append(set, name)
		}
	}
	return set
}

func (w *planning) choose(e *entry, seen schemas.Observation, changed []string, remade map[string]schemas.Address) {
	change := e.change
	// only finds the remade object behind an attribute that shows no difference of its own.
	only := func(name string) (schemas.Address, bool) {
		cause, ok := remade[name]
		return cause, ok && schemas.Equal(change.Before[name], change.After[name])
	}
	change.Action = schemas.Replace
	switch {
	case len(change.ReplacePaths) > 0:
		change.Cause, change.Reason = CannotUpdate, dotted(change.ReplacePaths)+" cannot change in place"
		if cause, ok := only(change.ReplacePaths[0][0]); ok {
			change.Cause, change.Reason = ByTriggers, "it uses "+cause.String()+", which is made anew"
		}
		return
	case w.replacing[change.Address]:
		change.Cause, change.Reason = ByRequest, "--replace names it"
		return
	case w.UpdateImages && e.kind.Versioned && slices.ContainsFunc(keys(seen.Foreseen), func(name string) bool {
		return !schemas.Equal(seen.Foreseen[name], change.Before[name])
	}):
		change.Cause, change.Reason = ByRequest, "--update-images found a newer one"
		return
	}
	change.Action = schemas.Update
	switch {
	case seen.Err != nil:
		change.Reason = "it cannot be read until " + e.resource.Within.String() + " is back, so it is applied again"
	case len(changed) > 0:
		if cause, ok := only(changed[0]); ok {
			change.Reason = "it uses " + cause.String() + ", which is made anew"
			if w.wanted[cause].change.Restarts {
				change.Reason = "it waits for " + cause.String() + ", which restarts"
			}
		}
	case seen.Unready != "":
		change.Reason = seen.Unready
	case e.kind == kinds.ObjectKind && e.record == nil && seen.Mark.UID == "":
		change.Reason = "it exists, and Slipway now takes it over"
	case e.kind.Awaited && (e.record == nil || e.record.Pending != nil):
		change.Reason = "the last apply did not see it become ready"
	case e.kind == kinds.ControlPlaneKind && w.memberLeaves():
		change.Reason = "a member must leave etcd"
	default:
		change.Action = schemas.NoOp
	}
}

// noteWork adds what must be done to machines, and reports whether there is anything.
func noteWork(change *Change, seen schemas.Observation, wanted schemas.Attrs) bool {
	if seen.Work != nil {
		change.Risks = seen.Work(wanted)
	}
	for _, work := range change.Risks {
		change.Notes = append(change.Notes, work.Text)
	}
	return len(change.Risks) > 0
}

func noteEffects(change *Change, seen schemas.Observation, wanted schemas.Attrs) {
	if seen.Effects == nil {
		return
	}
	effects := seen.Effects(wanted)
	if change.deletes = effects.Deletes; effects.Note != "" {
		change.Notes = append(change.Notes, effects.Note)
	}
}

// remade returns the attributes that name an object which this plan makes, with that object's address.
func (w *planning) remade(e *entry) map[string]schemas.Address {
	remade := map[string]schemas.Address{}
	for name, value := range e.resource.Attrs {
		schemas.References(value, func(ref schemas.Ref) {
			a, attr := ref.Address, ref.Attr
			used := w.wanted[a].change
			// What waits for a machine waits again when that restarts.
			anew := used.Action == schemas.Create || used.Action == schemas.Replace || used.Restarts && e.kind.Awaited
			if first, found := remade[name]; attr == schemas.IDAttr && anew && (!found || a.Compare(first) < 0) {
				remade[name] = a
			}
		})
	}
	return remade
}

// remove decides what happens to a record that the spec no longer wants. It returns nil if the object is gone.
func (w *planning) remove(e *entry) *Change {
	record := *e.record
	// Another object may be moving to its address.
	record.Retired = record.Retired || w.wanted[record.Address] != nil
	change := &Change{
		Address: record.Address, Kind: e.kind, Block: record.Block, Action: schemas.Delete, Retired: record.Retired,
		BeforeID: record.ID, Before: record.Attrs, Record: &record,
	}
	if record.Retired {
		change.Reason = "it has been replaced"
	} else if !w.Destroy {
		change.Cause = NotInSpec
	}
	if w.forgotten(e) {
		change.Action = schemas.Forget
		return change
	}
	if e.kind == kinds.LeftoverKind {
		change.Reason = record.Attrs.Text("proof")
	}
	_, seen := w.look(e)
	switch {
	case seen.Err != nil && !w.Tolerant && w.repairing(record.Within):
		// Unseen, it may hold data.
		change.Action, change.Cause, change.After, change.AfterID = schemas.NoOp, "", record.Attrs, record.ID
		change.Notes = []string{"cannot be read until " + record.Within.String() + " is back, so the next apply deletes it"}
		return change
	case seen.Err != nil:
		w.cannotRead(e, seen.Err)
	case !seen.Exists || !seen.Ours:
		return nil
	case w.spare(change):
		return change
	}
	change.Before, change.Loses = seen.Attrs, cmp.Or(seen.Holds, record.Holds)
	noteWork(change, seen, nil)
	noteEffects(change, seen, nil)
	return change
}

// differing returns the names of the configured attributes that are not equal.
func differing(kind *schemas.Kind, before, after schemas.Attrs) (names []string) {
	for _, attribute := range kind.Attributes {
		if !attribute.Computed && !schemas.Equal(before[attribute.Name], after[attribute.Name]) {
			names = append(names, attribute.Name)
		}
	}
	return names
}

// forcing returns the paths whose change needs a new object.
func forcing(kind *schemas.Kind, before, after schemas.Attrs) (paths [][]string) {
	for _, name := range differing(kind, before, after) {
		if kind.Attribute(name).Replace {
			paths = append(paths, []string{name})
		}
	}
	if kind.Forces != nil {
		paths = append(paths, kind.Forces(before, after)...)
	}
	slices.SortFunc(paths, slices.Compare)
	return slices.CompactFunc(paths, slices.Equal)
}

func dotted(paths [][]string) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = strings.Join(path, ".")
	}
	return strings.Join(names, ", ")
}

func keys[V any](m map[string]V) []string { return slices.Collect(maps.Keys(m)) }
