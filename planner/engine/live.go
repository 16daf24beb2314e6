package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// survey observes what a planner asks for and, meanwhile, lists the objects that bear the cluster's mark. With whole,
// that list has the Kubernetes objects too. The error is the list's.
func (s *Session) survey(
	ctx context.Context, maker *cluster.Planner, snapshot *state.Snapshot, conn *connection, whole bool,
) (live cluster.Live, err error) {
	if conn.access.Owner == snapshot.Owner {
		live.Owner, live.Complete = snapshot.Owner, snapshot.Facts.Complete
	}
	var listing sync.WaitGroup
	secrets := maker.KeySecrets()
	listing.Go(func() { live.Inventory, err = s.inventory(ctx, conn, secrets, whole || !live.Complete) })
	live.Observed = conn.observe(ctx, maker.Queries())
	live.Machines = conn.observe(ctx, maker.MachineQueries())
	listing.Wait()
	return live, err
}

// inventory lists Google's objects and, if whole, the Kubernetes objects too, which takes a call for each kind.
func (s *Session) inventory(
	ctx context.Context, conn *connection, secrets []string, whole bool,
) (inventory kinds.Inventory, err error) {
	var listing sync.WaitGroup
	var objects []kinds.Marked
	var newest map[string]string
	var errObjects, errKeys error
	if whole {
		listing.Go(func() { objects, errObjects = conn.Objects.Inventory(ctx) })
	}
	listing.Go(func() { newest, errKeys = conn.Cloud.NewestVersions(ctx, secrets) })
	if s.spec.Cluster.InGoogle {
		inventory, err = conn.Cloud.Inventory(ctx, s.spec.Cluster.Project, s.spec.Cluster.Region)
	}
	listing.Wait()
	// An API server that is down must not stop the plan that repairs it. Reading its objects reports the failure.
	inventory.Marked, inventory.Newest, inventory.Whole = append(inventory.Marked, objects...), newest, whole &&
		errObjects == nil
	if err = errors.Join(err, errKeys); err != nil {
		err = fmt.Errorf("%w what bears the cluster's mark, so state may be out of date: %w",
			planner.ErrUnreadable, err)
	}
	return inventory, err
}

// withLiveAttrs fills in the records of objects that are to be deleted, so that no plan reports them as drift.
func withLiveAttrs(ctx context.Context, conn *connection, records []schemas.Record) []schemas.Record {
	var queries []schemas.Query
	for _, record := range records {
		queries = append(queries, schemas.Query{Object: record.Object(), Attrs: record.Attrs, Recorded: true})
	}
	observed := conn.observe(ctx, queries)
	for i, query := range queries {
		if seen := observed[query.Object]; seen.Exists && seen.Ours {
			records[i].Attrs = kinds.Lookup(query.Type).Normalize(seen.Attrs)
		}
	}
	return records
}
