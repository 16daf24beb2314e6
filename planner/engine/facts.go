package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/state"
)

// disksAreBlank reports whether etcd has never run on the disks of a first apply.
func disksAreBlank(ctx context.Context, snapshot *state.Snapshot, conn *connection) bool {
	if !snapshot.Facts.BlankDisks {
		return false
	}
	get := snapshot.Lookup()
	cp, begun := get(controlPlaneKey)
	if _, restoring := get(restoreKey); restoring || begun && cp.Pending == nil {
		return false
	}
	var machines []string
	for _, record := range snapshot.Records {
		if cluster.ControlPlaneMachine(record.Address, record.Block) {
			machines = append(machines, record.ID)
		}
	}
	return conn.Nodes.NeverStarted(ctx, machines, begun)
}

// recordFacts writes to state what planning found out about the cluster as a whole.
func (r *applying) recordFacts(plan *planner.Plan) error {
	snapshot := r.store.Snapshot()
	facts := snapshot.Facts
	if len(snapshot.Records) == 0 { // also a first apply that fails is this version's
		facts.Version = r.Version
	}
	facts.Complete, facts.BlankDisks = facts.Complete || r.complete, r.blankDisks
	var disks []*planner.Change
	for _, change := range plan.Changes {
		if cluster.EtcdDisk(change.Address, change.Block) {
			disks = append(disks, change)
		}
	}
	_, ran := r.store.Get(controlPlaneKey)
	if !ran && !r.restoring && disks != nil &&
		!slices.ContainsFunc(disks, func(c *planner.Change) bool { return c.Action != schemas.Create }) {
		facts.BlankDisks, facts.Unfilled = true, state.Span{From: time.Now().UTC().Truncate(time.Second)}
	}
	if (!plan.Empty() || facts.Folder == "") && r.spec.State.Bucket != "" {
		facts.Folder = r.folderDigest()
	}
	return errors.Join(r.store.Write(r.letGo, nil), r.store.SetFacts(facts))
}

// recordFailures keeps the errors of an apply for `slipway status`, and those from before that its targets left out.
func (r *applying) recordFailures(plan *planner.Plan, err error) {
	const most, longest = 5, 2000
	facts := r.store.Snapshot().Facts
	failures, _ := errors.AsType[*multierror.Error](err)
	if failures == nil && len(facts.Failures) == 0 {
		return
	}
	facts.Failures = slices.DeleteFunc(slices.Clone(facts.Failures), func(text string) bool {
		return !plan.Targeted || slices.ContainsFunc(plan.Changes,
			func(c *planner.Change) bool { return strings.Contains(text, " "+c.Address.String()+": ") })
	})
	for _, failure := range failures.WrappedErrors() {
		// The lines after the first quote logs, which may hold secrets.
		if text, _, _ := strings.Cut(failure.Error(), "\n"); len(facts.Failures) < most {
			facts.Failures = append(facts.Failures, strings.ToValidUTF8(text[:min(len(text), longest)], ""))
		}
	}
	_ = r.store.SetFacts(facts) // if state cannot be written, the run's own error says so
}

// finish records who can read the cluster's secrets. Once a new cluster's whole spec has been applied, it also takes
// a snapshot, since any earlier one lacks the spec's objects.
func (r *applying) finish(ctx context.Context, plan *planner.Plan) error {
	conn := r.conn
	snapshot := r.store.Snapshot()
	facts := snapshot.Facts
	if !plan.Targeted {
		facts.Version = r.Version
	}
	facts.Readers = r.currentReaders(ctx, snapshot)
	cp, err := conn.access.ControlPlane()
	facts.BlankDisks = facts.BlankDisks && err != nil
	if err == nil && !plan.Targeted && facts.Unfilled.Open() {
		facts.Unfilled.Until = time.Now().UTC().Truncate(time.Second)
		if !r.restoring && r.spec.ControlPlane != nil && r.spec.ControlPlane.Backup != nil {
			if taken, err := conn.Nodes.Backup(ctx, schemas.Unwatched{}, cp, blueprint.Backups(r.spec)); err == nil {
				facts.Unfilled.Until = taken.Taken // by the machines' clock
			} else {
				r.noticef("Warning: the cluster has no snapshot of what was applied; `slipway backup` takes one: %s",
					err.Error())
			}
		}
	}
	return r.store.SetFacts(facts)
}

// currentReaders returns who can read the buckets and the project, for drift to compare with. It announces new readers.
func (r *applying) currentReaders(ctx context.Context, snapshot *state.Snapshot) map[string][]string {
	_, shared := drift.Guarded(snapshot.Records, snapshot.Project, r.spec.State.Bucket)
	var noted map[string][]string
	for _, readers := range r.conn.Cloud.Readers(ctx, shared) {
		former, known := snapshot.Facts.Readers[readers.Place]
		if readers.Denied || readers.Err != nil {
			if readers.Grants = former; !known {
				continue
			}
		}
		for _, grant := range readers.Grants {
			if known && !slices.Contains(former, grant) {
				r.noticef("Note: %s has a new reader, which drift now takes as known: %s", readers.Place, grant)
			}
		}
		if noted == nil {
			noted = map[string][]string{}
		}
		noted[readers.Place] = append([]string{}, readers.Grants...)
	}
	return noted
}
