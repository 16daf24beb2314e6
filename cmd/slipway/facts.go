package main

import (
	"context"
	"errors"
	"slices"
	"time"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// disksAreBlank reports whether etcd has never run on the disks of a first apply.
func disksAreBlank(ctx context.Context, snapshot *state.Snapshot, wired *wiring) bool {
	if !snapshot.Facts.BlankDisks {
		return false
	}
	get := lookup(snapshot)
	cp, begun := get(schemas.RecordKey{Address: blueprint.ControlPlane})
	if _, restoring := get(schemas.RecordKey{Address: kinds.RestoreAddress}); restoring || begun && cp.Pending == nil {
		return false
	}
	var members []string
	for _, record := range snapshot.Records {
		if record.Address.Type == kinds.InstanceKind.Type && record.Block == rules.ControlPlaneBlock {
			members = append(members, record.ID)
		}
	}
	return wired.nodes.NeverStarted(ctx, members, begun)
}

// learnt is what planning found out that state should keep.
type learnt struct {
	// letGo are the objects that an earlier release let go, and kept no list of.
	letGo    []schemas.Record
	complete bool
}

// remember writes that down, with what the plan says of the cluster as a whole.
func (p *planning) remember(store *state.Store, plan *planner.Plan) error {
	snapshot := store.Snapshot()
	facts := snapshot.Facts
	facts.Complete, facts.BlankDisks = facts.Complete || p.learnt.complete, p.options.BlankDisks
	var disks []*planner.Change
	for _, change := range plan.Changes {
		if change.Kind == kinds.DiskKind && change.Block == rules.ControlPlaneBlock {
			disks = append(disks, change)
		}
	}
	_, ran := store.Get(schemas.RecordKey{Address: blueprint.ControlPlane})
	if !ran && !p.restoring && disks != nil && !slices.ContainsFunc(disks, func(c *planner.Change) bool { return c.Action != schemas.Create }) {
		facts.BlankDisks, facts.Unfilled = true, state.Span{From: time.Now().UTC().Truncate(time.Second)}
	}
	if (!plan.Empty() || facts.Folder == "") && p.spec.State.Bucket != "" {
		facts.Folder = p.folderDigest()
	}
	return errors.Join(store.Write(p.learnt.letGo, nil), store.SetFacts(facts))
}

// conclude ends an apply. If a new cluster now has all of its spec, it takes the first snapshot that is worth restoring.
func (r *applying) conclude(ctx context.Context, plan *planner.Plan, store *state.Store, wired *wiring) error {
	snapshot := store.Snapshot()
	facts := snapshot.Facts
	facts.Readers = r.noteReaders(ctx, snapshot, wired)
	cp, err := wired.nodes.Current()
	if facts.BlankDisks = facts.BlankDisks && err != nil; err == nil && !plan.Targeted && facts.Unfilled.Open() {
		facts.Unfilled.Until = time.Now().UTC().Truncate(time.Second)
		if !r.restoring && r.spec.ControlPlane != nil && r.spec.ControlPlane.Backup != nil {
			if taken, err := wired.nodes.Backup(ctx, schemas.Unwatched{}, cp, blueprint.Backups(r.spec)); err == nil {
				facts.Unfilled.Until = taken.Taken // by the members' clock
			} else {
				say("Warning: the cluster has no snapshot of what was applied; `slipway backup` takes one: %s", report.Clean(err.Error()))
			}
		}
	}
	return store.SetFacts(facts)
}

// noteReaders returns who reads the buckets and the project now, for drift to compare with, and says who is new.
func (r *applying) noteReaders(ctx context.Context, snapshot *state.Snapshot, wired *wiring) map[string][]string {
	_, shared := drift.Guarded(snapshot.Records, snapshot.Project, r.spec.State.Bucket)
	var noted map[string][]string
	for _, readers := range wired.cloud.Readers(ctx, shared) {
		former, known := snapshot.Facts.Readers[readers.Place]
		if readers.Denied || readers.Err != nil {
			if readers.Grants = former; !known {
				continue
			}
		}
		for _, grant := range readers.Grants {
			if known && !slices.Contains(former, grant) {
				say("Note: %s has a new reader, which drift now takes as known: %s", readers.Place, report.Clean(grant))
			}
		}
		if noted == nil {
			noted = map[string][]string{}
		}
		noted[readers.Place] = append([]string{}, readers.Grants...)
	}
	return noted
}
