package spec

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/slipway-dev/slipway/schemas/addons"
)

// Description says what a type of block takes, and what a reference to it gives.
type Description struct {
	// Path is the block's name after those around it, such as control_plane.backup, or addon.logging.
	Path string `json:"path"`
	// Header is how the block starts in a spec.
	Header   string        `json:"header"`
	Doc      string        `json:"doc"`
	Repeats  bool          `json:"repeats"`
	Settings []Setting     `json:"attributes"`
	Blocks   []Description `json:"blocks,omitempty"`
	// Meta lists which of for_each, depends_on and lifecycle it takes.
	Meta []string `json:"meta,omitempty"`
	// Gives lists what a reference sees besides the attributes, and GivesLate what only apply can tell.
	Gives     []string `json:"gives,omitempty"`
	GivesLate []string `json:"gives_late,omitempty"`
}

// Setting describes an attribute.
type Setting struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Default  string `json:"default,omitempty"` // as HCL
	Required bool   `json:"required"`
	// Late says that its value may be unknown until apply.
	Late bool   `json:"late"`
	Doc  string `json:"doc"`
}

// Describe returns the types of block, in the order of a manual.
func Describe() (blocks []Description) {
	for _, s := range slices.Concat(schemaList(), statementSchemas()) {
		d := s.describe("")
		for name, takes := range map[string]bool{"for_each": s.forEach, "depends_on": s.dependsOn, "lifecycle": slices.Contains(managed, s.name)} {
			if takes {
				d.Meta = append(d.Meta, name)
			}
		}
		slices.Sort(d.Meta)
		blocks = append(blocks, d)
	}
	return blocks
}

// DescribeAddons returns each addon with the settings that are its own. Describe has those that all share.
func DescribeAddons() (list []Description) {
	shared := len(addonSchema().attributes)
	for _, definition := range addons.All() {
		s := addonVariant(definition.Name)
		s.name, s.attributes, s.blocks = definition.Name, s.attributes[shared:], nil
		d := s.describe("addon.")
		d.Header, d.Repeats = `addon "`+definition.Name+`"`, false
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

func (s *schema) describe(within string) Description {
	d := Description{
		Path: within + s.name, Header: s.name, Doc: s.doc, Repeats: !s.single, Settings: []Setting{}, Gives: s.derived, GivesLate: s.late,
	}
	if s.labelled {
		d.Header += ` "NAME"`
	}
	for _, a := range s.attributes {
		setting := Setting{Name: a.name, Type: typeexpr.TypeString(a.typ), Required: a.required, Late: a.late, Doc: a.doc}
		if a.def != cty.NilVal {
			if value, err := convert.Convert(a.def, a.typ); err == nil {
				setting.Default = strings.Join(strings.Fields(string(hclwrite.TokensForValue(value).Bytes())), " ")
			}
		}
		d.Settings = append(d.Settings, setting)
	}
	for _, nested := range s.blocks {
		d.Blocks = append(d.Blocks, nested.describe(d.Path+"."))
	}
	return d
}

// statementSchemas only describe: these blocks hold addresses and not values, and have readers of their own.
func statementSchemas() []*schema {
	address := func(name, doc string) attribute {
		return attribute{name: name, typ: freeTree, required: true, doc: doc}
	}
	return []*schema{
		{name: "locals", doc: "named values, used as `local.NAME`"},
		{name: "lifecycle", single: true, doc: "inside a block that makes objects: what a plan may do to them", attributes: []attribute{
			{name: "prevent_destroy", typ: cty.Bool, def: cty.False, doc: "refuse to delete or replace them, even once the block is gone"},
			{name: "ignore_changes", typ: freeTree, doc: "a list of settings, without quotes, that an existing object keeps; or `all`"},
		}},
		{name: "moved", doc: "says that a block has a new label or key; its objects keep their names", attributes: []attribute{
			address("from", "the old address, such as `firewall.web`"), address("to", "the new address"),
		}},
		{name: "import", forEach: true, doc: "adopts an object that exists", attributes: []attribute{
			address("to", "a `network`, `instance`, `firewall` or `manifest` block"),
			{name: "id", typ: cty.String, required: true, doc: "the object's name, its path from `projects/` on, or `Kind/namespace/name`"},
		}},
		{name: "removed", doc: "says what becomes of the objects of a block that has left the spec", attributes: []attribute{
			address("from", "the block's address"),
		}, blocks: []*schema{{name: "lifecycle", single: true, doc: "without it, the objects are deleted", attributes: []attribute{
			{name: "destroy", typ: cty.Bool, required: true, doc: "`false` keeps the objects, and takes them out of state"},
		}}}},
	}
}
