package kinds

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
)

// immutable lists, by Kind.group, the fields that the API server refuses to change. PATH=VALUE gives a field's default,
// since adding or removing a default is no change. PATH? is a field that the server fills in and keeps, so only a
// change from one explicit value to another is known to be refused. CustomResourceDefinition is left out on purpose:
// replacing one deletes every object of its kind.
var immutable = map[string]string{
	"Secret":  "type=Opaque",
	"Service": "spec.clusterIP? spec.loadBalancerClass?",
	"PersistentVolumeClaim": "spec.accessModes spec.selector spec.volumeMode=Filesystem spec.storageClassName? " +
		"spec.volumeName? spec.dataSource? spec.dataSourceRef?",
	"DaemonSet.apps":  "spec.selector",
	"Deployment.apps": "spec.selector",
	"ReplicaSet.apps": "spec.selector",
	"StatefulSet.apps": "spec.selector spec.serviceName spec.podManagementPolicy=OrderedReady " +
		"spec.volumeClaimTemplates",
	"Job.batch": "spec.template spec.selector? spec.completionMode=NonIndexed spec.podFailurePolicy " +
		"spec.successPolicy spec.backoffLimitPerIndex spec.managedBy",
	"ClusterRoleBinding.rbac.authorization.k8s.io": "roleRef.kind roleRef.name",
	"RoleBinding.rbac.authorization.k8s.io":        "roleRef.kind roleRef.name",
	"StorageClass.storage.k8s.io": "provisioner parameters reclaimPolicy=Delete " +
		"volumeBindingMode=Immediate",
	"VolumeAttributesClass.storage.k8s.io": "driverName parameters",
	"CSIDriver.storage.k8s.io":             "spec.attachRequired=true spec.volumeLifecycleModes?",
	"PriorityClass.scheduling.k8s.io":      "value=0 preemptionPolicy=PreemptLowerPriority",
	"RuntimeClass.node.k8s.io":             "handler",
	"IngressClass.networking.k8s.io":       "spec.controller",
	"EndpointSlice.discovery.k8s.io":       "addressType",
}

// objectForces returns the immutable fields that differ. A change to one that the table lacks fails at apply, and loses
// nothing.
func objectForces(before, after schemas.Attrs) [][]string {
	was, now := ManifestOf(before), ManifestOf(after)
	if was == nil || now == nil {
		return nil
	}
	// A Job that has failed would never run with its new settings.
	if before.Text("outcome") == JobFailed && !schemas.Equal(was, now) {
		return [][]string{{"manifest"}}
	}
	kind := IdentityOf(after).Type()
	rules := strings.Fields(immutable[kind])
	switch kind {
	case "ConfigMap", "Secret":
		if schemas.Equal(was["immutable"], schemas.Bool(true)) {
			rules = append(rules, "immutable", "data", "binaryData", "stringData")
		}
	case "Service":
		// A Service cannot become or stop being headless, except by way of ExternalName, which has no cluster IP.
		headless := func(service schemas.Map) bool { return service.Text("spec", "clusterIP") == "None" }
		if was.Text("spec", "type") == "ExternalName" || now.Text("spec", "type") == "ExternalName" {
			return nil
		}
		if headless(was) != headless(now) {
			rules[0] = "spec.clusterIP"
		}
	case JobType:
		if now.Text("spec", "completionMode") != "Indexed" {
			rules = append(rules, "spec.completions=1")
		}
	}

	var paths [][]string
	for _, rule := range rules {
		rule, serverFilled := strings.CutSuffix(rule, "?")
		dotted, defaultValue, _ := strings.Cut(rule, "=")
		path := strings.Split(dotted, ".")
		a, b := nonDefault(was.At(path...), defaultValue), nonDefault(now.At(path...), defaultValue)
		if !schemas.Equal(a, b) && (!serverFilled || a != nil && b != nil) && !storedAlike(was, now, path) {
			paths = append(paths, slices.Concat([]string{"manifest"}, path))
		}
	}
	return paths
}

// storedAlike reports whether the server would store a field of two manifests the same: they differ only in spelling,
// or in explicit defaults.
func storedAlike(a, b schemas.Map, path []string) bool {
	var stored [2]schemas.Value
	for i, manifest := range []schemas.Map{a, b} {
		manifest = schemas.Reveal(manifest).(schemas.Map)
		respelled, field := builtin.Respell(manifest), manifest.At(path...)
		if respelled == nil || schemas.HasSecret(field) || schemas.HasUnknown(field) {
			return false
		}
		kind := []string{builtin.KindOf(manifest).Kind}
		stored[i] = builtin.Defaults(builtin.IsDefault).Strip(kind, respelled).(schemas.Map).At(path...)
	}
	return schemas.Equal(stored[0], stored[1])
}

// nonDefault returns v, or nil if v is empty or is the default.
func nonDefault(v schemas.Value, defaultValue string) schemas.Value {
	if !schemas.AnyLeaf(v, func(leaf schemas.Value) bool {
		return leaf != nil && leaf != schemas.String("") &&
			(defaultValue == "" || fmt.Sprint(schemas.Reveal(leaf)) != defaultValue)
	}) {
		return nil
	}
	return v
}
