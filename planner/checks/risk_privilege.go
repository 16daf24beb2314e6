package checks

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var privilege = []rule{
	{code: "cluster-admin", severity: High, kind: kinds.CertificateKind, check: func(c change) string {
		return when(slices.Contains(texts(c.After, "organizations"), "system:masters"),
			"puts "+text(c.After, "common_name")+" in system:masters, which nothing can revoke")
	}},
	{code: "cluster-admin", severity: High, kind: kinds.ObjectKind, check: gains("grants %s", bindings(true))},
	{code: "iam-grant", severity: High, kind: kinds.GrantKind, routine: newBuiltIn, check: func(c change) string {
		return when(c.After != nil, "grants "+text(c.After, "role")+" to "+text(c.After, "member")+when(text(c.After, "on") != "", " on "+text(c.After, "on")))
	}},
	{code: "iam-grant", severity: High, kind: kinds.BucketGrantKind, routine: newBuiltIn, check: func(c change) string {
		return when(c.After != nil, "grants "+text(c.After, "role")+" to "+text(c.After, "member")+" on gs://"+text(c.After, "bucket"))
	}},
	{code: "service-account", severity: Medium, kind: kinds.InstanceKind, check: func(c change) string {
		account := text(c.After, "service_account")
		return when(account != "" && !newBuiltIn(c) && account != text(c.Before, "service_account"), "runs as "+account)
	}},
	{code: "secret-reader", severity: High, kind: kinds.SecretKind, routine: newBuiltIn, check: gains("can be read by %s", func(secret schemas.Attrs) []string {
		return texts(secret, "readers")
	})},
	{code: "rbac-binding", severity: Medium, kind: kinds.ObjectKind, routine: newBuiltIn, check: gains("grants %s", bindings(false))},
	{code: "rbac-role", severity: Medium, kind: kinds.ObjectKind, routine: newBuiltIn, check: gains("allows %s", permissions)},
	{code: "privileged-pod", severity: High, kind: kinds.ObjectKind, routine: newBuiltIn, check: gains("runs pods with %s", hostAccess)},
}

// bindings lists who gets which role: either cluster-admin, or any other.
func bindings(admin bool) func(schemas.Attrs) []string {
	return func(attrs schemas.Attrs) (out []string) {
		binding := manifestOf(attrs, "RoleBinding", "ClusterRoleBinding")
		role := text(binding, "roleRef", "name")
		if admin != (role == "cluster-admin") {
			return nil
		}
		for _, subject := range items(binding, "subjects") {
			name := strings.TrimPrefix(text(subject, "namespace")+"/"+text(subject, "name"), "/")
			out = append(out, role+" to "+text(subject, "kind")+" "+name)
		}
		return out
	}
}

// permissions lists what a role allows, a verb and a resource at a time.
func permissions(attrs schemas.Attrs) (out []string) {
	role := manifestOf(attrs, "Role", "ClusterRole")
	for _, rule := range items(role, "rules") {
		objects := texts(rule, "nonResourceURLs")
		names := strings.Join(texts(rule, "resourceNames"), " ")
		for _, group := range texts(rule, "apiGroups") {
			for _, resource := range texts(rule, "resources") {
				objects = append(objects, resource+when(group != "", "."+group)+when(names != "", " named "+names))
			}
		}
		for _, object := range objects {
			for _, verb := range texts(rule, "verbs") {
				out = append(out, verb+" "+object)
			}
		}
	}
	for _, selector := range items(role, "aggregationRule", "clusterRoleSelectors") {
		out = append(out, "whatever the roles allow that match "+text(selector))
	}
	return out
}

// hostAccess lists the ways in which a pod, or a workload's pods, can reach into their machine.
func hostAccess(attrs schemas.Attrs) (out []string) {
	spec := at(attrs, "manifest", "spec")
	for _, path := range [][]string{{"jobTemplate", "spec"}, {"template", "spec"}} {
		if inner := at(spec, path...); inner != nil {
			spec = inner
		}
	}
	for _, field := range []string{"hostNetwork", "hostPID", "hostIPC"} {
		if at(spec, field) == schemas.Bool(true) {
			out = append(out, field)
		}
	}
	for _, container := range slices.Concat(items(spec, "initContainers"), items(spec, "containers")) {
		if at(container, "securityContext", "privileged") == schemas.Bool(true) {
			out = append(out, "the privileged container "+text(container, "name"))
		}
		for _, capability := range texts(container, "securityContext", "capabilities", "add") {
			if capability != "NET_BIND_SERVICE" {
				out = append(out, "the capability "+capability)
			}
		}
	}
	for _, volume := range items(spec, "volumes") {
		if path := text(volume, "hostPath", "path"); path != "" {
			out = append(out, "the host path "+path)
		}
	}
	return out
}
