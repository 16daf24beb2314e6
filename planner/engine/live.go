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

// readLive observes what a planner asks for and, meanwhile, lists the objects that have the cluster's mark. With
// withObjects, that includes Kubernetes objects. The error says that the listing failed.
func (s *Session) readLive(
	ctx context.Context, pl *cluster.Planner, snapshot *state.Snapshot, conn *connection, withObjects bool,
) (live cluster.Live, err error) {
	if conn.access.Owner == snapshot.Owner {
		live.Owner, live.LetGoListed = snapshot.Owner, snapshot.Facts.Complete
	}
	var listing sync.WaitGroup
	secrets := pl.KeySecrets()
	listing.Go(func() { live.Inventory, err = s.inventory(ctx, conn, secrets, withObjects || !live.LetGoListed) })
	live.Observed = conn.observe(ctx, pl.Queries())
	live.Machines = conn.observe(ctx, pl.MachineQueries())
	listing.Wait()
	return live, err
}

// inventory lists Google's objects and, optionally, the Kubernetes objects, which takes a call for each kind.
func (s *Session) inventory(
	ctx context.Context, conn *connection, secrets []string, withObjects bool,
) (inventory kinds.Inventory, err error) {
	var listing sync.WaitGroup
	var objects []kinds.Marked
	var newest map[string]string
	var errObjects, errKeys error
	if withObjects {
		listing.Go(func() { objects, errObjects = conn.Objects.Inventory(ctx) })
	}
	listing.Go(func() { newest, errKeys = conn.Cloud.NewestVersions(ctx, secrets) })
	if s.spec.Cluster.InGoogle {
		inventory, err = conn.Cloud.Inventory(ctx, s.spec.Cluster.Project, s.spec.Cluster.Region)
	}
	listing.Wait()
	// An API server that is down must not stop the plan that repairs it. Reading its objects reports the failure.
	inventory.IncludesKubernetes = withObjects && errObjects == nil
	inventory.Marked, inventory.Newest = append(inventory.Marked, objects...), newest
	if err = errors.Join(err, errKeys); err != nil {
		err = fmt.Errorf("%w what bears the cluster's mark, so state may be out of date: %w",
			planner.ErrUnreadable, err)
	}
	return inventory, err
}

// withLiveAttrs copies live attributes into the records of objects to be deleted, so that no plan reports drift.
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
