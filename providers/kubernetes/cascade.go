package kubernetes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Cascades says what the deletion of each object takes with it, given that all of them go.
func (p *Provider) Cascades(ctx context.Context, doomed []schemas.Attrs) []schemas.Cascade {
	cascades := make([]schemas.Cascade, len(doomed))
	if len(doomed) == 0 {
		return cascades
	}
	d, err := p.contact(ctx)
	if err != nil {
		return slices.Repeat([]schemas.Cascade{{Unread: err.Error()}}, len(doomed))
	}
	lookups, places := make([]lookup, len(doomed)), make([]location, len(doomed))
	inParallel(len(doomed), func(i int) {
		lookups[i] = locate(ctx, d, schemas.Query{Attrs: doomed[i]})
		places[i] = lookups[i].at
	})
	s := p.takeCensus(ctx, d.client, places)
	roots := make([]*resident, len(doomed))
	for i, l := range lookups {
		roots[i] = s.find(l.object, l.at)
	}
	going := s.closure(roots, nil)
	for i, l := range lookups {
		if cascades[i] = p.cascade(s, l.object, roots[i], going); l.err != nil {
			cascades[i].Unread = l.err.Error()
		}
	}
	return cascades
}

// find also stands in for an object that the census could not list.
func (s *census) find(object kinds.Object, at location) *resident {
	identity := object.Identity()
	identity.Namespace = at.namespace
	return cmp.Or(s.byID[identity], &resident{Identity: identity, at: at, uid: types.UID(object.UID), native: identity.MadeByKubernetes()})
}

// closure returns the roots and all that goes with them. An object with several owners goes with the last, so it
// counts if the others are gone, or among those that go anyway.
func (s *census) closure(roots []*resident, anyway map[types.UID]*resident) map[types.UID]*resident {
	going := map[types.UID]*resident{}
	stays := func(owner types.UID) bool {
		return s.byUID[owner] != nil && going[owner] == nil && anyway[owner] == nil
	}
	queue := slices.DeleteFunc(slices.Clone(roots), func(root *resident) bool { return root.native })
	for i := 0; i < len(queue); i++ {
		object := queue[i]
		if going[object.uid] != nil {
			continue
		}
		going[object.uid] = object
		switch object.Type() {
		case kinds.NamespaceType:
			queue = append(queue, s.inNamespace[object.Name]...)
		case kinds.DefinitionType:
			queue = append(queue, s.ofDefinition[object.Name]...)
		}
		for _, dependant := range s.dependants[object.uid] {
			if !slices.ContainsFunc(dependant.owners, stays) {
				queue = append(queue, dependant)
			}
		}
	}
	return going
}

func (p *Provider) cascade(s *census, object kinds.Object, root *resident, going map[types.UID]*resident) (cascade schemas.Cascade) {
	if root.native {
		return schemas.Cascade{Stays: true}
	}
	for _, r := range s.closure([]*resident{root}, going) {
		casualty := schemas.Casualty{ID: r.ID(), UID: string(r.uid), Origin: schemas.Foreign}
		switch {
		case r == root, r.native && !r.ours:
			continue
		case r.ours:
			casualty.Origin = schemas.Managed
		case r.disposable, r.controller != "" && (going[r.controller] != nil || s.byUID[r.controller] == nil):
			casualty.Origin = schemas.Derived
		}
		casualty.Data = !r.disposable && slices.Contains([]string{claimType, volumeType, snapshotType}, r.Type())
		cascade.Casualties = append(cascade.Casualties, casualty)
	}
	slices.SortFunc(cascade.Casualties, func(a, b schemas.Casualty) int { return strings.Compare(a.ID, b.ID) })

	for _, r := range slices.SortedFunc(maps.Keys(s.unread), func(a, b listable) int { return strings.Compare(a.kind, b.kind) }) {
		switch err, likely := s.unread[r], likelyAmong(root, r); {
		case p.barred(err) && root.Type() == kinds.NamespaceType:
			cascade.Skipped = "whether it holds Secrets, or other objects that this identity may not read"
		case p.barred(err) && likely:
			cascade.Skipped = "whether it takes along objects that this identity may not read"
		case likely:
			cascade.Unread = cmp.Or(cascade.Unread, err.Error())
		case !p.barred(err):
			cascade.Skipped = cmp.Or(cascade.Skipped, "whether it takes other objects along: "+err.Error())
		}
	}
	served := func(version schemas.Map) bool { return version.Bool("served") }
	if root.Type() == kinds.DefinitionType && !slices.ContainsFunc(object.Manifest.Items("spec", "versions"), served) {
		cascade.Unread = "it serves no version"
	}
	return cascade
}

// likelyAmong reports whether an object may well take data of that resource with it. The zero one stands for any.
func likelyAmong(root *resident, r listable) bool {
	switch root.Type() {
	case kinds.NamespaceType:
		return r.namespaced || r == listable{}
	case kinds.DefinitionType:
		return r.resource.GroupResource().String() == root.Name || r == listable{}
	}
	return (root.Custom() || root.Type() == "StatefulSet.apps") && (r.kind == claimType || r == listable{})
}
