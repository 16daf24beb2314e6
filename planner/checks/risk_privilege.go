package checks

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var privilege = []rule{
	{code: "cluster-admin", severity: High, kind: kinds.CertificateKind, check: joinsMasters},
	{code: "cluster-admin", severity: High, kind: kinds.ObjectKind, check: reportNew("grants %s", bindings(true))},
	{code: "iam-grant", severity: High, kind: kinds.GrantKind, routine: routineGrant, check: grants("on", "")},
	{code: "iam-grant", severity: High, kind: kinds.BucketGrantKind, routine: routineGrant,
		check: grants("bucket", "gs://")},
	{code: "iam-grant", severity: High, kind: kinds.BucketKind, routine: createsBuiltIn,
		check: reportNew("grants %s", folderGrants)},
	{code: "iam-grant", severity: High, kind: kinds.RoleKind, routine: createsBuiltIn,
		check: reportNew("allows %s", func(role schemas.Attrs) []string { return describeAll(role, "permissions") })},
	{code: "service-account", severity: Medium, kind: kinds.InstanceKind, check: getsAccount},
	{code: "secret-reader", severity: High, kind: kinds.SecretKind, routine: createsBuiltIn,
		check: reportNew("can be read by %s", readers)},
	{code: "rbac-binding", severity: Medium, kind: kinds.ObjectKind, routine: createsBuiltIn,
		check: reportNew("grants %s", bindings(false))},
	{code: "rbac-role", severity: Medium, kind: kinds.ObjectKind, routine: createsBuiltIn,
		check: reportNew("allows %s", permissions)},
	{code: "privileged-pod", severity: High, kind: kinds.ObjectKind, routine: createsBuiltIn,
		check: reportNew("runs pods with %s", hostAccess)},
}

// routineGrant counts an identity's grant too, if it is narrow.
func routineGrant(c change) bool {
	role, on := c.After.Text("role"), c.After.Text("on")
	switch {
	case schemas.BlockType(c.Block) != "identity":
		return createsBuiltIn(c) || followsPools(c)
	case c.Kind == kinds.GrantKind && on == "":
		return slices.Contains(narrowOnProject, role)
	}
	onClustersOwn := slices.ContainsFunc(c.Risks, func(risk schemas.Risk) bool { return risk.Code == "identity" })
	return slices.Contains(narrowOnResource, role) && !onClustersOwn
}

// followsPools reports whether a grant is made again only to cover a new pool, or to cover less.
func followsPools(c change) bool {
	return c.Kind == kinds.GrantKind && c.Action == schemas.Replace && c.After["only"] != nil &&
		!slices.ContainsFunc(c.ReplacePaths, func(path []string) bool { return path[0] != "only" }) &&
		len(without(c.After.Texts("only"), slices.Concat(c.Before.Texts("only"), c.pooled))) == 0
}

func pooledMachines(plan *planner.Plan) (names []string) {
	for _, c := range plan.Changes {
		if c.Kind == kinds.ManagedGroupKind && c.After != nil {
			names = append(names, kinds.MachinesOf(c.After.Text("base_instance_name")))
		}
	}
	return names
}

// These roles can change no rights and, on a project, read none of its data.
var (
	narrowOnProject = []string{
		"roles/logging.logWriter", "roles/monitoring.metricWriter", "roles/monitoring.viewer", "roles/cloudtrace.agent",
		"roles/errorreporting.writer",
	}
	narrowOnResource = []string{
		"roles/storage.objectViewer", "roles/storage.objectCreator", "roles/storage.objectUser",
		"roles/secretmanager.secretAccessor", "roles/secretmanager.secretVersionAdder",
		"roles/cloudkms.cryptoKeyEncrypter",
		"roles/cloudkms.cryptoKeyDecrypter", "roles/cloudkms.cryptoKeyEncrypterDecrypter",
	}
)

func joinsMasters(c change) string {
	return when(slices.Contains(c.After.Texts("organizations"), "system:masters"),
		"puts "+describe(c.After, "common_name")+" in system:masters, which nothing can revoke")
}

// grants returns the check of an IAM grant. The attribute target, if it is set, names what the role is granted on.
func grants(target, prefix string) func(change) string {
	return func(c change) string {
		role, principal, on := describe(c.After, "role"), describe(c.After, "member"), describe(c.After, target)
		only := strings.Join(describeAll(c.After, "only"), ", ")
		return when(c.After != nil,
			"grants "+role+" to "+principal+when(on != "", " on "+prefix+on)+when(only != "", ", for "+only))
	}
}

func folderGrants(bucket schemas.Attrs) (out []string) {
	for _, grant := range itemsOf(bucket, "grants") {
		prefix := describe(grant, "prefix")
		out = append(out, describe(grant, "role")+when(prefix != "", " on "+prefix)+" to "+describe(grant, "member"))
	}
	return out
}

func getsAccount(c change) string {
	before, after := describe(c.Before, "service_account"), describe(c.After, "service_account")
	return when(after != "" && after != before && !createsBuiltIn(c), "runs as "+after)
}

func readers(secret schemas.Attrs) []string { return describeAll(secret, "readers") }

// bindings returns a function that lists whom a binding gives its role: only for cluster-admin, or only for other
// roles.
func bindings(admin bool) func(schemas.Attrs) []string {
	return func(attrs schemas.Attrs) (out []string) {
		binding := manifestOf(attrs, "RoleBinding", "ClusterRoleBinding")
		role := describe(binding, "roleRef", "name")
		if admin != (role == "cluster-admin") {
			return nil
		}
		for _, subject := range itemsOf(binding, "subjects") {
			name := strings.TrimPrefix(describe(subject, "namespace")+"/"+describe(subject, "name"), "/")
			out = append(out, role+" to "+describe(subject, "kind")+" "+name)
		}
		return out
	}
}

// permissions lists what a role allows, a verb and a resource at a time.
func permissions(attrs schemas.Attrs) (out []string) {
	role := manifestOf(attrs, "Role", "ClusterRole")
	for _, rule := range role.Items("rules") {
		objects := describeAll(rule, "nonResourceURLs")
		names := strings.Join(describeAll(rule, "resourceNames"), " ")
		for _, group := range describeAll(rule, "apiGroups") {
			for _, resource := range describeAll(rule, "resources") {
				objects = append(objects, resource+when(group != "", "."+group)+when(names != "", " named "+names))
			}
		}
		for _, object := range objects {
			for _, verb := range describeAll(rule, "verbs") {
				out = append(out, verb+" "+object)
			}
		}
	}
	for _, selector := range describeAll(role, "aggregationRule", "clusterRoleSelectors") {
		out = append(out, "whatever the roles allow that match "+selector)
	}
	return out
}

// hostAccess lists the ways in which a pod, or a workload's pods, can reach into their machine.
func hostAccess(attrs schemas.Attrs) (out []string) {
	spec := kinds.ManifestOf(attrs).Map("spec")
	for _, path := range [][]string{{"jobTemplate", "spec"}, {"template", "spec"}} {
		if inner := spec.Map(path...); inner != nil {
			spec = inner
		}
	}
	for _, field := range []string{"hostNetwork", "hostPID", "hostIPC"} {
		if spec.Bool(field) {
			out = append(out, field)
		}
	}
	for _, container := range slices.Concat(spec.Items("initContainers"), spec.Items("containers")) {
		if container.Bool("securityContext", "privileged") {
			out = append(out, "the privileged container "+describe(container, "name"))
		}
		for _, capability := range describeAll(container, "securityContext", "capabilities", "add") {
			if capability != "NET_BIND_SERVICE" {
				out = append(out, "the capability "+capability)
			}
		}
	}
	for _, volume := range spec.Items("volumes") {
		if path := describe(volume, "hostPath", "path"); path != "" {
			out = append(out, "the host path "+path)
		}
	}
	return out
}
