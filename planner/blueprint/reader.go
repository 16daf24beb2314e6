package blueprint

import (
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// readerName is the user that plan and drift act as when they may not read the CA's key.
const readerName = "slipway-reader"

// RBAC cannot say "all but Secrets", and a wildcard would take in logs, exec and proxy, so the core group is spelt out.
var readableCore = []string{
	"configmaps", "endpoints", "events", "limitranges", "namespaces", "nodes", "persistentvolumeclaims", "persistentvolumes",
	"pods", "podtemplates", "replicationcontrollers", "resourcequotas", "serviceaccounts", "services",
}

// readableGroups are granted whether or not the spec uses them, so that a reader can plan a change that starts to.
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

	type tree = schemas.Map
	list := func(texts ...string) (values schemas.List) {
		for _, text := range texts {
			values = append(values, schemas.String(text))
		}
		return values
	}
	const rbac = "rbac.authorization.k8s.io"
	add := func(kind string, manifest tree) {
		manifest["apiVersion"], manifest["kind"], manifest["metadata"] = schemas.String(rbac+"/v1"), schemas.String(kind), tree{"name": schemas.String(readerName)}
		s.object(s.ControlPlane.Block, manifest, 0)
	}
	add("ClusterRole", tree{"rules": schemas.List{
		tree{"apiGroups": list(""), "resources": list(readableCore...), "verbs": list("get", "list")},
		tree{"apiGroups": list(slices.Compact(groups)...), "resources": list("*"), "verbs": list("get", "list")},
	}})
	add("ClusterRoleBinding", tree{
		"roleRef":  tree{"apiGroup": schemas.String(rbac), "kind": schemas.String("ClusterRole"), "name": schemas.String(readerName)},
		"subjects": schemas.List{tree{"apiGroup": schemas.String(rbac), "kind": schemas.String("User"), "name": schemas.String(readerName)}},
	})
}
