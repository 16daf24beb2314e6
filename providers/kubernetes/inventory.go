package kubernetes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// scanCluster lists the metadata of every object, in order of ID. It leaves out resources that it may not read, and
// custom ones that fail.
func (p *Provider) scanCluster(ctx context.Context) ([]*graphNode, error) {
	d, err := p.contact(ctx)
	if errors.Is(err, kinds.ErrNoCluster) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	graph := p.scanObjects(ctx, d.client, []location{{}})
	for r, err := range graph.unread {
		// A custom kind whose webhook is down should not stop work on all the others.
		if !apierrors.IsForbidden(err) && !(kinds.Identity{Group: r.resource.Group}).Custom() {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(graph.byUID), func(a, b *graphNode) int {
		return strings.Compare(a.ID(), b.ID())
	}), nil
}

// Inventory lists the objects that any Slipway state wrote for a cluster with the owner's name.
func (p *Provider) Inventory(ctx context.Context) (marked []kinds.Marked, err error) {
	all, err := p.scanCluster(ctx)
	for _, r := range all {
		if r.mark.Cluster != p.options.Owner.Cluster || r.terminating {
			continue
		}
		manifest := bareManifest(r.at.resource.GroupVersion().String(), r.Kind, r.Namespace, r.Name)
		marked = append(marked, kinds.Marked{
			Object: schemas.Object{Type: kinds.ObjectKind.Type, ID: r.ID()},
			Owner:  r.mark,
			Attrs:  schemas.Encode(kinds.Object{UID: string(r.uid), Manifest: manifest}),
		})
	}
	return marked, err
}

// MadeSince returns, in order, the IDs of the objects that were made at that time or later.
func (p *Provider) MadeSince(ctx context.Context, since time.Time) (ids []string, err error) {
	all, err := p.scanCluster(ctx)
	for _, r := range all {
		if !r.created.Before(since) && !r.terminating && !r.system {
			ids = append(ids, r.ID())
		}
	}
	return ids, err
}
