package manual

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas/addons"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// permissionsPage lists what people need for each feature, and the custom roles that Slipway makes.
func permissionsPage() string {
	var out strings.Builder
	out.WriteString("A reader runs `plan` and `drift`. An operator also runs `apply` and `destroy`. Enable each API " +
		"in the project of the object.\n[Permissions](../permissions.md) explains the rest.\n\n" +
		"| Feature | API | Grant on | Reader | Operator |\n|---|---|---|---|---|\n")
	cell := func(prefix, name, suffix string) string {
		if name == "" {
			return " "
		}
		return "`" + prefix + name + suffix + "`"
	}
	for _, r := range kinds.Requirements {
		out.WriteString(row(r.Feature, cell("", r.API, ".googleapis.com"), cmp.Or(r.On, "The project"),
			cell("roles/", r.Reader, ""), cell("roles/", r.Operator, "")))
	}

	out.WriteString("\n## The cluster's custom roles\n\nSlipway makes and grants these. Each permission starts with " +
		"`compute.`. Those of `routes` are only for `pod_routing = \"routes\"`.\n\n" +
		"| For | Granted to | On | Permissions |\n|---|---|---|---|\n")
	const controlPlane = "The control plane's account"
	out.WriteString(row("[Joins](../joins.md)", controlPlane, "The project", byCollection(kinds.JoinPermissions)))
	for _, def := range addons.All() {
		needs, holder := def.Needs(addons.Cluster{WorkloadIdentity: true}, addons.Request{}), controlPlane
		if needs.Account != "" {
			holder = "`kube-system/" + needs.Account + "`"
		}
		if needs.Permissions != nil {
			out.WriteString(row("`"+def.Name+"`", holder, "The project", byCollection(needs.Permissions)))
		}
		if needs.OwnPermissions != nil {
			out.WriteString(row("`"+def.Name+"`", holder,
				"[The cluster's own](../permissions.md#what-the-addons-may-do)",
				byCollection(needs.OwnPermissions)))
		}
	}
	return out.String()
}

// byCollection writes permissions as disks.{get,list}.
func byCollection(permissions []string) string {
	verbs := map[string][]string{}
	for _, permission := range permissions {
		collection, verb, _ := strings.Cut(strings.TrimPrefix(permission, "compute."), ".")
		verbs[collection] = append(verbs[collection], verb)
	}
	var groups []string
	for collection, some := range verbs {
		if len(some) == 1 {
			groups = append(groups, collection+"."+some[0])
		} else {
			groups = append(groups, collection+".{"+strings.Join(some, ",")+"}")
		}
	}
	return code(slices.Sorted(slices.Values(groups)))
}
