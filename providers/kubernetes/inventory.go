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

// everything takes a census of the whole cluster, in the order of IDs. Only what may not be read is left out.
func (p *Provider) everything(ctx context.Context) ([]*resident, error) {
	d, err := p.contact(ctx)
	if errors.Is(err, ErrNoCluster) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s := p.takeCensus(ctx, d.client, []location{{}})
	for r, err := range s.unread {
		// A custom kind whose webhook is down should not stop work on all the others.
		if !apierrors.IsForbidden(err) && !(kinds.Identity{Group: r.resource.Group}).Custom() {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(s.byUID), func(a, b *resident) int { return strings.Compare(a.ID(), b.ID()) }), nil
}

// Inventory lists the objects that a Slipway wrote for a cluster of the owner's name.
func (p *Provider) Inventory(ctx context.Context) (marked []kinds.Marked, err error) {
	all, err := p.everything(ctx)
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
	all, err := p.everything(ctx)
	for _, r := range all {
		if !r.made.Before(since) && !r.terminating && !r.native {
			ids = append(ids, r.ID())
		}
	}
	return ids, err
}
