package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

var errNoKind = errors.New("the cluster has no such kind")

var definitions = schema.GroupVersionResource{
	Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
}

// servedKind is how the API serves a kind.
type servedKind struct {
	resource   schema.GroupVersionResource
	namespaced bool
}

// location is where the API serves one object.
type location struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

func (k servedKind) locate(identity kinds.Identity) location {
	at := location{resource: k.resource, name: identity.Name}
	if k.namespaced {
		at.namespace = cmp.Or(identity.Namespace, metav1.NamespaceDefault)
	}
	return at
}

func kindOf(object kinds.Object) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(object.Manifest.Text("apiVersion"), object.Manifest.Text("kind"))
}

// discovery finds where the API serves a kind. It asks about one group and version at a time, so a broken aggregated
// API affects only its own kinds. It caches every answer, so use one for a single Observe or a single attempt at a
// step.
type discovery struct {
	client    *client
	resources memo[schema.GroupVersion, []metav1.APIResource]
	versions  memo[string, []metav1.GroupVersionForDiscovery]
	defined   memo[struct{}, map[schema.GroupKind]bool]
	crds      memo[schema.GroupResource, *liveObject]
}

func (d *discovery) resourcesOf(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	return d.resources.get(gv, func() ([]metav1.APIResource, error) {
		var list metav1.APIResourceList
		err := d.client.discover(ctx, pathOf(gv), &list)
		if err != nil && (gv == coreV1 || !apierrors.IsNotFound(err)) {
			return nil, err
		}
		return list.APIResources, nil
	})
}

var coreV1 = schema.GroupVersion{Version: "v1"}

// exact finds a kind in the given version only.
func (d *discovery) exact(ctx context.Context, kind schema.GroupVersionKind) (servedKind, error) {
	resources, err := d.resourcesOf(ctx, kind.GroupVersion())
	if err != nil {
		return servedKind{}, fmt.Errorf("asking %s about %s: %w", d.client.endpoint, kind.GroupVersion(), err)
	}
	for _, resource := range resources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return servedKind{kind.GroupVersion().WithResource(resource.Name), resource.Namespaced}, nil
		}
	}
	return servedKind{}, errNoKind
}

// anyVersion finds a kind in that version or, failing that, in another.
func (d *discovery) anyVersion(ctx context.Context, kind schema.GroupVersionKind) (servedKind, error) {
	served, err := d.exact(ctx, kind)
	if !errors.Is(err, errNoKind) {
		return served, err
	}
	versions, err := d.versions.get(kind.Group, func() ([]metav1.GroupVersionForDiscovery, error) {
		if kind.Group == "" {
			return []metav1.GroupVersionForDiscovery{{Version: coreV1.Version}}, nil
		}
		var group metav1.APIGroup
		if err := d.client.discover(ctx, "/apis/"+kind.Group, &group); err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("asking %s about %s: %w", d.client.endpoint, kind.Group, err)
		}
		return group.Versions, nil
	})
	if err != nil {
		return servedKind{}, err
	}
	for _, version := range versions {
		if served, err := d.exact(ctx, kind.GroupKind().WithVersion(version.Version)); !errors.Is(err, errNoKind) {
			return served, err
		}
	}
	return servedKind{}, errNoKind
}

// find returns where an object would be. It fails with errNoKind if the cluster lacks the kind, so the object cannot
// exist.
func (d *discovery) find(ctx context.Context, object kinds.Object) (location, error) {
	kind := kindOf(object)
	served, err := d.anyVersion(ctx, kind)
	if !errors.Is(err, errNoKind) || object.UID == "" {
		return served.locate(object.Identity()), err
	}
	// State says that the object existed. A CRD that serves no version still keeps its objects, so check for one.
	defined, err := d.defined.get(struct{}{}, func() (map[schema.GroupKind]bool, error) {
		defined := map[schema.GroupKind]bool{}
		return defined, d.client.list(ctx, definitions, "", metav1.ListOptions{}, func(crd *liveObject) {
			defined[definedKind(crd)] = true
		})
	})
	if err == nil && defined[kind.GroupKind()] {
		err = fmt.Errorf("the CustomResourceDefinition of %s serves no version, so its objects cannot be read",
			kind.GroupKind())
	}
	return location{}, cmp.Or(err, errNoKind)
}

func definedKind(crd *liveObject) schema.GroupKind {
	return schema.GroupKind{Group: crd.Object.Text("spec", "group"), Kind: crd.Object.Text("spec", "names", "kind")}
}

// memo computes each key's value once, however many goroutines ask.
type memo[K comparable, V any] struct{ calls sync.Map }

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	call, _ := m.calls.LoadOrStore(key, sync.OnceValues(compute))
	return call.(func() (V, error))()
}
