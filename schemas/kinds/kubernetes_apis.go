package kinds

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// lateAPIs has the minor from which a cluster serves a built-in group or kind, where that is after 1.33.
var lateAPIs = map[string]int{
	"resource.k8s.io": 34, "VolumeAttributesClass": 34, "MutatingAdmissionPolicy": 36,
	"MutatingAdmissionPolicyBinding": 36, "ClusterTrustBundle": 37,
}

// BuiltInAPIs returns what Kubernetes 1.minor serves by default, as GROUP/VERSION and as GROUP/VERSION/KIND.
func BuiltInAPIs(minor int) []string {
	apis := []string{"authentication.k8s.io/v1", "authorization.k8s.io/v1"}
	for group, scopes := range builtIn {
		versions := []string{strings.TrimPrefix(group+"/v1", "/")}
		if group == "autoscaling" {
			versions = append(versions, group+"/v2")
		}
		for _, version := range versions {
			for kind := range strings.FieldsSeq(scopes.namespaced + " " + scopes.clusterWide) {
				if minor >= max(lateAPIs[group], lateAPIs[kind]) {
					apis = append(apis, version, version+"/"+kind)
				}
			}
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

// DefinedAPIs returns those that a CustomResourceDefinition adds.
func DefinedAPIs(crd schemas.Map) (apis []string) {
	defined := Defines(crd)
	for _, version := range crd.Items("spec", "versions") {
		if api := defined.Group + "/" + version.Text("name"); version.Bool("served") {
			apis = append(apis, api, api+"/"+defined.Kind)
		}
	}
	return apis
}
