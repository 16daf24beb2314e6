package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/state"
)

// backend returns the place that the spec names.
func (w *workspace) backend() (state.Backend, error) {
	place, cluster := w.spec.State, w.spec.Cluster
	if place.Bucket == "" {
		return state.Folder(place.Dir), nil
	}
	patience, err := durationIn(retryVariable)
	if err != nil {
		return nil, err
	}
	bucket, err := gce.NewBucket(place.Bucket, cluster.Region, gce.Options{Project: cluster.Project, Patience: patience, Endpoint: googleEndpoint(), Wrap: w.traced})
	if err != nil {
		return nil, err
	}
	lease, err := durationIn("SLIPWAY_LOCK_LEASE")
	if err != nil {
		return nil, err
	}
	return &state.Shared{Bucket: bucket, Prefix: place.Prefix, Lease: lease}, nil
}

// retryVariable says for how long a call to Google is tried again.
const retryVariable = "SLIPWAY_RETRY_FOR"

// durationIn reads an environment variable, and returns 0 if it is not set.
func durationIn(variable string) (time.Duration, error) {
	text := os.Getenv(variable)
	d, err := time.ParseDuration(text)
	if text != "" && (err != nil || d < time.Second) {
		return 0, fmt.Errorf("%s must be a duration of a second or more, such as 60s, not %q", variable, text)
	}
	return d, nil
}

// locateBackend is for commands that work on the place of state, whatever it holds.
func (w *workspace) locateBackend(ctx context.Context) (state.Backend, error) {
	if err := w.locate(ctx); err != nil {
		return nil, err
	}
	return w.backend()
}

// open locks the state. From then on w.abort also ends if the lock is lost, which stops the calls in flight.
func (w *workspace) open(ctx context.Context, operation string) (*state.Store, error) {
	backend, err := w.backend()
	if err != nil {
		return nil, err
	}
	abort, stop := context.WithCancelCause(w.abort)
	w.abort = abort
	if shared, ok := backend.(*state.Shared); ok {
		shared.Lost = stop
	}
	// Once it is open, the store must outlive a first interrupt, to record the calls that were in flight.
	defer context.AfterFunc(ctx, func() { stop(nil) })()
	store, err := backend.Open(abort, operation)
	if err != nil {
		return nil, err
	}
	if store.Torn() {
		say("Warning: the journal in %s ended in a torn record, as after a power cut or on a full disk. "+
			"That record is dropped, and the plan finds what its step had done.", backend)
	}
	if err := w.checkMigrated(ctx, store.Snapshot()); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// read returns the state without locking it.
func (w *workspace) read(ctx context.Context) (*state.Snapshot, error) {
	backend, err := w.backend()
	if err != nil {
		return nil, err
	}
	snapshot, err := backend.Read(ctx)
	if err != nil {
		return nil, err
	}
	return snapshot, errors.Join(w.check(snapshot), w.checkMigrated(ctx, snapshot))
}

// holder says who has locked the state, and is empty if nobody has.
func (w *workspace) holder(ctx context.Context) (description string, err error) {
	backend, err := w.backend()
	if err != nil {
		return "", err
	}
	return backend.Holder(ctx)
}

// recall is for commands that need state and not the spec.
func (w *workspace) recall(ctx context.Context) (*state.Snapshot, error) {
	if err := w.locate(ctx); err != nil {
		return nil, err
	}
	return w.read(ctx)
}

// stateName says where the spec keeps state.
func (w *workspace) stateName() string {
	if place := w.spec.State; place.Bucket != "" {
		return "gs://" + place.Bucket + "/" + place.Prefix
	}
	return w.spec.State.Dir
}

// check refuses another cluster's state, under which every object would seem to have left the spec.
func (w *workspace) check(snapshot *state.Snapshot) error { return w.checkIn(w.stateName(), snapshot) }

func (w *workspace) checkIn(place string, snapshot *state.Snapshot) error {
	cluster := w.spec.Cluster
	if len(snapshot.Records) == 0 || snapshot.Owner.Cluster == cluster.Name && snapshot.Project == cluster.Project {
		return nil
	}
	return fmt.Errorf("the state in %s is that of cluster %q in project %q, not of %q in %q: change the spec back, or give state another path or prefix",
		place, snapshot.Owner.Cluster, snapshot.Project, cluster.Name, cluster.Project)
}

// checkMigrated refuses an empty bucket while the cluster's state is still local, since the cluster would seem new.
func (w *workspace) checkMigrated(ctx context.Context, shared *state.Snapshot) error {
	if w.spec.State.Bucket == "" || len(shared.Records) > 0 {
		return nil
	}
	local, err := state.Folder(w.spec.State.Dir).Read(ctx)
	switch {
	case errors.Is(err, state.ErrMoved):
		return nil
	case err != nil:
		return fmt.Errorf("%s has no records, and local state may be waiting for `slipway state migrate`: %w", w.stateName(), err)
	case len(local.Records) > 0:
		return fmt.Errorf("the spec keeps state in %s, which has no records, but this cluster's state is in %s: move it with `slipway state migrate`",
			w.stateName(), w.spec.State.Dir)
	}
	return nil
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
