package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/state"
)

// backend returns the state's location, as the spec names it.
func (s *Session) backend() (state.Backend, error) {
	place, named := s.spec.State, s.spec.Cluster
	if place.Bucket == "" {
		return state.Folder(place.Dir), nil
	}
	return s.Shared(place.Bucket, place.Prefix, named.Project, named.Region)
}

// locateBackend finds the backend without reading state, so it works with a damaged one.
func (s *Session) locateBackend(ctx context.Context) (state.Backend, error) {
	if err := s.loadStateSettings(ctx); err != nil {
		return nil, err
	}
	return s.backend()
}

// locked is a state that this run has locked, and the providers of its cluster.
type locked struct {
	store *state.Store
	conn  *connection
	// abort ends with Config.Abort, and also when the lock is lost. That stops the calls in flight.
	abort context.Context
}

// withLock runs work while it holds the lock on the cluster's state.
func (s *Session) withLock(ctx context.Context, operation string, work func(locked) error) (err error) {
	backend, err := s.backend()
	if err != nil {
		return err
	}
	abort, stop := context.WithCancelCause(s.Abort)
	defer stop(nil)
	if shared, ok := backend.(*state.Shared); ok {
		shared.Lost = stop
	}
	// A first interrupt stops the wait for the lock. An open store must outlive it, to record the calls in flight.
	opened := context.AfterFunc(ctx, func() { stop(nil) })
	store, err := backend.Open(abort, operation)
	if opened(); err != nil {
		return err
	}
	defer func() { err = multierror.Append(err, store.Close()).ErrorOrNil() }()
	if store.Torn() {
		s.noticef("Warning: the journal in %s ended in a torn record, as after a power cut or on a full disk. "+
			"That record is dropped, and the plan finds what its step had done.", backend)
	}
	snapshot := store.Snapshot()
	if err := cmp.Or(s.checkMigrated(ctx, snapshot), s.checkOwner(snapshot)); err != nil {
		return err
	}
	conn, err := s.connect(s.access(snapshot, store.Get))
	if err != nil {
		return err
	}
	return work(locked{store, conn, abort})
}

// read returns the state without locking it.
func (s *Session) read(ctx context.Context) (*state.Snapshot, error) {
	backend, err := s.backend()
	if err != nil {
		return nil, err
	}
	snapshot, err := backend.Read(ctx)
	if err != nil {
		return nil, err
	}
	return snapshot, errors.Join(s.checkOwner(snapshot), s.checkMigrated(ctx, snapshot))
}

// lockHolder says who has locked the state, and is empty if nobody has.
func (s *Session) lockHolder(ctx context.Context) (description string, err error) {
	backend, err := s.backend()
	if err != nil {
		return "", err
	}
	return backend.Holder(ctx)
}

// State returns the state without locking it. It works even if the rest of the spec has errors.
func (s *Session) State(ctx context.Context) (*state.Snapshot, error) {
	if err := s.loadStateSettings(ctx); err != nil {
		return nil, err
	}
	return s.read(ctx)
}

// stateName says where the spec keeps state.
func (s *Session) stateName() string {
	if place := s.spec.State; place.Bucket != "" {
		return "gs://" + place.Bucket + "/" + place.Prefix
	}
	return s.spec.State.Dir
}

// checkOwner refuses another cluster's state, since a plan from it would delete all of that cluster's objects.
func (s *Session) checkOwner(snapshot *state.Snapshot) error {
	return s.checkOwnerIn(s.stateName(), snapshot)
}

func (s *Session) checkOwnerIn(place string, snapshot *state.Snapshot) error {
	named := s.spec.Cluster
	if len(snapshot.Records) == 0 || snapshot.Owner.Cluster == named.Name && snapshot.Project == named.Project {
		return nil
	}
	return fmt.Errorf("the state in %s is that of cluster %q in project %q, not of %q in %q: change the spec back, "+
		"or give state another path or prefix",
		place, snapshot.Owner.Cluster, snapshot.Project, named.Name, named.Project)
}

// checkMigrated refuses an empty bucket while the cluster's state is still local, since the cluster would seem new.
func (s *Session) checkMigrated(ctx context.Context, shared *state.Snapshot) error {
	if s.spec.State.Bucket == "" || len(shared.Records) > 0 {
		return nil
	}
	local, err := state.Folder(s.spec.State.Dir).Read(ctx)
	switch {
	case errors.Is(err, state.ErrMoved):
		return nil
	case err != nil:
		return fmt.Errorf("%s has no records, and local state may be waiting for `slipway state migrate`: %w",
			s.stateName(), err)
	case len(local.Records) > 0:
		return fmt.Errorf("the spec keeps state in %s, which has no records, but this cluster's state is in %s: "+
			"move it with `slipway state migrate`",
			s.stateName(), s.spec.State.Dir)
	}
	return nil
}

// folderDigest identifies the spec's folder in a shared state, without naming it.
func (s *Session) folderDigest() string {
	folder, _, _ := strings.Cut(s.spec.State.Dir, string(filepath.Separator)+".slipway")
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(folder)))
}

// checkRenamed refuses to start a new cluster while this spec's folder has a cluster under another name or project.
func (s *Session) checkRenamed(ctx context.Context, snapshot *state.Snapshot) error {
	if len(snapshot.Records) > 0 || !s.spec.State.ByName {
		return nil
	}
	backend, err := s.backend()
	if err != nil {
		return err
	}
	named := s.spec.Cluster
	for _, place := range backend.Neighbours(ctx) {
		other, err := place.Read(ctx)
		switch {
		case err != nil, len(other.Records) == 0: // another cluster's unreadable state must not block this one
		case s.spec.State.Bucket != "" && other.Facts.Folder != s.folderDigest():
		case other.Owner.Cluster == named.Name && named.ProjectVaries: // one spec for several projects
		default:
			return fmt.Errorf("this would be a new cluster, %q in project %q, but %s has the state of %q in %q, "+
				"which would be left running. "+
				"A cluster cannot be renamed or moved: change the spec back. To have both, "+
				"give the new one a state block with a path or a prefix",
				named.Name, named.Project, place, other.Owner.Cluster, other.Project)
		}
	}
	return nil
}
