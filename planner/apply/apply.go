package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sync/semaphore"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
)

// DefaultParallelism is how many steps call a provider at once.
const DefaultParallelism = 64

// ErrInterrupted is in the error of a run that was told to stop.
var ErrInterrupted = errors.New("interrupted")

// Store is state. Its writes are durable when they return.
type Store interface {
	Get(schemas.RecordKey) (schemas.Record, bool)
	Write(put []schemas.Record, drop []schemas.RecordKey) error
	SetOutputs(schemas.Attrs) error
}

// Options are what a run works with.
type Options struct {
	Providers   map[string]schemas.Provider
	Store       Store
	Parallelism int
	// Run is handed to every step. Each plan needs a new one; nil stands for an empty one.
	Run *schemas.Run
	// Stop ends a run cleanly once it is done: no step starts, waits end, and calls in flight finish.
	Stop context.Context
	// Observe gets the events, one at a time.
	Observe func(Event)
}

// Result counts a run's steps.
type Result struct {
	Done            map[schemas.Action]int
	Failed, Skipped int
}

type run struct {
	Options
	plan  *planner.Plan
	slots *semaphore.Weighted
	// halt cancels Stop when state cannot be written, since no step may run unrecorded.
	halt context.CancelFunc
	// mu serialises Observe and formulas, neither of which need be safe for concurrent use.
	mu sync.Mutex
}

type outcome struct {
	index int
	err   error
}

var errSkipped = errors.New("skipped")

// Run carries out a plan. A failed step stops only the steps that wait for it, and the error lists every failure.
func Run(ctx context.Context, plan *planner.Plan, options Options) (Result, error) {
	result := Result{Done: map[schemas.Action]int{}}
	if err := plan.Refusal(); err != nil {
		return result, err
	}
	r := &run{Options: options, plan: plan, slots: semaphore.NewWeighted(int64(options.Parallelism))}
	r.Run = cmp.Or(r.Run, &schemas.Run{})
	r.Stop, r.halt = context.WithCancel(options.Stop)
	defer r.halt()
	if len(plan.Refreshed)+len(plan.Dropped) > 0 {
		if err := r.write(plan.Refreshed, plan.Dropped); err != nil {
			return result, err
		}
	}

	var failures *multierror.Error
	for i, err := range r.walk(ctx) {
		step := plan.Steps[i]
		switch {
		case step.Change == nil:
		case err == nil && step.Action == schemas.Replace:
			result.Done[schemas.Delete]++
			result.Done[schemas.Create]++
		case err == nil:
			result.Done[step.Action]++
		case errors.Is(err, errSkipped):
			result.Skipped++
		default:
			result.Failed++
			failures = multierror.Append(failures,
				fmt.Errorf("could not %s %s: %w", step.Action, step.Change.Address, err))
		}
	}
	if err := r.saveOutputs(); err != nil {
		failures = multierror.Append(failures, err)
	}
	if options.Stop.Err() != nil && result.Skipped > 0 {
		failures = multierror.Append(failures, ErrInterrupted)
	}
	return result, failures.ErrorOrNil()
}

// Count returns how many of a plan's steps make events.
func Count(plan *planner.Plan) (n int) {
	for _, step := range plan.Steps {
		if step.Change != nil && step.Action != schemas.Forget {
			n++
		}
	}
	return n
}

// walk starts each step when the last one that it waits for has ended, and returns how each ended.
func (r *run) walk(ctx context.Context) []error {
	steps := r.plan.Steps
	waiting, next := make([]int, len(steps)), make([][]int, len(steps))
	errs := make([]error, len(steps))
	ended := make(chan outcome, len(steps))
	start := func(i int) {
		blocked := slices.ContainsFunc(steps[i].After, func(before int) bool { return errs[before] != nil })
		switch {
		case blocked:
			ended <- outcome{i, r.skip(steps[i])}
		case steps[i].Change == nil:
			ended <- outcome{i, nil}
		default:
			go func() { ended <- outcome{i, r.step(ctx, steps[i])} }()
		}
	}
	for i, step := range steps {
		waiting[i] = len(step.After)
		for _, before := range step.After {
			next[before] = append(next[before], i)
		}
		if waiting[i] == 0 {
			start(i)
		}
	}
	for range steps {
		end := <-ended
		errs[end.index] = end.err
		for _, i := range next[end.index] {
			if waiting[i]--; waiting[i] == 0 {
				start(i)
			}
		}
	}
	return errs
}

func (r *run) skip(step planner.Step) error {
	if step.Change != nil && step.Action != schemas.Forget {
		r.emit(Event{Address: step.Change.Address, Action: step.Action, Phase: Skipped})
	}
	return errSkipped
}

func (r *run) emit(event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Observe(event)
}

func (r *run) write(put []schemas.Record, drop []schemas.RecordKey) error {
	if err := r.Store.Write(put, drop); err != nil {
		r.halt()
		return fmt.Errorf("writing state: %w", err)
	}
	return nil
}

// resolve evaluates expressions against state.
func (r *run) resolve(v schemas.Value) (schemas.Value, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return schemas.Resolve(v, schemas.StateLookup(r.Store.Get))
}

// saveOutputs leaves an output as it was if a failure keeps it unknown.
func (r *run) saveOutputs() error {
	if !slices.ContainsFunc(r.plan.Outputs, func(o planner.OutputChange) bool { return o.Action != schemas.NoOp }) {
		return nil
	}
	outputs := schemas.Attrs{}
	for _, output := range r.plan.Outputs {
		if output.Action == schemas.Delete {
			continue
		}
		value, err := r.resolve(output.Source)
		switch {
		case err != nil:
			return fmt.Errorf("output %q: %w", output.Name, err)
		case !schemas.HasUnknown(value):
			outputs[output.Name] = value
		case output.Action != schemas.Create:
			outputs[output.Name] = output.Before
		}
	}
	return r.Store.SetOutputs(outputs)
}
