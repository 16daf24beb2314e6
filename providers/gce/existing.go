package gce

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.ExistingNetworkKind, (*Provider).existingNetworkKind)
	register(kinds.ExistingSubnetworkKind, (*Provider).existingSubnetworkKind)
}

// existingKind handles an object that others own, and only reads it. A plan has no step for it while it matches the
// spec.
type existingKind[C schemas.Config, A object] struct {
	collection string
	get        func(ctx context.Context, p *Provider, at ref) (A, error)
	// compare converts the live object, and returns an error that says how it differs from what is wanted.
	compare func(live A, want C) (C, error)
}

func (k existingKind[C, A]) read(
	ctx context.Context, p *Provider, id string, wanted schemas.Attrs,
) (have schemas.Attrs, mismatch, err error) {
	at, err := refTo(k.collection, id)
	if err != nil {
		return nil, nil, err
	}
	want, err := decodeKnown[C](wanted)
	if err != nil {
		return nil, nil, err
	}
	live, err := k.get(ctx, p, at)
	if classify(err) == notFound {
		err = fmt.Errorf("%s does not exist: correct its name or project in the network block", id)
	}
	if err != nil {
		return nil, nil, err
	}
	config, mismatch := k.compare(live, want)
	return attrsOf(config), mismatch, nil
}

func (k existingKind[C, A]) observe(ctx context.Context, v *view, q schemas.Query) (schemas.Observation, error) {
	have, mismatch, err := k.read(ctx, v.Provider, q.ID, q.Attrs)
	if q.Recorded {
		mismatch = nil // the spec may have been corrected since
	}
	return schemas.Observation{Exists: true, Ours: true, Attrs: have}, cmp.Or(err, mismatch)
}

func (k existingKind[C, A]) create(ctx context.Context, s *step) (schemas.Attrs, error) {
	have, mismatch, err := k.read(ctx, s.Provider, s.ID, s.After)
	if err := cmp.Or(err, mismatch); err != nil {
		return nil, err
	}
	return have, nil
}

func (k existingKind[C, A]) update(ctx context.Context, s *step) (schemas.Attrs, error) {
	return k.create(ctx, s)
}

func (existingKind[C, A]) delete(context.Context, *step) error { return nil }

func (p *Provider) existingNetworkKind() handler {
	c := p.networks
	return existingKind[kinds.ExistingNetwork, *pb.Network]{
		collection: "networks", get: bind("networks", c.List, c.Get, c.Insert, c.Delete).get,
		compare: func(_ *pb.Network, want kinds.ExistingNetwork) (kinds.ExistingNetwork, error) { return want, nil },
	}
}

func (p *Provider) existingSubnetworkKind() handler {
	c := p.subnetworks
	return existingKind[kinds.ExistingSubnetwork, *pb.Subnetwork]{
		collection: "subnetworks", get: bind("subnetworks", c.List, c.Get, c.Insert, c.Delete).get,
		compare: compareSubnetwork,
	}
}

func compareSubnetwork(live *pb.Subnetwork, want kinds.ExistingSubnetwork) (have kinds.ExistingSubnetwork, err error) {
	have = want
	have.Network, have.Range, have.SecondaryRanges = idOf(live.GetNetwork()), live.GetIpCidrRange(), map[string]string{}
	all := secondaryRanges(live)
	for name, wanted := range want.SecondaryRanges {
		found, exists := all[name]
		if !exists {
			err = fmt.Errorf("the subnetwork %s has no secondary range %q: set pod_range to one of %q", want.Name, name,
				slices.Sorted(maps.Keys(all)))
			continue
		}
		if have.SecondaryRanges[name] = found; found != wanted {
			err = fmt.Errorf("the range %s of the subnetwork %s is %s, not %s: set pod_cidr to that", name, want.Name,
				found, wanted)
		}
	}
	switch {
	case have.Network != want.Network:
		err = fmt.Errorf("the subnetwork %s is in the network %s, not %s: set name to that", want.Name,
			nameOf(have.Network), nameOf(want.Network))
	case have.Range != want.Range:
		err = fmt.Errorf("the subnetwork %s has the range %s, not %s: set node_cidr to that", want.Name,
			have.Range, want.Range)
	}
	return have, err
}
