package blueprint

import (
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// readerName is the user that plan and drift act as when they may not read the CA's key.
const readerName = "slipway-reader"

// readableCore lists the core group's resources, since RBAC cannot say "all but Secrets", and a wildcard would also
// allow logs, exec and proxy.
var readableCore = []string{
	"configmaps", "endpoints", "events", "limitranges", "namespaces", "nodes", "persistentvolumeclaims",
	"persistentvolumes",
	"pods", "podtemplates", "replicationcontrollers", "resourcequotas", "serviceaccounts", "services",
}

// readableGroups are granted even if the spec does not use them, so that a reader can plan the change that first does.
var readableGroups = []string{
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "apps", "autoscaling", "batch",
	"certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io",
	"networking.k8s.io", "node.k8s.io", "policy", "rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io",
	"storage.k8s.io",
}

// readerCertificate adds the reader's credential, and returns its version.
func (b *builder) readerCertificate() string {
	certificate := client(readerName)
	certificate.Issuer, certificate.Validity = b.ca.attr("version"), b.ControlPlane.CertificateValidity.String()
	return b.certificate(key{name: "reader", readers: b.ControlPlane.Readers}, certificate).attr("version")
}

// readerRights adds the reader's role, which covers the objects added so far.
func (s *objectSet) readerRights() {
	groups := slices.Clone(readableGroups)
	for _, object := range s.added {
		groups = append(groups, object.Identity().Group)
	}
	for _, definition := range s.definitions {
		groups = append(groups, kinds.Defines(definition).Group)
	}
	groups = slices.DeleteFunc(groups, func(group string) bool { return group == "" || group == "*" })
	slices.Sort(groups)

	const rbac schemas.String = "rbac.authorization.k8s.io"
	add := func(kind schemas.String, manifest schemas.Map) {
		manifest["apiVersion"], manifest["kind"] = rbac+"/v1", kind
		manifest["metadata"] = schemas.Map{"name": schemas.String(readerName)}
		s.object(s.ControlPlane.Block, manifest, 0)
	}
	rule := func(groups []string, resources ...string) schemas.Map {
		return schemas.Map{
			"apiGroups": schemas.Strings(groups...),
			"resources": schemas.Strings(resources...),
			"verbs":     schemas.Strings("get", "list"),
		}
	}
	reader := func(kind schemas.String) schemas.Map {
		return schemas.Map{"apiGroup": rbac, "kind": kind, "name": schemas.String(readerName)}
	}
	rules := schemas.List{rule([]string{""}, readableCore...), rule(slices.Compact(groups), "*")}
	add("ClusterRole", schemas.Map{"rules": rules})
	add("ClusterRoleBinding", schemas.Map{"roleRef": reader("ClusterRole"), "subjects": schemas.List{reader("User")}})
}
