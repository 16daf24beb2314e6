// Package plantest tests the planner, its rules and apply together, against objects in memory and a real state.
package plantest

import (
	"context"
	"fmt"
	"maps"
	"path"
	"reflect"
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

// World is a provider in memory that, like a cloud, refuses to use what is missing and to delete what is in use.
type World struct {
	t     *testing.T
	Store *state.Store
	// Outputs and Guards are the rest of the spec.
	Outputs []schemas.Output
	Guards  schemas.Guards
	// Stop interrupts a run when it ends.
	Stop context.Context

	mu      sync.Mutex
	Objects map[schemas.Object]schemas.Observation
	// Calls are the steps of the last run, as "ACTION ADDRESS".
	Calls  []string
	serial int
	// Before runs ahead of each step, and its error fails the step.
	Before func(schemas.Step) error
}

// NewWorld returns an empty world with an empty state.
func NewWorld(t *testing.T) *World {
	store, err := state.Folder(t.TempDir()).Open(t.Context(), "test")
	Must(t, err)
	t.Cleanup(func() { Must(t, store.Close()) })
	return &World{t: t, Store: store, Stop: t.Context(), Objects: map[schemas.Object]schemas.Observation{}}
}

// Must fails the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Observe implements schemas.Provider.
func (w *World) Observe(_ context.Context, queries []schemas.Query) (seen []schemas.Observation) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, query := range queries {
		seen = append(seen, w.Objects[query.Object])
	}
	return seen
}

// Apply implements schemas.Provider.
func (w *World) Apply(_ context.Context, step schemas.Step) (schemas.Attrs, error) {
	if w.Before != nil {
		if err := w.Before(step); err != nil {
			return nil, err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Calls = append(w.Calls, fmt.Sprint(step.Action, " ", step.Address))
	object, kind := schemas.Object{Type: step.Address.Type, ID: step.ID}, kinds.Lookup(step.Address.Type)
	if step.Action == schemas.Empty {
		return nil, nil
	}
	if step.Action == schemas.Delete {
		for user, seen := range w.Objects {
			// A group lets its members go.
			if user.Type != kinds.InstanceGroupKind.Type &&
				schemas.AnyLeaf(seen.Attrs, func(v schemas.Value) bool { return v == schemas.String(step.ID) }) {
				return nil, fmt.Errorf("in use by %s", user.ID)
			}
		}
		delete(w.Objects, object)
		return nil, nil
	}
	if schemas.AnyLeaf(step.After, func(v schemas.Value) bool {
		id := schemas.Text(v)
		return strings.HasPrefix(id, "projects/") && w.Find(path.Base(id)) == schemas.Object{}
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
	w.Objects[object] = schemas.Observation{Exists: true, Ours: true, Attrs: attrs}
	return attrs, nil
}

// Find returns the object whose ID ends in a name, or the zero Object.
func (w *World) Find(name string) schemas.Object {
	for object := range w.Objects {
		if path.Base(object.ID) == name {
			return object
		}
	}
	return schemas.Object{}
}

// Edit changes an object behind Slipway's back.
func (w *World) Edit(name string, change func(*schemas.Observation)) {
	seen := w.Objects[w.Find(name)]
	seen.Attrs = maps.Clone(seen.Attrs)
	change(&seen)
	w.Objects[w.Find(name)] = seen
}

// Providers returns the world under the name of every provider.
func (w *World) Providers() map[string]schemas.Provider {
	return map[string]schemas.Provider{kinds.GCE: w, kinds.PKI: w, kinds.Nodes: w, kinds.Kubernetes: w}
}

// TryPlan plans some resources against the world and its state.
func (w *World) TryPlan(options cluster.Options, resources ...schemas.Resource) (*planner.Plan, error) {
	maker, err := w.Planner(options, resources...)
	if err != nil {
		return nil, err
	}
	return maker.Plan(w.Answer(maker.Queries()))
}

// Planner pairs some resources with the world's state.
func (w *World) Planner(options cluster.Options, resources ...schemas.Resource) (*cluster.Planner, error) {
	snapshot := w.Store.Snapshot()
	options.LetGo = snapshot.LetGo
	desired := &schemas.Desired{Project: "p", Resources: resources, Outputs: w.Outputs, Guards: w.Guards}
	return cluster.New(desired, snapshot.Records, snapshot.Outputs, options)
}

// Answer observes the objects of some queries.
func (w *World) Answer(queries []schemas.Query) planner.Observed {
	return apply.Observe(w.t.Context(), kinds.Lookup, w.Providers(), queries)
}

// Plan is TryPlan with no options, and fails the test on an error.
func (w *World) Plan(resources ...schemas.Resource) *planner.Plan {
	w.t.Helper()
	plan, err := w.TryPlan(cluster.Options{}, resources...)
	Must(w.t, err)
	return plan
}

// Run applies a plan.
func (w *World) Run(plan *planner.Plan, parallelism int) (apply.Result, error) {
	w.Calls = nil
	return apply.Run(w.t.Context(), plan, apply.Options{
		Providers: w.Providers(), Store: w.Store, Parallelism: parallelism, Stop: w.Stop, Observe: func(apply.Event) {},
	})
}

// ConvergeWith applies, checks that nothing is left to do or left over, and returns the plan.
func (w *World) ConvergeWith(options cluster.Options, resources ...schemas.Resource) *planner.Plan {
	w.t.Helper()
	plan, err := w.TryPlan(options, resources...)
	Must(w.t, err)
	_, err = w.Run(plan, apply.DefaultParallelism)
	Must(w.t, err)
	if again := w.Plan(resources...); !again.Empty() || len(again.Drift)+len(again.Refreshed)+len(again.Dropped) > 0 {
		w.t.Fatalf("the next plan is not empty: %v, drift %v, refreshed %v", Actions(again), again.Drift,
			again.Refreshed)
	}
	if records := len(w.Store.Snapshot().Records); records != len(resources) || len(w.Objects) != len(resources) {
		w.t.Fatalf("%d resources, but %d records and %d objects", len(resources), records, len(w.Objects))
	}
	return plan
}

// Converge is ConvergeWith no options.
func (w *World) Converge(resources ...schemas.Resource) *planner.Plan {
	w.t.Helper()
	return w.ConvergeWith(cluster.Options{}, resources...)
}

// WantCalls checks the steps of the last run, in order.
func (w *World) WantCalls(want ...string) {
	w.t.Helper()
	if !slices.Equal(w.Calls, want) {
		w.t.Fatalf("calls:\n%s\nwant:\n%s", strings.Join(w.Calls, "\n"), strings.Join(want, "\n"))
	}
}

// Actions lists the changes of a plan, as "ACTION ADDRESS".
func Actions(plan *planner.Plan) (list []string) {
	for _, change := range plan.Changes {
		if change.Action != schemas.NoOp {
			list = append(list, fmt.Sprint(change.Action, " ", change.Address))
		}
	}
	return list
}

// Resource returns a resource in the block "block.NAME".
func Resource(name string, config schemas.Config) schemas.Resource {
	return schemas.Resource{
		Address: schemas.Address{Type: kinds.Of(config).Type, Name: name},
		Attrs:   schemas.Formulas{}.Link(schemas.Encode(config)).(schemas.Map),
		Place:   schemas.Place{Block: "block." + name},
	}
}

// ID returns a reference to a resource's ID.
func ID(r schemas.Resource) string {
	return schemas.Ref{Address: r.Address, Attr: schemas.IDAttr}.Placeholder()
}

// VPC is a network.
var VPC = Resource("main", kinds.Network{Name: "vpc"})

// Rule returns a firewall rule on VPC.
func Rule(label, name string, priority int64) schemas.Resource {
	return Resource(label, kinds.Firewall{Name: name, Network: ID(VPC), Priority: priority})
}

// Object returns a Kubernetes object in the block "block.NAME". An empty namespace is left out.
func Object(apiVersion, kind, namespace, name string) schemas.Resource {
	metadata := schemas.Map{"name": schemas.String(name)}
	if namespace != "" {
		metadata["namespace"] = schemas.String(namespace)
	}
	return Resource(name, kinds.Object{Manifest: schemas.Map{
		"apiVersion": schemas.String(apiVersion), "kind": schemas.String(kind), "metadata": metadata,
	}})
}

// In returns a resource in another block.
func In(block string, r schemas.Resource) schemas.Resource {
	r.Block = block
	return r
}

// Change returns a plan's change at the address of a resource.
func Change(t *testing.T, plan *planner.Plan, r schemas.Resource) *planner.Change {
	t.Helper()
	i := slices.IndexFunc(plan.Changes, func(c *planner.Change) bool { return c.Address == r.Address })
	if i < 0 {
		t.Fatalf("the plan lacks %s", r.Address)
	}
	return plan.Changes[i]
}

// Want checks a value.
func Want[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// WantError checks that an error has each of some texts.
func WantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}
