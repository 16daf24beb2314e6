package spec

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/addons"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// Describe returns the types of block, in the order of a manual.
func Describe() (blocks []lang.Description) {
	for _, s := range slices.Concat(language().Schemas(), statementSchemas()) {
		blocks = append(blocks, s.Describe(""))
	}
	return blocks
}

// DescribeAddons returns each addon with the settings that are its own. Describe has those that all share.
func DescribeAddons() (list []lang.Description) {
	shared := len(addonSchema().Attributes)
	for _, definition := range addons.All() {
		s := addonVariant(definition.Name)
		s.Name, s.Attributes, s.Blocks = definition.Name, s.Attributes[shared:], nil
		d := s.Describe("addon.")
		d.Header, d.Repeats, d.Meta = `addon "`+definition.Name+`"`, false, nil
		if definition.Default {
			d.Doc += ". On by default"
		}
		if definition.Portable {
			d.Doc += ". Also works with `cluster.kubeconfig`"
		}
		list = append(list, d)
	}
	return list
}

// statementSchemas are only for the manual. These blocks are read by code of their own, and not by schema.
func statementSchemas() []*lang.Schema {
	address := func(name, doc string) lang.Attribute {
		return lang.Attribute{Name: name, Type: lang.Any, Required: true, Doc: doc}
	}
	return []*lang.Schema{
		{Name: "locals", Doc: "named values, used as `local.NAME`"},
		{
			Name: "lifecycle", Single: true, Doc: "inside a block that makes objects: what a plan may do to them",
			Attributes: []lang.Attribute{
				{Name: "prevent_destroy", Type: cty.Bool, Default: cty.False,
					Doc: "refuse to delete or replace them, even once the block is gone"},
				{Name: "ignore_changes", Type: lang.Any,
					Doc: "a list of settings, without quotes, that an existing object keeps; or `all`"},
			},
		},
		{
			Name: "moved", Doc: "says that a block has a new label, key or module; its objects keep their names",
			Attributes: []lang.Attribute{
				address("from", "the old address, such as `firewall.web`"), address("to", "the new address"),
			},
		},
		{Name: "import", ForEach: true, Doc: "adopts an object that exists", Attributes: []lang.Attribute{
			address("to", "a `network`, `instance`, `firewall`, `manifest` or `chart` block"),
			{Name: "id", Type: cty.String, Required: true,
				Doc: "the object's name, its path from `projects/` on, `Kind/namespace/name`, " +
					"or `NAMESPACE/RELEASE` for what Helm installed"},
		}},
		{
			Name: "removed", Doc: "says what becomes of the objects of a block that has left the spec",
			Attributes: []lang.Attribute{
				address("from", "the block's address"),
			}, Blocks: []*lang.Schema{
				{
					Name: "lifecycle", Single: true, Doc: "without it, the objects are deleted",
					Attributes: []lang.Attribute{
						{Name: "destroy", Type: cty.Bool, Required: true,
							Doc: "`false` keeps the objects, and takes them out of state"},
					},
				},
			},
		},
	}
}
