package blueprint

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

const (
	googleVolume = kinds.IdentityVolume
	googleDir    = kinds.IdentityDir
	// The file of credentials holds no secret. It comes from an annotation, so it needs no object in the namespace.
	credentialsAnnotation = "slipway.dev/google-credentials"
)

// identityPolicy returns the objects that give an identity's pods a token, and the file that says how to exchange it.
// Every text in them has a form that needs no escaping.
func identityPolicy(i spec.Identity, api, audience, project string) (binding, policy schemas.Map) {
	type object = schemas.Map
	texts := func(all ...string) (list schemas.List) {
		for _, text := range all {
			list = append(list, schemas.String(text))
		}
		return list
	}
	expression := func(format string, args ...any) schemas.Value { return schemas.String(fmt.Sprintf(format, args...)) }
	name := schemas.String("slipway-identity." + i.Namespace + "." + i.ServiceAccount)
	// A new name for each content, so that an older policy cannot pass for this one.
	probe := "slipway-probe-" + digest(i.Subject()+" "+i.Impersonate)
	namespaces := texts("kube-system")
	if i.Namespace != "kube-system" {
		namespaces = texts("kube-system", i.Namespace)
	}
	var mutations schemas.List
	for _, patch := range identityPatches(i, audience, project) {
		mutations = append(mutations,
			object{"patchType": schemas.String("JSONPatch"), "jsonPatch": object{"expression": schemas.String(patch)}})
	}
	binding = object{
		"apiVersion": schemas.String(api), "kind": schemas.String("MutatingAdmissionPolicyBinding"),
		"metadata": object{"name": name}, "spec": object{"policyName": name},
	}
	return binding, object{
		"apiVersion": schemas.String(api), "kind": schemas.String("MutatingAdmissionPolicy"),
		"metadata": object{"name": name, "annotations": object{kinds.ProbeAnnotation: schemas.String(probe)}},
		"spec": object{
			// It runs again for the containers that a webhook adds, so each patch skips what is there.
			"failurePolicy": schemas.String("Fail"), "reinvocationPolicy": schemas.String("IfNeeded"),
			"matchConstraints": object{
				"namespaceSelector": object{"matchExpressions": schemas.List{object{
					"key": schemas.String("kubernetes.io/metadata.name"), "operator": schemas.String("In"),
					"values": namespaces,
				}}},
				"resourceRules": schemas.List{object{
					"apiGroups": texts(""), "apiVersions": texts("v1"), "operations": texts("CREATE"),
					"resources": texts("pods"),
				}},
			},
			"matchConditions": schemas.List{object{"name": schemas.String("account"), "expression": expression(
				`request.namespace == %q && object.spec.?serviceAccountName.orValue("") == %q || `+
					`request.?dryRun.orValue(false) && object.metadata.?name.orValue("") == %q`,
				i.Namespace, i.ServiceAccount, probe)}},
			"mutations": mutations,
		},
	}
}

// identityPatches are JSON patches in CEL. A merge would refuse a pod that sets a variable twice, as many charts do.
func identityPatches(i spec.Identity, audience, project string) []string {
	credentials := "'" + kinds.Credentials(audience, i.Impersonate) + "'"
	volume := fmt.Sprintf(`{"name": dyn(%q), "projected": dyn({"sources": [`+
		`dyn({"serviceAccountToken": {"path": "token", "audience": "%s"}}), `+
		`dyn({"downwardAPI": {"items": [{"path": dyn(%q), `+
		`"fieldRef": dyn({"fieldPath": "metadata.annotations['%s']"})}]}})]})}`,
		googleVolume, audience, kinds.CredentialsFile, credentialsAnnotation)
	patches := []string{
		fmt.Sprintf(`[has(object.metadata.annotations) `+
			`? JSONPatch{op: "add", path: "/metadata/annotations/" + jsonpatch.escapeKey(%[1]q), value: %[2]s} `+
			`: JSONPatch{op: "add", path: "/metadata/annotations", value: {%[1]q: %[2]s}}]`,
			credentialsAnnotation, credentials),
		addToEach("[object.spec]", `"/spec"`, "volumes", googleVolume, volume),
	}
	for _, add := range [][4]string{
		{"volumeMounts", googleVolume, "mountPath", googleDir},
		{"env", "GOOGLE_APPLICATION_CREDENTIALS", "value", googleDir + "/" + kinds.CredentialsFile},
		{"env", "GOOGLE_CLOUD_PROJECT", "value", project},
	} {
		item := fmt.Sprintf(`{"name": %q, %q: %q}`, add[1], add[2], add[3])
		var both []string
		for _, list := range []string{"initContainers", "containers"} {
			both = append(both,
				addToEach("object.spec.?"+list+".orValue([])", `"/spec/`+list+`/" + string(i)`, add[0], add[1], item))
		}
		patches = append(patches, strings.Join(both, " + "))
	}
	return patches
}

// addToEach appends an item to a list of each parent, unless that has one of the same name.
func addToEach(parents, path, list, name, item string) string {
	return fmt.Sprintf(`%[1]s.transformList(i, p, !has(p.%[3]s) || !p.%[3]s.exists(x, x.name == %[4]s), has(p.%[3]s) `+
		`? JSONPatch{op: "add", path: %[2]s + "/%[3]s/-", value: %[5]s} `+
		`: JSONPatch{op: "add", path: %[2]s + "/%[3]s", value: [%[5]s]})`,
		parents, path, list, strconv.Quote(name), item)
}
