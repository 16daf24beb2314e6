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

// census is what is known of every object that some deletions could reach. It reads metadata alone.
type census struct {
	byUID map[types.UID]*resident
	byID  map[kinds.Identity]*resident
	// dependants are by their owner, inNamespace by its name, and ofDefinition by the definition's name.
	dependants                map[types.UID][]*resident
	inNamespace, ofDefinition map[string][]*resident
	// unread says why a resource is missing, in whole or in part.
	unread map[listable]error
}

// resident is one object of a census.
type resident struct {
	kinds.Identity
	at     location
	uid    types.UID
	owners []types.UID
	// controller is the owner for which a controller made it, if one did.
	controller types.UID
	// ours says that this cluster's Slipway wrote it, and disposable that nobody would miss it.
	ours, native, disposable, terminating bool
	// mark is that of the Slipway that wrote it, if any did.
	mark schemas.Owner
	made time.Time
}

// listable is a resource whose objects can be listed and deleted.
type listable struct {
	servedKind
	kind string
}

// takeCensus looks in the namespaces of some objects, or everywhere if one of them has none.
func (p *Provider) takeCensus(ctx context.Context, c *client, doomed []location) *census {
	s := &census{
		byUID: map[types.UID]*resident{}, byID: map[kinds.Identity]*resident{}, dependants: map[types.UID][]*resident{},
		inNamespace: map[string][]*resident{}, ofDefinition: map[string][]*resident{},
	}
	scopes := map[string]bool{}
	for _, at := range doomed {
		scopes[at.namespace] = true
	}
	var resources []listable
	resources, s.unread = (&discovery{client: c}).listables(ctx)

	var mu sync.Mutex
	follows := map[*resident]kinds.Identity{}
	list := func(r listable, namespace string) error {
		return c.pages(ctx, r.resource, metav1.ListOptions{}, func(ctx context.Context, options metav1.ListOptions) (string, error) {
			page, err := c.metadata.Resource(r.resource).Namespace(namespace).List(ctx, options)
			if err != nil {
				return "", err
			}
			mu.Lock()
			defer mu.Unlock()
			for i := range page.Items {
				object := p.residentOf(r, &page.Items[i])
				s.byUID[object.uid], s.byID[object.Identity] = object, object
				if leader, ok := leaderOf(object.Identity, &page.Items[i]); ok {
					follows[object] = leader
				}
			}
			return page.Continue, nil
		})
	}
	inParallel(len(resources), func(i int) {
		r := resources[i]
		var err error
		everywhere := scopes[""] || r.namespaced && len(scopes) > fewNamespaces
		if everywhere {
			err = list(r, "")
		}
		// An identity that may not look everywhere may still look where the objects are.
		if r.namespaced && (!everywhere || apierrors.IsForbidden(err)) {
			err = nil
			for _, namespace := range namespacesOf(doomed, r) {
				err = cmp.Or(list(r, namespace), err)
			}
		}
		if mu.Lock(); err != nil && !apierrors.IsNotFound(err) { // its definition may just have gone
			s.unread[r] = err
		}
		mu.Unlock()
	})
	p.addVolumes(ctx, c, s)
	s.index(follows)
	return s
}

// addVolumes makes each volume with the policy Delete a dependant of its claim, which its metadata does not tell.
func (p *Provider) addVolumes(ctx context.Context, c *client, s *census) {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(s.byID)), func(i kinds.Identity) bool { return i.Type() == claimType }) {
		return
	}
	volumes := listable{servedKind{resource: coreV1.WithResource("persistentvolumes")}, volumeType}
	err := c.list(ctx, volumes.resource, "", metav1.ListOptions{}, func(live *liveObject) {
		claim := types.UID(live.Object.Text("spec", "claimRef", "uid"))
		if s.byUID[claim] != nil && holds(live) != "" {
			volume := p.residentOf(volumes, meta.AsPartialObjectMetadata(live.unstructured()))
			volume.owners, volume.controller = []types.UID{claim}, claim
			s.byUID[volume.uid], s.byID[volume.Identity] = volume, volume
		}
	})
	if err != nil {
		s.unread[volumes] = err
	}
}

// namespacesOf returns the namespaces that the objects are, or are in. For the resource's own definition that is all.
func namespacesOf(doomed []location, r listable) []string {
	names := map[string]bool{}
	for _, at := range doomed {
		switch {
		case at.resource == namespaces:
			names[at.name] = true
		case at.namespace != "", at.resource == definitions && at.name == r.resource.GroupResource().String():
			names[at.namespace] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (s *census) index(follows map[*resident]kinds.Identity) {
	for object, identity := range follows {
		if leader := s.byID[identity]; leader != nil {
			object.owners, object.controller = append(object.owners, leader.uid), leader.uid
		}
	}
	for _, object := range s.byUID {
		for _, owner := range object.owners {
			s.dependants[owner] = append(s.dependants[owner], object)
		}
		definition := object.at.resource.GroupResource().String()
		s.inNamespace[object.Namespace] = append(s.inNamespace[object.Namespace], object)
		s.ofDefinition[definition] = append(s.ofDefinition[definition], object)
	}
}

func (p *Provider) residentOf(r listable, object *metav1.PartialObjectMetadata) *resident {
	kind := schema.GroupKind{Group: r.resource.Group, Kind: r.kind}
	writtenBy := func(who writer) bool {
		return slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return writerOf(entry.Manager) == who })
	}
	out := &resident{
		Identity: identify(kind, object), at: location{r.resource, object.Namespace, object.Name}, uid: object.UID,
		ours:   p.marked(object.Annotations) && writtenBy(slipway), // controllers copy annotations to what they make
		native: madeByKubernetes(kind, object),
	}
	if out.made, out.terminating = object.CreationTimestamp.Time, object.DeletionTimestamp != nil; writtenBy(slipway) {
		out.mark = schemas.Owner{Cluster: object.Annotations[clusterMark], UID: object.Annotations[uidMark]}
	}
	out.disposable = out.native || out.terminating ||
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
		return writerOf(entry.Manager) == person && fieldsOf(entry).WithPrefix(ownerReferences[0]).WithPrefix(ownerReferences[1]).Size() > 0
	})
}

// leaderOf returns the object that Kubernetes deletes another with, although that names no owner.
func leaderOf(identity kinds.Identity, object *metav1.PartialObjectMetadata) (leader kinds.Identity, ok bool) {
	switch identity.Type() {
	case "Endpoints":
		return kinds.Identity{Kind: "Service", Namespace: identity.Namespace, Name: identity.Name}, true
	case "Secret":
		account, ok := object.Annotations["kubernetes.io/service-account.name"]
		return kinds.Identity{Kind: "ServiceAccount", Namespace: identity.Namespace, Name: account}, ok
	}
	return leader, false
}

// listables returns one version of each resource, and why some group could not be asked.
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

	seen := map[schema.GroupResource]bool{{Resource: "events"}: true, {Group: "events.k8s.io", Resource: "events"}: true}
	for i, version := range versions {
		// An aggregated API that is down can neither show its objects nor delete them.
		if errs[i] != nil && !apierrors.IsServiceUnavailable(errs[i]) {
			unread[listable{}] = fmt.Errorf("%s: %w", version, errs[i])
		}
		for _, r := range served[i] {
			resource := version.WithResource(r.Name)
			if !seen[resource.GroupResource()] && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") {
				seen[resource.GroupResource()] = true
				resources = append(resources, listable{servedKind{resource, r.Namespaced}, r.Kind})
			}
		}
	}
	return resources, unread
}

// lookout lets the deletions that are ready at the same time share a census, which starts after each has asked.
type lookout struct {
	mu, looking sync.Mutex
	next        *round
}

type round struct {
	doomed []location
	done   chan struct{}
	*census
}

func (l *lookout) look(at location, take func(doomed []location) *census) *census {
	l.mu.Lock()
	first := l.next == nil
	if first {
		l.next = &round{done: make(chan struct{})}
	}
	r := l.next
	r.doomed = append(r.doomed, at)
	l.mu.Unlock()
	if first {
		l.looking.Lock()
		defer l.looking.Unlock()
		l.mu.Lock()
		l.next = nil
		l.mu.Unlock()
		r.census = take(r.doomed)
		close(r.done)
	}
	<-r.done
	return r.census
}
