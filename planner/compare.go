package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// compare decides between nothing, an update and a replacement for an object that exists.
func (d *Draft) compare(e *Entry, seen schemas.Observation) {
	change, kind := e.Change, e.Kind
	for _, attribute := range kind.Attributes {
		if attribute.Computed {
			change.After.Copy(attribute.Name, change.Before)
		}
	}
	for _, path := range e.Resource.Ignore {
		change.After = keepAt(path, change.Before, change.After)
	}
	grown := e.keepGrown()
	remade := d.remade(e)
	change.Remade = keys(remade)
	if kind.MergeLive != nil {
		kind.MergeLive(change.Before, change.After)
	}
	// A reference to an object that is made again counts as changed, even if that keeps its name.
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
		if note := e.Resource.Notes[name]; note != "" && change.ReplacePaths == nil {
			change.Notes = append(change.Notes, note)
		}
		if kind.Attribute(name).Fixed {
			change.Blocked = "its " + name +
				" cannot change while the cluster lives: change the spec back, or build a new cluster"
		}
	}

	d.choose(e, seen, changed, remade)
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
		if asked := e.Resource.RequestedSizes[name]; change.Action == schemas.Replace {
			change.After[name] = schemas.Int(asked)
		} else {
			change.Notes = append(change.Notes,
				fmt.Sprintf("its disk has grown to %d GB, and stays so: only a new one would have the spec's %d",
					change.After[name], asked))
		}
	}
	if change.Action == schemas.Update {
		noteEffects(change, seen, change.After)
	}
	record := schemas.Record{
		Address: change.Address, ID: change.BeforeID, Attrs: change.Before, Place: e.Resource.Place,
	}
	if e.Record != nil && e.Record.Address != change.Address {
		change.MovedFrom = e.Record.Address
	}
	switch {
	case change.Action == schemas.NoOp:
		record.Attrs = change.After
	case e.Record != nil:
		record.Attrs, record.Place, record.Pending = e.Record.Attrs, e.Record.Place, e.Record.Pending
		record.Naming = e.Resource.Naming // a move is recorded even if the step fails
	}
	change.Record = &record
	if change.Action == schemas.Replace {
		change.Restarts, change.Loses = false, cmp.Or(seen.Holds, record.Holds)
		if !d.replacing[change.Address] {
			change.Loses = cmp.Or(change.Loses, e.Resource.ReplaceLoses)
		}
		if !kind.Versioned {
			seen.Predicted = nil
		}
		asNew(change, seen.Predicted)
	}
}

// keepGrown keeps each live size that is above the spec's, unless the spec has lowered it since the last apply.
// It returns the names of the kept sizes that the spec sets itself.
func (e *Entry) keepGrown() (set []string) {
	for name, asked := range e.Resource.RequestedSizes {
		live := e.Change.Before.Int(name)
		byDefault := slices.Contains(e.Resource.GrowOnly, name)
		var former int64
		if e.Record != nil {
			former = cmp.Or(e.Record.RequestedSizes[name], e.Record.Attrs.Int(name))
		}
		if wanted := e.Change.After.Int(name); live <= wanted || !byDefault && asked < former {
			continue
		}
		if e.Change.After[name] = schemas.Int(live); !byDefault {
			set = append(set, name)
		}
	}
	return set
}

// choose sets the action for an object that exists, and its reason.
func (d *Draft) choose(e *Entry, seen schemas.Observation, changed []string, remade map[string]schemas.Address) {
	change := e.Change
	// remadeOnly returns the remade object that an attribute refers to, if the attribute has no other change.
	remadeOnly := func(name string) (schemas.Address, bool) {
		cause, ok := remade[name]
		return cause, ok && schemas.Equal(change.Before[name], change.After[name])
	}
	change.Action = schemas.Replace
	switch {
	case len(change.ReplacePaths) > 0:
		change.Cause, change.Reason = CannotUpdate, dotted(change.ReplacePaths)+" cannot change in place"
		if cause, ok := remadeOnly(change.ReplacePaths[0][0]); ok {
			change.Cause, change.Reason = ByTriggers, "it uses "+cause.String()+", which is made anew"
		} else if cause := d.indirectCause(e, changed); cause != "" {
			change.Reason += ", and " + cause
		}
		return
	case d.replacing[change.Address]:
		change.Cause, change.Reason = ByRequest, "--replace names it"
		return
	case d.UpdateImages && e.Kind.Versioned && slices.ContainsFunc(keys(seen.Predicted), func(name string) bool {
		return !schemas.Equal(seen.Predicted[name], change.Before[name])
	}):
		change.Cause, change.Reason = ByRequest, "--update-images found a newer one"
		return
	}
	change.Action = schemas.Update
	switch {
	case seen.Err != nil:
		change.Reason = "it cannot be read until " + e.Resource.Within.String() + " is back, so it is applied again"
	case len(changed) > 0:
		if cause, ok := remadeOnly(changed[0]); ok {
			change.Reason = "it uses " + cause.String() + ", which is made anew"
			if d.wanted[cause].Change.Restarts {
				change.Reason = "it waits for " + cause.String() + ", which restarts"
			}
		} else {
			change.Reason = d.indirectCause(e, changed)
		}
	case seen.Unready != "":
		change.Reason = seen.Unready
	case e.Kind.Adopts && e.Record == nil && seen.Mark.UID == "":
		change.Reason = "it exists, and Slipway now takes it over"
	case e.Kind.Awaited && (e.Record == nil || e.Record.Pending != nil):
		change.Reason = "the last apply did not see it become ready"
	case e.UpdateBecause != "":
		change.Reason = e.UpdateBecause
	default:
		change.Action = schemas.NoOp
	}
}

// indirectCause explains a change that was not written in the resource's own block, if it can tell.
func (d *Draft) indirectCause(e *Entry, changed []string) string {
	written := func(name string) bool { // state has no secret to compare with
		return schemas.HasSecret(e.Change.After[name]) || !schemas.Equal(e.Record.Attrs[name], e.Change.After[name])
	}
	if e.Record != nil && e.Record.Pending == nil && !slices.ContainsFunc(changed, written) {
		return "it was changed outside Slipway"
	}
	var causes []string
	for _, name := range changed {
		known := len(causes)
		schemas.References(e.Resource.Attrs[name], func(ref schemas.Ref) {
			if used := d.wanted[ref.Address]; used != nil && used.Change != nil && used.Change.alters(ref.Attr) {
				causes = append(causes, ref.Address.String())
			}
		})
		if len(causes) == known {
			return ""
		}
	}
	slices.Sort(causes)
	return "it follows the change of " + schemas.Some(slices.Compact(causes))
}

// alters reports whether a reference to that attribute gets another value.
func (c *Change) alters(attr string) bool {
	return c.Action != schemas.NoOp &&
		(attr == schemas.IDAttr && c.BeforeID != c.AfterID || !schemas.Equal(c.Before[attr], c.After[attr]))
}

// noteWork adds what must be done to machines, and reports whether there is anything.
func noteWork(change *Change, seen schemas.Observation, wanted schemas.Attrs) bool {
	if wanted != nil && change.StepAfter != nil {
		wanted = maps.Clone(wanted)
		maps.Copy(wanted, change.StepAfter)
	}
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
	if change.AlsoDeletes = effects.Deletes; effects.Note != "" {
		change.Notes = append(change.Notes, effects.Note)
	}
}

// remade returns the attributes that name an object which this plan makes, with that object's address.
func (d *Draft) remade(e *Entry) map[string]schemas.Address {
	remade := map[string]schemas.Address{}
	for name, value := range e.Resource.Attrs {
		schemas.References(value, func(ref schemas.Ref) {
			used := d.wanted[ref.Address].Change
			// A resource that waits for a machine must wait again when that machine restarts.
			anew := used.Action == schemas.Create || used.Action == schemas.Replace || used.Restarts && e.Kind.Awaited
			first, found := remade[name]
			if ref.Attr == schemas.IDAttr && anew && (!found || ref.Address.Compare(first) < 0) {
				remade[name] = ref.Address
			}
		})
	}
	return remade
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
