package lang

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Description says what a type of block takes, and what a reference to it gives.
type Description struct {
	// Path is the block's name after those around it, with dots between them.
	Path string `json:"path"`
	// Header is how the block starts in a spec.
	Header   string        `json:"header"`
	Doc      string        `json:"doc"`
	Repeats  bool          `json:"repeats"`
	Settings []Setting     `json:"attributes"`
	Blocks   []Description `json:"blocks,omitempty"`
	// Meta lists which of for_each and depends_on it takes, and its raw blocks.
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

// Describe returns the block's description, with a Path that starts with prefix.
func (s *Schema) Describe(prefix string) Description {
	d := Description{
		Path: prefix + s.Name, Header: s.Name, Doc: s.Doc, Repeats: !s.Single, Settings: []Setting{},
		Meta: slices.Clone(s.RawBlocks), Gives: s.Derived, GivesLate: s.Late,
	}
	if s.Labelled {
		d.Header += ` "NAME"`
	}
	if s.ForEach {
		d.Meta = append(d.Meta, "for_each")
	}
	if s.DependsOn {
		d.Meta = append(d.Meta, "depends_on")
	}
	slices.Sort(d.Meta)
	for _, a := range s.Attributes {
		setting := Setting{
			Name: a.Name, Type: typeexpr.TypeString(a.Type), Required: a.Required, Late: a.Late, Doc: a.Doc,
		}
		if a.Default != cty.NilVal {
			if value, err := convert.Convert(a.Default, a.Type); err == nil {
				setting.Default = strings.Join(strings.Fields(string(hclwrite.TokensForValue(value).Bytes())), " ")
			}
		}
		d.Settings = append(d.Settings, setting)
	}
	for _, nested := range s.Blocks {
		d.Blocks = append(d.Blocks, nested.Describe(d.Path+"."))
	}
	return d
}
