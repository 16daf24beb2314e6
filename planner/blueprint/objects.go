package blueprint

import (
	"slices"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// tier orders the objects of one block.
type tier int

const (
	// setting is an object that workloads need, such as a ConfigMap or a Role. It comes first.
	setting tier = iota
	workload
	// hook is a webhook or an APIService. It sends requests to a workload, so it comes after the workloads.
	hook
	// custom is any other object. It may need a workload or be needed by one, so neither waits for the other.
	custom
)

func tierOf(identity kinds.Identity) tier {
	switch identity.Group {
	case "apps", "batch":
		return workload
	case "admissionregistration.k8s.io", "apiregistration.k8s.io":
		return hook
	case "":
		if identity.Kind == "Pod" || identity.Kind == "ReplicationController" {
			return workload
		}
		return setting
	case "rbac.authorization.k8s.io", "apiextensions.k8s.io", "storage.k8s.io", "scheduling.k8s.io",
		"node.k8s.io", "policy":
		return setting
	}
	return custom
}

// objectSet gathers the cluster's objects, to order them once all are known.
type objectSet struct {
	*builder
	definitions []schemas.Map
	added       []addedObject
	addedHooks  []addedHooks
}

type addedObject struct {
	ref
	kinds.Object
}

func (b *builder) kubernetesObjects() {
	set := &objectSet{builder: b}
	for object := range b.userObjects {
		set.noteDefinition(object)
	}
	if b.ControlPlane != nil {
		set.joining()
	}
	set.addons()
	for _, identity := range b.Identities {
		set.identity(identity)
	}
	for _, manifest := range b.Manifests {
		for i, object := range manifest.Objects {
			set.object(manifest.Block, object, manifest.Timeout).Source = manifest.Sources[i]
		}
	}
	for _, release := range b.Releases {
		set.release(release)
	}
	if b.ControlPlane != nil {
		set.readerRights()
	}
	set.order()
}

// userObjects yields the objects of the manifests and charts.
func (b *builder) userObjects(yield func(schemas.Map) bool) {
	for _, manifest := range b.Manifests {
		for _, object := range manifest.Objects {
			if !yield(object) {
				return
			}
		}
	}
	for _, release := range b.Releases {
		for _, object := range slices.Concat(release.First, release.Objects) {
			if !yield(object.Fields) {
				return
			}
		}
	}
}

func (s *objectSet) noteDefinition(object schemas.Map) {
	if object.Text("kind") == "CustomResourceDefinition" {
		s.definitions = append(s.definitions, object)
	}
}

func (s *objectSet) inCluster(r ref) ref {
	if s.ControlPlane != nil {
		r.Within = ControlPlane
	}
	return r
}

func (s *objectSet) object(block spec.Block, manifest schemas.Map, timeout time.Duration) ref {
	object := kinds.NewObject(manifest, s.definitions)
	if timeout > 0 {
		object.Timeout = timeout.String()
	}
	name := block.Label
	if name == "" {
		name = generatedPrefix + block.Type
	}
	added := s.inCluster(s.add(block, name, object.Identity().Key(), object))
	s.added = append(s.added, addedObject{added, object})
	return added
}

func tierGroup(block, name string) schemas.Address { return schemas.Group(block + "/" + name) }

// order makes objects wait for their namespaces and definitions, and for the earlier tiers of their block.
func (s *objectSet) order() {
	namespaces, definitions := map[string]schemas.Address{}, map[kinds.Identity]schemas.Address{}
	for _, object := range s.added {
		switch identity := object.Identity(); {
		case identity.Group == "" && identity.Kind == "Namespace":
			namespaces[identity.Name] = object.Address
		case identity.Kind == "CustomResourceDefinition":
			definitions[kinds.Defines(object.Manifest)] = object.Address
		}
	}
	// Workloads wait for the pools only with our cloud controller. Without it, no node is Ready until the user's runs.
	poolsFirst := slices.ContainsFunc(s.Addons, func(addon spec.Addon) bool {
		return addon.Label == "cloud_controller_manager"
	})
	for _, hooks := range s.addedHooks {
		if poolsFirst {
			hooks.after(pools, nodeSupport)
		}
		for _, hook := range slices.Concat(hooks.OnCreate, hooks.OnUpdate, hooks.OnDelete) {
			s.afterIdentities(hooks.ref, hook)
			if namespace, ok := namespaces[hook.Text("metadata", "namespace")]; ok {
				hooks.after(namespace)
			}
		}
	}
	for _, object := range s.added {
		identity := object.Identity()
		if namespace, ok := namespaces[identity.Namespace]; ok {
			object.after(namespace)
		}
		if definition, ok := definitions[kinds.Identity{Group: identity.Group, Kind: identity.Kind}]; ok {
			object.after(definition)
		}
		if broughtDisk(object.Manifest) != "" {
			object.after(ownGrants)
		}
		settings, workloads := tierGroup(object.Block, "settings"), tierGroup(object.Block, "workloads")
		if tier := tierOf(identity); tier == workload || tier == custom {
			s.afterIdentities(object.ref, object.Manifest)
		}
		switch tierOf(identity) {
		case setting:
			object.in(settings)
		case workload:
			if poolsFirst && !slices.Contains(object.Groups, nodeSupport) {
				object.after(pools, nodeSupport)
			}
			// Hooks do not wait for a Job, since a Job that gives a hook its certificate needs the hook to exist.
			object.after(settings)
			if identity.Type() != kinds.JobType {
				object.in(workloads)
			}
		case hook:
			object.after(settings, workloads)
		case custom:
			object.after(settings)
		}
	}
}
