package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
)

// task is one step while it runs, and that step's schemas.Monitor.
type task struct {
	*run
	planner.Step
	began time.Time
	// waits counts the calls of Wait under way, since all of a step's goroutines share its one slot.
	waitsMu sync.Mutex
	waits   int
}

func (r *run) step(ctx context.Context, step planner.Step) error {
	if r.slots.Acquire(r.Stop, 1) != nil {
		return r.skip(step)
	}
	defer r.slots.Release(1)
	if step.Action == schemas.Forget {
		return r.write(nil, []schemas.RecordKey{step.Change.Record.Key()})
	}
	t := &task{run: r, Step: step, began: time.Now()}
	t.tell(Started, "")
	do := t.put
	switch step.Action {
	case schemas.Delete:
		do = t.delete
	case schemas.Empty:
		do = t.empty
	}
	err := do(ctx)
	switch {
	case err == nil:
		t.tell(Done, "")
	case r.Stop.Err() != nil && errors.Is(err, context.Canceled):
		t.tell(Failed, "interrupted")
		return errSkipped
	default:
		t.tell(Failed, err.Error())
	}
	return err
}

// put creates or updates.
func (t *task) put(ctx context.Context) error {
	change := t.Change
	after, err := t.complete()
	if err != nil {
		return err
	}
	step := schemas.Step{ID: change.AfterID, After: after}
	if step.ID == "" {
		if step.ID, err = change.Kind.ID(t.plan.Project, after); err != nil {
			return err
		}
	}
	record := schemas.Record{Address: change.Address, ID: step.ID, Attrs: after, Place: change.Resource.Place}
	intent := []schemas.Record{record}
	switch {
	case t.Action != schemas.Create:
		step.Before, step.Restart, intent[0] = change.Before, change.Restarts, *change.Record
		intent[0].Attrs = withPendingEntries(change.Kind, change.Record.Attrs, after)
	case change.CreateFirst && (step.ID == change.BeforeID || change.Kind.Versioned):
		intent[0] = *change.Record // the old record stays until the new object exists
	case change.CreateFirst:
		retired := *change.Record
		retired.Retired = true
		intent = append(intent, retired)
	}

	step.Before, step.After = overridden(step.Before, change.StepBefore), overridden(after, change.StepAfter)
	attrs, err := t.call(ctx, step, intent)
	if attrs == nil {
		return err
	}
	record.Attrs = change.Kind.Normalize(attrs)
	for _, attribute := range change.Kind.Attributes {
		if attribute.Local || change.StepAfter[attribute.Name] != nil {
			record.Attrs.Copy(attribute.Name, after)
		}
	}
	if err != nil {
		record.Pending = intent[0].Pending
	}
	return errors.Join(err, t.write([]schemas.Record{record}, nil))
}

// overridden returns attrs with some of them replaced.
func overridden(attrs, overrides schemas.Attrs) schemas.Attrs {
	if len(overrides) == 0 {
		return attrs
	}
	out := maps.Clone(overrides)
	for name, value := range attrs {
		out[name] = cmp.Or(out[name], value)
	}
	return out
}

// withPendingEntries adds the entries of Shared attributes that an update will write to the recorded ones. If the
// update is killed and the spec then drops those entries, the next plan must know that they are ours to remove.
func withPendingEntries(kind *schemas.Kind, recorded, after schemas.Attrs) schemas.Attrs {
	claimed := schemas.Attrs{}
	maps.Copy(claimed, recorded)
	for name, value := range after {
		if !kind.Attribute(name).Shared {
			continue
		}
		switch value := value.(type) {
		case schemas.List:
			old := recorded.List(name)
			claimed[name] = slices.Concat(old, value)
		case schemas.Map:
			old := recorded.Map(name)
			both := maps.Clone(value)
			maps.Copy(both, old)
			claimed[name] = both
		}
	}
	return kind.Normalize(claimed)
}

// complete returns the planned attributes with the unknown ones filled in. The others are the plan's promise.
func (t *task) complete() (schemas.Attrs, error) {
	change := t.Change
	after := schemas.Attrs{}
	for name, value := range change.After {
		if !schemas.HasUnknown(value) {
			after[name] = value
			continue
		}
		if change.Kind.Attribute(name).Computed {
			continue
		}
		resolved, err := t.resolve(change.Resource.Attrs[name])
		if err != nil {
			return nil, err
		}
		if value = fill(value, resolved); schemas.HasUnknown(value) {
			return nil, fmt.Errorf("its attribute %s is still unknown", name)
		}
		after[name] = value
	}
	return change.Kind.Normalize(after), nil
}

// fill takes from the spec's value only the parts that were unknown. The rest may differ, through ignore_changes.
func fill(planned, resolved schemas.Value) schemas.Value {
	if !schemas.HasUnknown(planned) {
		return planned
	}
	known, isMap := planned.(schemas.Map)
	source, alike := resolved.(schemas.Map)
	if !isMap || !alike {
		return resolved
	}
	filled := make(schemas.Map, len(known))
	for key, child := range known {
		filled[key] = fill(child, source[key])
	}
	return filled
}

func (t *task) delete(ctx context.Context) (err error) {
	record := *t.Change.Record
	record.Retired = record.Retired || t.Change.CreateFirst
	// A replacement whose name was unknown may have turned out to be this very object.
	if current, ok := t.Store.Get(schemas.RecordKey{Address: record.Address}); !ok ||
		!record.Retired || current.ID != record.ID {
		step := schemas.Step{ID: record.ID, Before: t.Change.Before, Cascade: t.Change.Cascade}
		if t.Change.Action == schemas.Replace && t.Change.Kind.DryRun {
			if step.After, err = t.complete(); err != nil {
				return err
			}
		}
		if _, err := t.call(ctx, step, []schemas.Record{record}); err != nil {
			return err
		}
	}
	return t.write(nil, []schemas.RecordKey{record.Key()})
}

// empty touches nothing that has a record, so it needs no journal.
func (t *task) empty(ctx context.Context) error {
	change := t.Change
	_, err := t.Providers[t.Provider].Apply(ctx, schemas.Step{
		Address: change.Address, Action: schemas.Empty, ID: change.BeforeID, Before: change.Before,
		Cascade: change.Cascade,
		Run:     t.Run, Monitor: t,
	})
	return err
}

// call journals the records, the first of them as pending, and only then asks the provider.
func (t *task) call(ctx context.Context, step schemas.Step, intent []schemas.Record) (schemas.Attrs, error) {
	step.Address, step.Action, step.RequestID, step.Monitor = t.Change.Address, t.Action, uuid.NewString(), t
	step.Again, step.Run = t.Change.Unfinished, t.Run
	intent[0].Pending = &schemas.Intent{Action: step.Action, RequestID: step.RequestID}
	if err := t.write(intent, nil); err != nil {
		return nil, err
	}
	return t.Providers[t.Provider].Apply(ctx, step)
}

func (t *task) tell(phase Phase, text string) {
	t.emit(Event{Address: t.Change.Address, Action: t.Action, Phase: phase, Text: text, Elapsed: time.Since(t.began)})
}

func (t *task) Progress(text string) { t.tell(Progressed, text) }

func (t *task) Warn(text string) { t.tell(Warned, text) }

// countWait frees the step's slot when its first wait begins, and takes one again when its last wait ends.
func (t *task) countWait(ctx context.Context, by int) {
	t.waitsMu.Lock()
	defer t.waitsMu.Unlock()
	if t.waits == 0 {
		t.slots.Release(1)
	}
	if t.waits += by; t.waits == 0 {
		// step releases a slot at its end, so take one even after an interrupt. Without a deadline this cannot fail.
		_ = t.slots.Acquire(context.WithoutCancel(ctx), 1)
	}
}

func (t *task) Wait(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.Stop, cancel)()
	t.countWait(ctx, 1)
	err := wait(ctx)
	t.countWait(ctx, -1)
	// An interrupt may also come while the step queues for its slot, and it must then start nothing more.
	if t.Stop.Err() != nil {
		return context.Canceled
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
