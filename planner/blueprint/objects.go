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
	// setting is what workloads are configured by. It comes first.
	setting tier = iota
	workload
	// hook sends API requests to a workload, so it comes after them.
	hook
	// custom may need a workload, or be needed by one, so it goes alongside them.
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
	case "rbac.authorization.k8s.io", "apiextensions.k8s.io", "storage.k8s.io", "scheduling.k8s.io", "node.k8s.io", "policy":
		return setting
	}
	return custom
}

// objectSet gathers the cluster's objects, to order them once all are known.
type objectSet struct {
	*builder
	definitions []schemas.Map
	added       []addedObject
}

type addedObject struct {
	ref
	kinds.Object
}

func (b *builder) kubernetesObjects() {
	set := &objectSet{builder: b}
	for _, manifest := range b.Manifests {
		for _, object := range manifest.Objects {
			if object["kind"] == schemas.String("CustomResourceDefinition") {
				set.definitions = append(set.definitions, object)
			}
		}
	}
	if cp := b.ControlPlane; cp != nil {
		for _, manifest := range b.boot.Objects() {
			set.object(cp.Block, manifest, 0).in(nodeSupport)
		}
		set.object(cp.Block, b.boot.Token(), 0).in(nodeSupport).Attrs["token_version"] = schemas.String(b.boot.TokenVersion)
	}
	set.addons()
	for _, manifest := range b.Manifests {
		for i, object := range manifest.Objects {
			set.object(manifest.Block, object, manifest.Timeout).Source = manifest.Sources[i]
		}
	}
	if b.ControlPlane != nil {
		set.readerRights()
	}
	set.order()
}

func (s *objectSet) object(block spec.Block, manifest schemas.Map, timeout time.Duration) ref {
	object := kinds.NewObject(manifest, s.definitions)
	if timeout > 0 {
		object.Timeout = timeout.String()
	}
	name := block.Label
	if name == "" {
		name = own + block.Type
	}
	added := s.add(block, name, object.Identity().Key(), object)
	if s.ControlPlane != nil {
		added.Within = ControlPlane
	}
	s.added = append(s.added, addedObject{added, object})
	return added
}

func tierGroup(block, name string) schemas.Address { return schemas.Group(block + "/" + name) }

// order puts namespaces and definitions before their objects, and each block's tiers in line.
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
	// Without our cloud controller, nodes are not Ready until some workload of the user's runs.
	poolsFirst := slices.ContainsFunc(s.Addons, func(addon spec.Addon) bool { return addon.Label == "cloud_controller_manager" })
	for _, object := range s.added {
		identity := object.Identity()
		if namespace, ok := namespaces[identity.Namespace]; ok {
			object.after(namespace)
		}
		if definition, ok := definitions[kinds.Identity{Group: identity.Group, Kind: identity.Kind}]; ok {
			object.after(definition)
		}
		settings, workloads := tierGroup(object.Block, "settings"), tierGroup(object.Block, "workloads")
		switch tierOf(identity) {
		case setting:
			object.in(settings)
		case workload:
			if poolsFirst && !slices.Contains(object.Groups, nodeSupport) {
				object.after(pools, nodeSupport)
			}
			// A Job may be what completes a hook, by giving it a certificate, so it cannot be waited for.
			if object.after(settings); identity.Type() != kinds.JobType {
				object.in(workloads)
			}
		case hook:
			object.after(settings, workloads)
		case custom:
			object.after(settings)
		}
	}
}
