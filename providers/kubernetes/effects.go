package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// holdings works out what deleting an object would take with it.
type holdings struct {
	provider  *Provider
	discovery *discovery
	ours      map[types.UID]bool // the queried objects that are ours
	barred    *atomic.Bool       // whether a reader was refused part of a namespace
}

func (h holdings) of(ctx context.Context, l lookup) string {
	var contents []*liveObject
	var err error
	switch typeOf(l.object) {
	case "PersistentVolumeClaim":
		return "the data on its volume"
	case "Namespace":
		contents, err = h.inNamespace(ctx, l.at.name)
	case "CustomResourceDefinition.apiextensions.k8s.io":
		contents, err = h.ofDefinition(ctx, l.live)
	}
	if err != nil {
		return fmt.Sprintf("whatever is in it, which could not be read (%v)", err)
	}
	names := h.losses(contents)
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func (h holdings) ofDefinition(ctx context.Context, crd *liveObject) ([]*liveObject, error) {
	if established, _ := condition(crd, "Established"); established != "True" {
		return nil, nil
	}
	for _, version := range items(crd.Object, "spec", "versions") {
		if version["served"] == true {
			return h.listAll(ctx, "", []schema.GroupVersionResource{{
				Group: definedKind(crd).Group, Version: text(version, "name"), Resource: text(crd.Object, "spec", "names", "plural"),
			}})
		}
	}
	return nil, errors.New("it serves no version")
}

func (h holdings) inNamespace(ctx context.Context, namespace string) ([]*liveObject, error) {
	var groups metav1.APIGroupList
	if err := h.discovery.client.discover(ctx, "/apis", &groups); err != nil {
		return nil, err
	}
	versions := []schema.GroupVersion{coreV1}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
		}
	}
	served, errs := make([][]metav1.APIResource, len(versions)), make([]error, len(versions))
	inParallel(len(versions), func(i int) { served[i], errs[i] = h.discovery.resourcesOf(ctx, versions[i]) })

	resources := map[schema.GroupResource]schema.GroupVersionResource{}
	for i, version := range versions {
		// An aggregated API that is down can neither show its objects nor delete them.
		if errs[i] != nil && !apierrors.IsServiceUnavailable(errs[i]) {
			return nil, fmt.Errorf("%s: %w", version, errs[i])
		}
		for _, r := range served[i] {
			resource := version.WithResource(r.Name)
			_, seen := resources[resource.GroupResource()]
			if !seen && r.Namespaced && r.Name != "events" && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") {
				resources[resource.GroupResource()] = resource
			}
		}
	}
	return h.listAll(ctx, namespace, slices.Collect(maps.Values(resources)))
}

func (h holdings) listAll(ctx context.Context, namespace string, resources []schema.GroupVersionResource) ([]*liveObject, error) {
	lists, errs := make([][]*liveObject, len(resources)), make([]error, len(resources))
	inParallel(len(resources), func(i int) {
		errs[i] = h.discovery.client.list(ctx, resources[i], namespace, metav1.ListOptions{}, func(live *liveObject) {
			lists[i] = append(lists[i], live)
		})
		if namespace != "" && h.provider.barred(errs[i]) {
			errs[i] = nil
			h.barred.Store(true)
		}
	})
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, errs[i]
	}
	return slices.Concat(lists...), nil
}

// losses names, in order, the objects that no apply would bring back.
func (h holdings) losses(contents []*liveObject) []string {
	byUID, services := map[types.UID]*liveObject{}, map[string]bool{}
	for _, live := range contents {
		byUID[live.GetUID()] = live
		if live.GetAPIVersion() == "v1" && live.GetKind() == "Service" {
			services[live.GetName()] = true
		}
	}
	verdicts := maps.Clone(h.ours)
	var ours func(uid types.UID) bool
	ours = func(uid types.UID) bool {
		if _, judged := verdicts[uid]; !judged && byUID[uid] != nil {
			verdicts[uid] = false // owners may form a cycle
			verdicts[uid] = h.provider.owns(byUID[uid], "") ||
				slices.ContainsFunc(byUID[uid].GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return ours(owner.UID) })
		}
		return verdicts[uid]
	}

	var names []string
	for _, live := range contents {
		kind, name := live.GroupVersionKind().GroupKind().String(), live.GetName()
		switch {
		case kind == "PersistentVolumeClaim": // its data is not ours, whoever made the claim
		case ours(live.GetUID()),
			kind == "ServiceAccount" && name == "default",
			kind == "ConfigMap" && name == "kube-root-ca.crt",
			kind == "Endpoints" && services[name]: // it follows its Service without naming it as owner
			continue
		}
		names = append(names, strings.Join(slices.DeleteFunc([]string{live.GetKind(), live.GetNamespace(), name}, isEmpty), "/"))
	}
	slices.Sort(names)
	return names
}

func isEmpty(text string) bool { return text == "" }
