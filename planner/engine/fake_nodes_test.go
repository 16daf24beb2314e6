package engine_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// fakeAgents stands for the control-plane machines and their bucket. It outlasts a session.
type fakeAgents struct {
	mu sync.Mutex
	// steps and calls are what it was asked to do.
	steps []schemas.Step
	calls []string
	// failing names a call that fails.
	failing   string
	snapshots []kinds.Snapshot
	// loaded is the ticket of the restore that etcd last started from.
	loaded string
	// onRelease, if set, puts the snapshot's objects in the API.
	onRelease func()
	// relabelled is what the last restore was to change in place again.
	relabelled map[string][]kinds.Relabelling
}

func (f *fakeAgents) call(name string) error {
	if f.calls = append(f.calls, name); name == f.failing {
		return fmt.Errorf("%s failed", name)
	}
	return nil
}

// diagnosis is tested end to end.
type diagnosis interface {
	Status(ctx context.Context, cp kinds.ControlPlane, records []schemas.Record) (kinds.ClusterStatus, error)
	Instances(ctx context.Context, records []schemas.Record) ([]kinds.Located, error)
	MachineLog(ctx context.Context, id, unit string, lines int) (text, instead string, err error)
}

// fakeNodes is one session's connection to fakeAgents.
type fakeNodes struct {
	diagnosis
	*fakeAgents
	cloud schemas.Provider
}

func (fakeNodes) Observe(_ context.Context, queries []schemas.Query) []schemas.Observation {
	seen := make([]schemas.Observation, len(queries))
	for i, query := range queries {
		if query.Recorded && (query.Pending == nil || query.Pending.Action != schemas.Create) {
			seen[i] = schemas.Observation{Exists: true, Ours: true, Attrs: query.Attrs}
		}
	}
	return seen
}

func (f fakeNodes) Apply(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	f.mu.Lock()
	f.steps = append(f.steps, step)
	f.mu.Unlock()
	switch {
	case kinds.Lookup(step.Address.Type).Provider == kinds.GCE:
		return f.cloud.Apply(ctx, step)
	case step.Address.Type == f.failing:
		return nil, fmt.Errorf("%s failed", f.failing)
	}
	return step.After, nil
}

func (fakeNodes) Serving(context.Context, kinds.ControlPlane) bool  { return true }
func (fakeNodes) NeverStarted(context.Context, []string, bool) bool { return true }

func (f fakeNodes) Snapshots(_ context.Context, place kinds.Backups) ([]kinds.Snapshot, time.Time, error) {
	elsewhere := func(s kinds.Snapshot) bool { return s.Bucket != place.Bucket }
	return slices.DeleteFunc(slices.Clone(f.snapshots), elsewhere), time.Now(), nil
}

func (f fakeNodes) Backup(
	_ context.Context, monitor schemas.Monitor, _ kinds.ControlPlane, place kinds.Backups,
) (kinds.Snapshot, error) {
	if err := f.call("backup"); err != nil {
		return kinds.Snapshot{}, err
	}
	monitor.Progress("uploading")
	monitor.Progress("uploading")
	name := fmt.Sprintf("snapshot-%d.db", len(f.snapshots)+1)
	f.snapshots = slices.Insert(f.snapshots, 0,
		kinds.Snapshot{Bucket: place.Bucket, Name: name, Object: "demo/" + name, Taken: time.Now()})
	return f.snapshots[0], nil
}

func (f fakeNodes) NewRestore(_ context.Context, s kinds.Snapshot, _ kinds.RestoreTarget) (kinds.Restore, error) {
	return kinds.Restore{Ticket: time.Now().String(), Object: s.Object}, f.call("choose " + s.Name)
}

func (f fakeNodes) FetchSnapshot(_ context.Context, _ schemas.Monitor, _ []string, r kinds.Restore) (bool, error) {
	return f.loaded == r.Ticket, f.call("fetch")
}

func (f fakeNodes) HoldMembers(context.Context, schemas.Monitor, []string) error {
	return f.call("hold")
}

func (f fakeNodes) ReleaseMembers(_ context.Context, _ schemas.Monitor, _ []string, r kinds.Restore) error {
	if f.loaded = r.Ticket; f.onRelease != nil {
		f.onRelease()
	}
	return f.call("release")
}

func (f fakeNodes) Relabel(_ context.Context, _ []schemas.Record, lost map[string][]kinds.Relabelling) error {
	f.relabelled = lost
	return nil
}

func (f fakeNodes) CatchUp(context.Context, schemas.Monitor, kinds.Restore, []schemas.Record) error {
	return f.call("catch up")
}
