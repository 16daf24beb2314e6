package blueprint

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/addons"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// ownGrants is the group of the grants that name the cluster's machines and disks. What they name
// waits for the group, and so keeps its grant until it has gone.
var ownGrants = schemas.Group("own-grants")

// role adds a custom role, and returns its full name.
func (b *builder) role(block spec.Block, name, key string, permissions []string) string {
	id := strings.TrimSuffix("slipway_"+strings.TrimPrefix(name, generatedPrefix)+"_"+key, "_")
	return b.add(block, name, key, kinds.Role{Name: id, Permissions: permissions}).attr("full_name")
}

func (b *builder) addonGrants(addon spec.Addon, needs addons.Needs) {
	addon.DependsOn = nil // the pools and volumes that it may wait for wait for its grants
	pods := schemas.Address{Type: kinds.GrantKind.Type, Name: addon.Label, Key: "pods/project", Module: addon.Module}
	if addon.EnsureExists && needs.Account == "" && b.recorded(pods) {
		b.fail(addon.Block, addon.Path()+" would lose its workload identity, and its mode keeps its pods as they are",
			"remove its mode for one apply")
	}
	for _, role := range needs.ControlPlaneRoles {
		b.addonGrant(addon, role, kinds.Grant{Role: role, Principal: principal(b.controlPlaneAccount)})
	}
	for _, role := range needs.WorkerRoles {
		b.addonGrant(addon, "worker/"+role, kinds.Grant{Role: role, Principal: principal(b.workerAccount)})
	}
	if needs.Permissions == nil {
		return
	}
	grants := map[string]kinds.Grant{"project": {Role: b.role(addon.Block, addon.Label, "", needs.Permissions)}}
	if needs.OwnPermissions != nil {
		role, n := b.role(addon.Block, addon.Label, "own", needs.OwnPermissions), 0
		for only := range slices.Chunk(b.ownNames(addon, needs), kinds.MostOnly) {
			grants["own/"+strconv.Itoa(n)], n = kinds.Grant{Role: role, Only: only}, n+1
		}
	}
	if needs.ActsAsMachines {
		// Grant it on each account: on the project, the role would let the addon act as every account there.
		const role = "roles/iam.serviceAccountUser"
		for _, account := range []ref{b.controlPlaneAccount, b.workerAccount} {
			grants[role+"/"+account.Address.Name] = kinds.Grant{Role: role, On: account.id()}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(grants)) {
		grant := grants[key]
		if needs.Account != "" {
			grant.Principal = b.principalOf(spec.Identity{Namespace: "kube-system", ServiceAccount: needs.Account})
			b.addonGrant(addon, path.Join("pods", key), grant)
		}
		// Slipway leaves the pods of ensure_exists as they are, so they may use either.
		if needs.Account == "" || addon.EnsureExists {
			grant.Principal = principal(b.controlPlaneAccount)
			b.addonGrant(addon, key, grant)
		}
	}
}

func (b *builder) addonGrant(addon spec.Addon, key string, grant kinds.Grant) {
	added := b.add(addon.Block, addon.Label, key, grant).in(tierGroup(addon.Path(), "settings"))
	if grant.Only != nil {
		added.in(ownGrants)
	}
}

// ownNames returns the machines, and if the addon has a use for them the disks, that count as the cluster's.
func (b *builder) ownNames(addon spec.Addon, needs addons.Needs) []string {
	own := []string{"instances/" + b.Cluster.Generated("*")}
	var more []string
	for _, pool := range b.NodePools {
		more = append(more, kinds.MachinesOf(pool.Name))
	}
	for _, id := range b.letGoGroups() {
		more = append(more, kinds.MachinesOf(path.Base(id)))
	}
	for _, name := range b.ControlPlane.OutsideMachines {
		more = append(more, "instances/"+name)
	}
	if slices.Contains(needs.OwnPermissions, "compute.disks.use") {
		own = append(own, provisionedDisks)
		for _, name := range slices.Concat(b.ControlPlane.OutsideDisks, b.declaredDisks()) {
			more = append(more, "disks/"+name)
		}
	}
	for _, name := range slices.Sorted(slices.Values(more)) {
		if !kinds.Covers(own, name) {
			own = append(own, name)
		}
	}
	// Google takes 20 conditions for one role and principal, and a change needs room for the old and the new.
	if most := 10 * kinds.MostOnly; len(own) > most {
		b.fail(b.ControlPlane.Block, fmt.Sprintf("%s would need rights to %d names of machines and disks, and %d fit",
			addon.Path(), len(own), most),
			`cover many with one name such as "data-*", in outside_disks or outside_machines`)
	}
	return own
}

const provisionedDisks = "disks/pvc-*"

var diskName = regexp.MustCompile(`^[a-z][-a-z0-9]*$`)

// broughtDisk returns the disk of a PersistentVolume, unless the driver made it or its name is not known yet.
func broughtDisk(manifest schemas.Map) string {
	if name := kinds.DiskOf(manifest); diskName.MatchString(name) &&
		!kinds.Covers([]string{provisionedDisks}, "disks/"+name) {
		return name
	}
	return ""
}

func (b *builder) declaredDisks() (names []string) {
	for object := range b.userObjects {
		if name := broughtDisk(object); name != "" {
			names = append(names, name)
		}
	}
	return names
}
