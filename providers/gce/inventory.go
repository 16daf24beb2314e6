package gce

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Inventory lists the objects of a project that have the mark of any cluster with the owner's name, in every zone. A
// list that this identity may not read, or whose API is off, counts as empty: planning says so where it matters.
func (p *Provider) Inventory(ctx context.Context, project, region string) (inventory kinds.Inventory, err error) {
	var mu sync.Mutex
	var lists errgroup.Group
	for typ, h := range p.handlers {
		lister, ok := h.(markLister)
		if !ok {
			continue
		}
		lists.Go(func() error {
			marks, err := lister.listMarks(ctx, p, project, region)
			mu.Lock()
			defer mu.Unlock()
			for id, mark := range marks {
				if mark.Cluster == p.owner.Cluster {
					object := schemas.Object{Type: typ, ID: id}
					inventory.Marked = append(inventory.Marked, kinds.Marked{Object: object, Owner: mark})
				}
			}
			return ignoreDeniedOrDisabled(err)
		})
	}
	err = lists.Wait()
	slices.SortFunc(inventory.Marked, func(a, b kinds.Marked) int {
		return cmp.Or(strings.Compare(a.Type, b.Type), strings.Compare(a.ID, b.ID))
	})
	return inventory, err
}

func ignoreDeniedOrDisabled(err error) error {
	if _, off := disabledAPI(err); off || IsDenied(err) {
		return nil
	}
	return err
}

// NewestVersions returns the newest version of each secret, unless it has none or that has been destroyed.
func (p *Provider) NewestVersions(ctx context.Context, secrets []string) (map[string]string, error) {
	versions := make([]string, len(secrets))
	var reads errgroup.Group
	for i, id := range secrets {
		reads.Go(func() error {
			live, err := p.secretVersion(ctx, id+"/versions/latest")
			if err == nil && live.State != "DESTROYED" {
				versions[i] = id + "/versions/" + nameOf(live.Name)
			} else if classify(err) == notFound {
				return nil
			}
			return ignoreDeniedOrDisabled(err)
		})
	}
	err := reads.Wait()
	newest := map[string]string{}
	for i, version := range versions {
		if version != "" {
			newest[secrets[i]] = version
		}
	}
	return newest, err
}
