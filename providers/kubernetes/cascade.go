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

// Cascades returns what else the deletion of each object deletes, given that all of them are deleted.
func (p *Provider) Cascades(ctx context.Context, targets []schemas.Attrs) []schemas.Cascade {
	cascades := make([]schemas.Cascade, len(targets))
	if len(targets) == 0 {
		return cascades
	}
	d, err := p.contact(ctx)
	if err != nil {
		return slices.Repeat([]schemas.Cascade{{Unread: err.Error()}}, len(targets))
	}
	lookups, places := make([]lookup, len(targets)), make([]location, len(targets))
	inParallel(len(targets), func(i int) {
		lookups[i] = locate(ctx, d, schemas.Query{Attrs: targets[i]})
		places[i] = lookups[i].at
	})
	graph := p.scanObjects(ctx, d.client, places)
	roots := make([]*graphNode, len(targets))
	for i, l := range lookups {
		roots[i] = graph.find(l.object, l.at)
	}
	deleted := graph.closure(roots, nil)
	for i, l := range lookups {
		if cascades[i] = p.cascade(graph, l.object, roots[i], deleted); l.err != nil {
			cascades[i].Unread = l.err.Error()
		}
	}
	return cascades
}

// find returns an object's node. If the scan did not list the object, it makes a node up.
func (graph *objectGraph) find(object kinds.Object, at location) *graphNode {
	identity := object.Identity()
	identity.Namespace = at.namespace
	return cmp.Or(graph.byID[identity],
		&graphNode{Identity: identity, at: at, uid: types.UID(object.UID), system: identity.MadeByKubernetes()})
}

// closure returns the roots and everything that is deleted with them. An object with several owners is deleted with the
// last, so it counts only if each other owner is gone, is in the result, or is in deletedAnyway.
func (graph *objectGraph) closure(roots []*graphNode, deletedAnyway map[types.UID]*graphNode) map[types.UID]*graphNode {
	deleted := map[types.UID]*graphNode{}
	stays := func(owner types.UID) bool {
		return graph.byUID[owner] != nil && deleted[owner] == nil && deletedAnyway[owner] == nil
	}
	queue := slices.DeleteFunc(slices.Clone(roots), func(root *graphNode) bool { return root.system })
	for i := 0; i < len(queue); i++ {
		object := queue[i]
		if deleted[object.uid] != nil {
			continue
		}
		deleted[object.uid] = object
		switch object.Type() {
		case kinds.NamespaceType:
			queue = append(queue, graph.inNamespace[object.Name]...)
		case kinds.DefinitionType:
			queue = append(queue, graph.ofDefinition[object.Name]...)
		}
		for _, dependant := range graph.dependants[object.uid] {
			if !slices.ContainsFunc(dependant.owners, stays) {
				queue = append(queue, dependant)
			}
		}
	}
	return deleted
}

func (p *Provider) cascade(
	graph *objectGraph, object kinds.Object, root *graphNode, deleted map[types.UID]*graphNode,
) (cascade schemas.Cascade) {
	if root.system {
		return schemas.Cascade{Stays: true}
	}
	for _, r := range graph.closure([]*graphNode{root}, deleted) {
		casualty := schemas.Casualty{ID: r.ID(), UID: string(r.uid), Origin: schemas.Foreign}
		switch {
		case r == root, r.system && !r.ours:
			continue
		case r.ours:
			casualty.Origin = schemas.Managed
		case r.disposable, r.controller != "" && (deleted[r.controller] != nil || graph.byUID[r.controller] == nil):
			casualty.Origin = schemas.Derived
		}
		casualty.Data = !r.disposable && slices.Contains([]string{claimType, volumeType, snapshotType}, r.Type())
		cascade.Casualties = append(cascade.Casualties, casualty)
	}
	slices.SortFunc(cascade.Casualties, func(a, b schemas.Casualty) int { return strings.Compare(a.ID, b.ID) })

	byKind := func(a, b listable) int { return strings.Compare(a.kind, b.kind) }
	for _, r := range slices.SortedFunc(maps.Keys(graph.unread), byKind) {
		switch err, likely := graph.unread[r], mayCascadeTo(root, r); {
		case p.forbiddenByDesign(err) && root.Type() == kinds.NamespaceType:
			cascade.Skipped = "whether it holds Secrets, or other objects that this identity may not read"
		case p.forbiddenByDesign(err) && likely:
			cascade.Skipped = "whether it takes along objects that this identity may not read"
		case likely:
			cascade.Unread = cmp.Or(cascade.Unread, err.Error())
		case !p.forbiddenByDesign(err):
			cascade.Skipped = cmp.Or(cascade.Skipped, "whether it takes other objects along: "+err.Error())
		}
	}
	served := func(version schemas.Map) bool { return version.Bool("served") }
	if root.Type() == kinds.DefinitionType && !slices.ContainsFunc(object.Manifest.Items("spec", "versions"), served) {
		cascade.Unread = "it serves no version"
	}
	return cascade
}

// mayCascadeTo reports whether deleting root is likely to delete data of that resource. The zero listable stands for
// any resource.
func mayCascadeTo(root *graphNode, r listable) bool {
	switch root.Type() {
	case kinds.NamespaceType:
		return r.namespaced || r == listable{}
	case kinds.DefinitionType:
		return r.resource.GroupResource().String() == root.Name || r == listable{}
	}
	return (root.Custom() || root.Type() == "StatefulSet.apps") && (r.kind == claimType || r == listable{})
}
