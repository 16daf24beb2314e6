package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
)

// testify observes what a planner asks for and, meanwhile, lists what bears the cluster's mark. The error is the list's.
func (w *workspace) testify(ctx context.Context, maker *rules.Planner, snapshot *state.Snapshot, wired *wiring, whole bool) (t rules.Live, err error) {
	if wired.owner == snapshot.Owner {
		t.Owner, t.Complete = snapshot.Owner, snapshot.Facts.Complete
	}
	var listing sync.WaitGroup
	var inventory kinds.Inventory
	secrets := maker.KeySecrets()
	listing.Go(func() { inventory, err = w.inventory(ctx, wired, secrets, whole || !t.Complete) })
	t.Observed = apply.Observe(ctx, kinds.Lookup, wired.providers, maker.Queries())
	t.Machines = apply.Observe(ctx, kinds.Lookup, wired.providers, maker.MachineQueries())
	listing.Wait()
	t.Inventory = inventory
	return t, err
}

// inventory lists Google's objects and, if whole, the Kubernetes objects too, which takes a call for each kind.
func (w *workspace) inventory(ctx context.Context, wired *wiring, secrets []string, whole bool) (inventory kinds.Inventory, err error) {
	var listing sync.WaitGroup
	var objects []kinds.Marked
	var newest map[string]string
	var errObjects, errKeys error
	if whole {
		listing.Go(func() { objects, errObjects = wired.objects.Inventory(ctx) })
	}
	listing.Go(func() { newest, errKeys = wired.cloud.NewestVersions(ctx, secrets) })
	if w.spec.Cluster.InGoogle {
		inventory, err = wired.cloud.Inventory(ctx, w.spec.Cluster.Project, w.spec.Cluster.Region)
	}
	listing.Wait()
	// An API server that is down must not stop the plan that mends it. Its own objects say that it is.
	inventory.Marked, inventory.Newest, inventory.Whole = append(inventory.Marked, objects...), newest, whole && errObjects == nil
	if err = errors.Join(err, errKeys); err != nil {
		err = fmt.Errorf("%w what bears the cluster's mark, so state may be out of date: %w", planner.ErrUnreadable, err)
	}
	return inventory, err
}

func (w *workspace) folderDigest() string {
	folder, _, _ := strings.Cut(w.spec.State.Dir, string(filepath.Separator)+".slipway")
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(folder)))
}

// checkRenamed refuses to start from nothing while this spec's folder has a cluster under another name or project.
func (w *workspace) checkRenamed(ctx context.Context, snapshot *state.Snapshot) error {
	if len(snapshot.Records) > 0 || !w.spec.State.ByName {
		return nil
	}
	backend, err := w.backend()
	if err != nil {
		return err
	}
	cluster := w.spec.Cluster
	for _, place := range backend.Neighbours(ctx) {
		other, err := place.Read(ctx)
		switch {
		case err != nil, len(other.Records) == 0: // another cluster's trouble is none of this one's
		case w.spec.State.Bucket != "" && other.Facts.Folder != w.folderDigest():
		case other.Owner.Cluster == cluster.Name && cluster.ProjectVaries: // one spec for several projects
		default:
			return fmt.Errorf("this would be a new cluster, %q in project %q, but %s has the state of %q in %q, which would be left running. "+
				"A cluster cannot be renamed or moved: change the spec back. To have both, give the new one a state block with a path or a prefix",
				cluster.Name, cluster.Project, place, other.Owner.Cluster, other.Project)
		}
	}
	return nil
}
