package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
)

// DriftOptions say which findings count.
type DriftOptions struct {
	// Ignore holds patterns of findings to leave out, besides those of the spec.
	Ignore []string
	// FailOn holds further kinds of finding that give exit code 2.
	FailOn []drift.Kind
}

// Drift reports what changed outside Slipway. It takes no lock and writes nothing. A failure becomes a finding, so that
// a cron job's last report is replaced and its webhook is called.
func (s *Session) Drift(ctx context.Context, options DriftOptions) *drift.Report {
	r := &drift.Report{Time: time.Now(), FailOn: options.FailOn}
	if err := s.findDrift(ctx, r, options.Ignore); err != nil {
		r.Fail(err)
	}
	return r
}

// findDrift compares the cluster with state, unless an apply is running before, during or after that.
func (s *Session) findDrift(ctx context.Context, r *drift.Report, ignore []string) error {
	err := s.load(ctx)
	if err != nil {
		// Still find the cluster's name, which the metrics' labels and the webhook's message need.
		s.spec = &spec.Spec{}
		s.spec.Cluster, s.spec.State, _ = spec.LoadState(ctx, s.Spec)
	}
	r.Cluster, r.Project = s.spec.Cluster.Name, s.spec.Cluster.Project
	if err != nil {
		return err
	}
	before, err := s.readIfUnlocked(ctx, r)
	if before == nil {
		return err
	}
	evidence, failure := s.gatherEvidence(ctx, before)
	switch after, err := s.readIfUnlocked(ctx, r); {
	case after == nil:
		return err
	case after.Serial != before.Serial:
		r.Interrupt("an apply changed state during the check")
	case evidence.Blind == nil:
		return failure
	default:
		r.Examine(evidence, slices.Concat(s.spec.Drift.Ignore, ignore))
		return failure
	}
	return nil
}

// readIfUnlocked returns the state, or nil if it is locked. It checks the lock first and reads afterwards, so an apply
// that ends in between shows in the serial.
func (s *Session) readIfUnlocked(ctx context.Context, r *drift.Report) (*state.Snapshot, error) {
	holder, err := s.lockHolder(ctx)
	if err != nil {
		return nil, err
	}
	if holder != "" {
		r.Interrupt("an apply is in progress: state is locked by " + holder)
		return nil, nil
	}
	snapshot, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	return snapshot, nil
}

func (s *Session) gatherEvidence(ctx context.Context, snapshot *state.Snapshot) (e drift.Evidence, err error) {
	if err := s.checkRenamed(ctx, snapshot); err != nil {
		return e, err
	}
	conn, err := s.connectToRead(snapshot)
	if err != nil {
		return e, err
	}
	desired, err := s.desired(ctx, snapshot, conn)
	if err != nil {
		return e, err
	}
	var planners [2]*cluster.Planner // for a plan from what is live, and one from state alone
	for i := range planners {
		if planners[i], err = s.newPlanner(desired, snapshot, tolerant); err != nil {
			return e, err
		}
	}

	networks, groups := drift.Scope(snapshot.Records)
	e.Records, e.Kubernetes.PodRange = snapshot.Records, s.spec.Network.PodCIDR
	e.Surveys = make([]kinds.Survey, len(networks))
	var reads sync.WaitGroup
	for i, network := range networks {
		reads.Go(func() { e.Surveys[i] = conn.Cloud.Survey(ctx, network, groups) })
	}
	if len(networks) > 0 {
		reads.Go(func() {
			services, err := conn.Objects.BalancedServices(ctx)
			if !errors.Is(err, kinds.ErrNoCluster) {
				e.Kubernetes.Services, e.Kubernetes.Asked, e.Kubernetes.Err = services, err == nil, err
			}
		})
	}
	secrets, shared := drift.Guarded(snapshot.Records, snapshot.Project, s.spec.State.Bucket)
	reads.Go(func() {
		e.Readers, e.FormerReaders = conn.Cloud.Readers(ctx, append(secrets, shared...)), snapshot.Facts.Readers
	})
	live, listErr := s.readLive(ctx, planners[0], snapshot, conn, true)
	reads.Wait()

	_, stale := planners[0].CheckState(live)
	e.Observed = live.Observed
	if e.Live, err = planners[0].Plan(e.Observed); err != nil {
		return e, err
	}
	for _, record := range snapshot.LetGo { // what was let go counts as unmanaged
		if object := record.Object(); planners[0].Declared(object) == nil {
			delete(e.Observed, object)
		}
	}
	if len(e.Live.Problems) > 0 {
		listErr = nil // the problems report the same failure for each object
	}
	e.Blind, err = planners[1].Plan(nil)
	return e, cmp.Or(err, stale, listErr)
}
