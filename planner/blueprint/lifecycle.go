package blueprint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// namedKind maps each type of block that has a name in Google to the kind of the resource with that name.
var namedKind = map[string]*schemas.Kind{
	"network": kinds.NetworkKind, "firewall": kinds.FirewallKind, "instance": kinds.InstanceKind,
	"node_pool": kinds.NodePoolKind, "certificate": kinds.SecretKind, "chart": kinds.ReleaseKind,
}

// applyLifecycle copies a block's lifecycle, moves and imports to one of its resources.
func applyLifecycle(block spec.Block, resource *schemas.Resource, config schemas.Config) {
	kind := kinds.Of(config)
	// New templates and new versions of keys are routine, and lose nothing.
	resource.Protected = block.Lifecycle.PreventDestroy && !kind.Hashed && !kind.Versioned
	if resource.Address.Name == block.Label && resource.Address.Key == block.Key {
		for _, former := range block.Formerly {
			address := schemas.Address{Type: kind.Type, Name: former.Label, Key: former.Key, Module: former.Module}
			resource.Formerly = append(resource.Formerly, address)
		}
	}
	if kind == namedKind[block.Type] {
		resource.Naming = schemas.Naming{
			Instance: block.Target().String(), Name: resource.Attrs.Text("name"), Kept: block.Kept.Kept,
		}
		if len(block.Imports) > 0 {
			resource.Import = block.Imports[0]
		}
	}
	if object, ok := config.(kinds.Object); ok && slices.Contains(block.Imports, object.Identity().Key()) {
		resource.Import = object.ID("")
	}
	for _, ignored := range block.Lifecycle.IgnoreChanges {
		resource.Ignore = append(resource.Ignore, ignoredPaths(block.Type, ignored.Path)[kind]...)
	}
}

// attributesBySetting says, for each type of block, which attribute of which kind each setting becomes. A setting that
// is not listed appears only inside rendered text, such as kube-env, and so cannot be ignored on its own.
var attributesBySetting = map[string]map[*schemas.Kind]map[string]string{
	"firewall": {
		kinds.FirewallKind: same("name", "description", "direction", "priority", "source_ranges", "source_tags",
			"destination_ranges", "target_tags", "allow", "deny", "disabled", "logging"),
	},
	"instance": {kinds.InstanceKind: machineSettings(
		same("name", "zone", "public_ip", "spot", "secure_boot", "service_account", "tags", "labels", "metadata"),
		map[string]string{"startup_script": "metadata.startup-script"})},
	"node_pool": {
		kinds.InstanceTemplateKind: machineSettings(), kinds.ManagedGroupKind: same("size"),
		kinds.NodePoolKind: same("size"),
	},
	"control_plane": {
		kinds.InstanceKind: machineSettings(), kinds.DiskKind: {"etcd_disk_type": "type", "etcd_disk_size": "size_gb"},
	},
	"certificate": {
		kinds.CertificateKind: same("common_name", "organizations", "dns_names", "ip_addresses", "usages", "validity"),
	},
	"manifest": {
		kinds.ObjectKind: {
			"object": "manifest", "yaml": "manifest", "files": "manifest", "kustomize": "manifest", "url": "manifest",
		},
	},
}

func same(names ...string) map[string]string {
	table := map[string]string{}
	for _, name := range names {
		table[name] = name
	}
	return table
}

func machineSettings(more ...map[string]string) map[string]string {
	table := map[string]string{
		"machine_type": "machine_type", "image": "image", "disk_type": "boot_disk_type", "disk_size": "boot_disk_gb",
	}
	for _, settings := range more {
		maps.Copy(table, settings)
	}
	return table
}

func ignoredPaths(blockType string, path []string) map[*schemas.Kind][][]string {
	paths := map[*schemas.Kind][][]string{}
	for kind, settings := range attributesBySetting[blockType] {
		for setting, attribute := range settings {
			// ignore_changes = all is allowed only for a block whose settings are all in the table.
			if len(path) == 0 && blockType != "node_pool" && blockType != "control_plane" {
				paths[kind] = append(paths[kind], strings.Split(attribute, "."))
			} else if len(path) > 0 && path[0] == setting {
				paths[kind] = append(paths[kind], append(strings.Split(attribute, "."), path[1:]...))
			}
		}
	}
	return paths
}

// checkLifecycle reports the ignore_changes entries and the imports of a block that apply to none of its resources.
func (b *builder) checkLifecycle(block spec.Block) {
	for _, ignored := range block.Lifecycle.IgnoreChanges {
		if len(ignoredPaths(block.Type, ignored.Path)) > 0 {
			continue
		}
		var possible []string
		for _, settings := range attributesBySetting[block.Type] {
			possible = slices.AppendSeq(possible, maps.Keys(settings))
		}
		slices.Sort(possible)
		b.diags = append(b.diags, &hcl.Diagnostic{
			Severity: hcl.DiagError, Subject: &ignored.Range,
			Summary: "changes to this cannot be ignored in " + block.Path(),
			Detail:  fmt.Sprintf("remove the entry; this block can ignore %q", slices.Compact(possible)),
		})
	}
	for _, key := range block.Imports {
		address := schemas.Address{Type: kinds.ObjectKind.Type, Name: block.Label, Key: key, Module: block.Module}
		if block.Type == "manifest" && b.byAddress[address] == nil {
			b.fail(block, fmt.Sprintf("an import names %q, which %s does not hold", key, block.Path()),
				"write the id as Kind/namespace/name, or Kind/name")
		}
	}
}
