package apply_test

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// world is a provider in memory that, like a cloud, refuses to use what is missing and to delete what is in use.
// With it, the planner, apply and state are tested on their own.
type world struct {
	t     *testing.T
	store *state.Store
	stop  context.Context

	mu      sync.Mutex
	objects map[schemas.Object]schemas.Observation
	calls   []string
	serial  int
	// before runs ahead of each step, and its error fails the step.
	before func(schemas.Step) error
}

func newWorld(t *testing.T) *world {
	store, err := state.Folder(t.TempDir()).Open(t.Context(), "test")
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return &world{t: t, store: store, stop: t.Context(), objects: map[schemas.Object]schemas.Observation{}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) Observe(_ context.Context, queries []schemas.Query) (seen []schemas.Observation) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, query := range queries {
		seen = append(seen, w.objects[query.Object])
	}
	return seen
}

func (w *world) Apply(_ context.Context, step schemas.Step) (schemas.Attrs, error) {
	if w.before != nil {
		if err := w.before(step); err != nil {
			return nil, err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, fmt.Sprint(step.Action, " ", step.Address))
	object, kind := schemas.Object{Type: step.Address.Type, ID: step.ID}, kinds.Lookup(step.Address.Type)
	if step.Action == schemas.Delete {
		for user, seen := range w.objects {
			// A group lets its members go.
			if user.Type != kinds.InstanceGroupKind.Type &&
				schemas.AnyLeaf(seen.Attrs, func(v schemas.Value) bool { return v == schemas.String(step.ID) }) {
				return nil, fmt.Errorf("in use by %s", user.ID)
			}
		}
		delete(w.objects, object)
		return nil, nil
	}
	if schemas.AnyLeaf(step.After, func(v schemas.Value) bool {
		id := schemas.Text(v)
		return strings.HasPrefix(id, "projects/") && w.find(path.Base(id)) == schemas.Object{}
	}) {
		return nil, fmt.Errorf("uses something missing: %v", step.After)
	}
	attrs := maps.Clone(step.After)
	for _, attribute := range kind.Attributes {
		if attribute.Computed && attrs[attribute.Name] == nil && attribute.Name != "external_ip" {
			w.serial++
			attrs[attribute.Name] = schemas.String(fmt.Sprint(attribute.Name, w.serial))
		}
	}
	w.objects[object] = schemas.Observation{Exists: true, Ours: true, Attrs: attrs}
	return attrs, nil
}

func (w *world) find(name string) schemas.Object {
	for object := range w.objects {
		if path.Base(object.ID) == name {
			return object
		}
	}
	return schemas.Object{}
}

// edit changes an object behind Slipway's back.
func (w *world) edit(name string, change func(*schemas.Observation)) {
	seen := w.objects[w.find(name)]
	seen.Attrs = maps.Clone(seen.Attrs)
	change(&seen)
	w.objects[w.find(name)] = seen
}

func (w *world) providers() map[string]schemas.Provider {
	return map[string]schemas.Provider{kinds.GCE: w, kinds.PKI: w, kinds.Nodes: w, kinds.Kubernetes: w}
}

func (w *world) tryPlan(options cluster.Options, resources ...schemas.Resource) (*planner.Plan, error) {
	snapshot := w.store.Snapshot()
	maker, err := cluster.New(&schemas.Desired{Project: "p", Resources: resources}, snapshot.Records,
		snapshot.Outputs, options)
	if err != nil {
		return nil, err
	}
	return maker.Plan(apply.Observe(w.t.Context(), kinds.Lookup, w.providers(), maker.Queries()))
}

func (w *world) plan(resources ...schemas.Resource) *planner.Plan {
	w.t.Helper()
	plan, err := w.tryPlan(cluster.Options{}, resources...)
	must(w.t, err)
	return plan
}

func (w *world) run(plan *planner.Plan, parallelism int) (apply.Result, error) {
	w.calls = nil
	return apply.Run(w.t.Context(), plan, apply.Options{
		Providers: w.providers(), Store: w.store, Parallelism: parallelism, Stop: w.stop, Observe: func(apply.Event) {},
	})
}

// converge applies, checks that nothing is left to do or left over, and returns the plan.
func (w *world) converge(options cluster.Options, resources ...schemas.Resource) *planner.Plan {
	w.t.Helper()
	plan, err := w.tryPlan(options, resources...)
	must(w.t, err)
	_, err = w.run(plan, apply.DefaultParallelism)
	must(w.t, err)
	if again := w.plan(resources...); !again.Empty() || len(again.Drift)+len(again.Refreshed)+len(again.Dropped) > 0 {
		w.t.Fatalf("the next plan is not empty: %v, drift %v, refreshed %v", actions(again), again.Drift,
			again.Refreshed)
	}
	if records := len(w.store.Snapshot().Records); records != len(resources) || len(w.objects) != len(resources) {
		w.t.Fatalf("%d resources, but %d records and %d objects", len(resources), records, len(w.objects))
	}
	return plan
}

func (w *world) apply(resources ...schemas.Resource) *planner.Plan {
	w.t.Helper()
	return w.converge(cluster.Options{}, resources...)
}

func (w *world) wantCalls(want ...string) {
	w.t.Helper()
	if !slices.Equal(w.calls, want) {
		w.t.Fatalf("calls:\n%s\nwant:\n%s", strings.Join(w.calls, "\n"), strings.Join(want, "\n"))
	}
}

func actions(plan *planner.Plan) (list []string) {
	for _, change := range plan.Changes {
		if change.Action != schemas.NoOp {
			list = append(list, fmt.Sprint(change.Action, " ", change.Address))
		}
	}
	return list
}

func resource(name string, config schemas.Config) schemas.Resource {
	return schemas.Resource{
		Address: schemas.Address{Type: kinds.Of(config).Type, Name: name},
		Attrs:   schemas.Formulas{}.Link(schemas.Encode(config)).(schemas.Map),
		Place:   schemas.Place{Block: "block." + name},
	}
}

func id(r schemas.Resource) string {
	return schemas.Ref{Address: r.Address, Attr: schemas.IDAttr}.Placeholder()
}

var vpc = resource("main", kinds.Network{Name: "vpc"})

func rule(label, name string, priority int64) schemas.Resource {
	return resource(label, kinds.Firewall{Name: name, Network: id(vpc), Priority: priority})
}
