package main

import (
	"context"
	"fmt"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/state"
)

// open locks the state.
func (w *workspace) open(_ context.Context, operation string) (*state.Store, error) {
	return state.Open(w.spec.State.Dir, operation)
}

// read returns the state without locking it.
func (w *workspace) read(context.Context) (*state.Snapshot, error) {
	snapshot, err := state.Read(w.spec.State.Dir)
	if err != nil {
		return nil, err
	}
	return snapshot, w.check(snapshot)
}

// holder says who has locked the state, and is empty if nobody has.
func (w *workspace) holder(context.Context) (description string, err error) {
	return state.Holder(w.spec.State.Dir)
}

// recall is for commands that need state and not the spec.
func (w *workspace) recall(ctx context.Context) (*state.Snapshot, error) {
	if err := w.locate(ctx); err != nil {
		return nil, err
	}
	return w.read(ctx)
}

// check refuses another cluster's state, under which every object would seem to have left the spec.
func (w *workspace) check(snapshot *state.Snapshot) error {
	cluster := w.spec.Cluster
	if len(snapshot.Records) == 0 || snapshot.Owner.Cluster == cluster.Name && snapshot.Project == cluster.Project {
		return nil
	}
	return fmt.Errorf("the state in %s is that of cluster %q in project %q, not of %q in %q: change the spec back, or give state another path",
		w.spec.State.Dir, snapshot.Owner.Cluster, snapshot.Project, cluster.Name, cluster.Project)
}

// lookup finds records in a snapshot, as Store.Get does in a store.
func lookup(snapshot *state.Snapshot) func(schemas.RecordKey) (schemas.Record, bool) {
	records := make(map[schemas.RecordKey]schemas.Record, len(snapshot.Records))
	for _, record := range snapshot.Records {
		records[record.Key()] = record
	}
	return func(key schemas.RecordKey) (schemas.Record, bool) {
		record, ok := records[key]
		return record, ok
	}
}
