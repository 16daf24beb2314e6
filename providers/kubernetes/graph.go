package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// objectGraph holds the metadata of every object that some deletions could cascade to, indexed by what they go with.
type objectGraph struct {
	byUID map[types.UID]*graphNode
	byID  map[kinds.Identity]*graphNode
	// dependants is keyed by the owner's UID, inNamespace by the namespace, and ofDefinition by the CRD's name.
	dependants                map[types.UID][]*graphNode
	inNamespace, ofDefinition map[string][]*graphNode
	// unread says why some or all objects of a resource could not be listed.
	unread map[listable]error
}

// graphNode is one object of an objectGraph.
type graphNode struct {
	kinds.Identity
	at     location
	uid    types.UID
	owners []types.UID
	// controller is the UID of its controlling owner, unless a person set that.
	controller types.UID
	// ours: Slipway wrote it for this cluster. system: Kubernetes made it. disposable: deleting it loses nothing.
	ours, system, disposable, terminating bool
	// mark names the cluster for which a Slipway wrote it, if one did.
	mark    schemas.Owner
	created time.Time
}

// listable is a resource whose objects can be listed and deleted.
type listable struct {
	servedKind
	kind string
}

// scanObjects lists the objects in the targets' namespaces, or in the whole cluster if a target is cluster-scoped.
func (p *Provider) scanObjects(ctx context.Context, c *client, targets []location) *objectGraph {
	graph := &objectGraph{
		byUID: map[types.UID]*graphNode{}, byID: map[kinds.Identity]*graphNode{},
		dependants:  map[types.UID][]*graphNode{},
		inNamespace: map[string][]*graphNode{}, ofDefinition: map[string][]*graphNode{},
	}
	scopes := map[string]bool{}
	for _, at := range targets {
		scopes[at.namespace] = true
	}
	var resources []listable
	resources, graph.unread = (&discovery{client: c}).listables(ctx)

	var mu sync.Mutex
	implicitOwners := map[*graphNode]kinds.Identity{}
	list := func(r listable, namespace string) error {
		readPage := func(ctx context.Context, options metav1.ListOptions) (string, error) {
			page, err := c.metadata.Resource(r.resource).Namespace(namespace).List(ctx, options)
			if err != nil {
				return "", err
			}
			mu.Lock()
			defer mu.Unlock()
			for i := range page.Items {
				object := p.nodeOf(r, &page.Items[i])
				graph.byUID[object.uid], graph.byID[object.Identity] = object, object
				if owner, ok := implicitOwnerOf(object.Identity, &page.Items[i]); ok {
					implicitOwners[object] = owner
				}
			}
			return page.Continue, nil
		}
		return c.pages(ctx, r.resource, metav1.ListOptions{}, readPage)
	}
	inParallel(len(resources), func(i int) {
		r := resources[i]
		var err error
		everywhere := scopes[""] || r.namespaced && len(scopes) > fewNamespaces
		if everywhere {
			err = list(r, "")
		}
		// An identity that may not list across namespaces may still list in the targets' own.
		if r.namespaced && (!everywhere || apierrors.IsForbidden(err)) {
			err = nil
			for _, namespace := range namespacesOf(targets, r) {
				err = cmp.Or(list(r, namespace), err)
			}
		}
		if mu.Lock(); err != nil && !apierrors.IsNotFound(err) { // its CRD may just have been deleted
			graph.unread[r] = err
		}
		mu.Unlock()
	})
	p.addVolumes(ctx, c, graph)
	graph.index(implicitOwners)
	return graph
}

// addVolumes makes each PersistentVolume with the reclaim policy Delete a dependant of its claim. Metadata alone does
// not show that.
func (p *Provider) addVolumes(ctx context.Context, c *client, graph *objectGraph) {
	isClaim := func(i kinds.Identity) bool { return i.Type() == claimType }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(graph.byID)), isClaim) {
		return
	}
	volumes := listable{servedKind{resource: coreV1.WithResource("persistentvolumes")}, volumeType}
	err := c.list(ctx, volumes.resource, "", metav1.ListOptions{}, func(live *liveObject) {
		claim := types.UID(live.Object.Text("spec", "claimRef", "uid"))
		if graph.byUID[claim] != nil && dataHeld(live) != "" {
			volume := p.nodeOf(volumes, meta.AsPartialObjectMetadata(live.unstructured()))
			volume.owners, volume.controller = []types.UID{claim}, claim
			graph.byUID[volume.uid], graph.byID[volume.Identity] = volume, volume
		}
	})
	if err != nil {
		graph.unread[volumes] = err
	}
}

// namespacesOf returns the namespaces to list r in: the targets that are namespaces, and the namespaces of the others.
// If r's own CRD is a target, it also returns "", which means all.
func namespacesOf(targets []location, r listable) []string {
	names := map[string]bool{}
	for _, at := range targets {
		switch {
		case at.resource == namespaces:
			names[at.name] = true
		case at.namespace != "", at.resource == definitions && at.name == r.resource.GroupResource().String():
			names[at.namespace] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (graph *objectGraph) index(implicitOwners map[*graphNode]kinds.Identity) {
	for object, identity := range implicitOwners {
		if owner := graph.byID[identity]; owner != nil {
			object.owners, object.controller = append(object.owners, owner.uid), owner.uid
		}
	}
	for _, object := range graph.byUID {
		for _, owner := range object.owners {
			graph.dependants[owner] = append(graph.dependants[owner], object)
		}
		definition := object.at.resource.GroupResource().String()
		graph.inNamespace[object.Namespace] = append(graph.inNamespace[object.Namespace], object)
		graph.ofDefinition[definition] = append(graph.ofDefinition[definition], object)
	}
}

func (p *Provider) nodeOf(r listable, object *metav1.PartialObjectMetadata) *graphNode {
	kind := schema.GroupKind{Group: r.resource.Group, Kind: r.kind}
	writtenBy := func(who writer) bool {
		return slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return writerOf(entry.Manager) == who
		})
	}
	out := &graphNode{
		Identity: identify(kind, object), at: location{r.resource, object.Namespace, object.Name}, uid: object.UID,
		ours:   p.marked(object.Annotations) && writtenBy(slipway), // controllers copy annotations to what they make
		system: madeByKubernetes(kind, object),
	}
	out.created, out.terminating = object.CreationTimestamp.Time, object.DeletionTimestamp != nil
	if writtenBy(slipway) {
		out.mark = schemas.Owner{Cluster: object.Annotations[clusterMark], UID: object.Annotations[uidMark]}
	}
	out.disposable = out.system || out.terminating ||
		(out.Type() == "Lease.coordination.k8s.io" || out.Type() == "Endpoints") && !writtenBy(person)
	for _, owner := range object.OwnerReferences {
		out.owners = append(out.owners, owner.UID)
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && !ownedByHand(object) {
		out.controller = owner.UID
	}
	return out
}

// ownedByHand reports whether a person wrote the object's owner references.
func ownedByHand(object *metav1.PartialObjectMetadata) bool {
	return slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return writerOf(entry.Manager) == person &&
			fieldsOf(entry).WithPrefix(ownerReferences[0]).WithPrefix(ownerReferences[1]).Size() > 0
	})
}

// implicitOwnerOf returns the object whose deletion also deletes this one, although no owner reference says so.
func implicitOwnerOf(identity kinds.Identity, object *metav1.PartialObjectMetadata) (owner kinds.Identity, ok bool) {
	switch identity.Type() {
	case "Endpoints":
		return kinds.Identity{Kind: "Service", Namespace: identity.Namespace, Name: identity.Name}, true
	case "Secret":
		account, ok := object.Annotations["kubernetes.io/service-account.name"]
		return kinds.Identity{Kind: "ServiceAccount", Namespace: identity.Namespace, Name: account}, ok
	}
	return owner, false
}

// listables returns one version of each resource. An error of discovery itself is under the zero listable in unread.
func (d *discovery) listables(ctx context.Context) (resources []listable, unread map[listable]error) {
	unread = map[listable]error{}
	var groups metav1.APIGroupList
	if err := d.client.discover(ctx, "/apis", &groups); err != nil {
		unread[listable{}] = err
	}
	versions := []schema.GroupVersion{coreV1}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
		}
	}
	served, errs := make([][]metav1.APIResource, len(versions)), make([]error, len(versions))
	inParallel(len(versions), func(i int) { served[i], errs[i] = d.resourcesOf(ctx, versions[i]) })

	seen := map[schema.GroupResource]bool{
		{Resource: "events"}: true, {Group: "events.k8s.io", Resource: "events"}: true,
	}
	for i, version := range versions {
		// Skip an aggregated API that is down: its objects can be neither listed nor deleted.
		if errs[i] != nil && !apierrors.IsServiceUnavailable(errs[i]) {
			unread[listable{}] = fmt.Errorf("%s: %w", version, errs[i])
		}
		for _, r := range served[i] {
			resource := version.WithResource(r.Name)
			usable := slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete")
			if usable && !seen[resource.GroupResource()] {
				seen[resource.GroupResource()] = true
				resources = append(resources, listable{servedKind{resource, r.Namespaced}, r.Kind})
			}
		}
	}
	return resources, unread
}
