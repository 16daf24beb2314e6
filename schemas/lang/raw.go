package lang

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// This file helps a caller to read what the module leaves unevaluated: statements, and a Schema's RawBlocks.

// CheckShape checks that a block has no label and only the given contents. It reports whether the contents are valid.
func (m *Module) CheckShape(block *hclsyntax.Block, shape hcl.BodySchema, fix string) bool {
	_, diags := block.Body.Content(&shape)
	if len(block.Labels) > 0 {
		m.Errorf(block.LabelRanges[0], "%s takes no label", block.Type).Fix("%s", fix)
	}
	if diags.HasErrors() {
		m.adopt(sorted(diags)[:1], false, fix)
	}
	return !diags.HasErrors()
}

// Iterate returns the elements of a for_each, which may be a list. A nil forEach gives one nil element.
func (m *Module) Iterate(forEach *hclsyntax.Attribute) []*Iteration {
	if forEach == nil {
		return []*Iteration{nil}
	}
	iterations, _ := iterate(m, analyse(m, forEach.Expr, nil), "each", nil, false)
	return iterations
}

// Primitive returns the text of an attribute that may not be null, late or sensitive. It reports false after an error.
func (m *Module) Primitive(attr *hclsyntax.Attribute, typ cty.Type, each *Iteration) (string, bool) {
	var in iterators
	if each != nil {
		in = in.with(each.name, each.forEach)
	}
	only := Attribute{Name: attr.Name, Type: typ, Required: true, Doc: "it cannot be null"}
	b := decode(m, &compiledBlock{
		schema: &Schema{Name: attr.Name, Attributes: []Attribute{only}},
		header: attr.SrcRange,
		attrs:  map[string]*expression{attr.Name: analyse(m, attr.Expr, in)},
	}, each)
	return b.Text(attr.Name), !b.Failed
}

// Steps returns the names in an address such as a.b["c"], and reports false for any other expression.
func Steps(expr hcl.Expression) ([]string, bool) {
	traversal, diags := hcl.AbsTraversalForExpr(expr)
	if diags.HasErrors() {
		return nil, false
	}
	steps := []string{traversal.RootName()}
	for _, step := range traversal[1:] {
		if index, ok := step.(hcl.TraverseIndex); ok && index.Key.Type() != cty.String {
			return nil, false
		}
		steps = append(steps, stepName(step))
	}
	return steps, true
}

// Step is a name in an address, with the key that follows it, if any.
type Step struct{ Name, Key string }

// KeyedSteps is Steps for an address in which a key must be told from a name.
func KeyedSteps(expr hcl.Expression) (steps []Step, ok bool) {
	names, ok := Steps(expr)
	traversal, _ := hcl.AbsTraversalForExpr(expr)
	for i, name := range names {
		if _, isKey := traversal[i].(hcl.TraverseIndex); isKey && steps[len(steps)-1].Key == "" {
			steps[len(steps)-1].Key = name
		} else {
			steps = append(steps, Step{Name: name})
		}
	}
	return steps, ok
}
