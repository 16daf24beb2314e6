package lang

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// compiledBlock is a block whose names and references are checked. That is done once, however many keys it has.
type compiledBlock struct {
	schema *Schema
	header hcl.Range
	attrs  map[string]*expression
	nested []*compiledBlock
	// malformed holds the settings that are misspelt or miswritten, so that they are not also reported as missing.
	malformed map[string]bool
	forEach   *expression
	iterator  string      // each, or the name that a dynamic block gives its element
	label     *expression // of a nested block
	dependsOn *pathSet
	traits
}

// use gives the block the traits and dependencies of one of its expressions.
func (c *compiledBlock) use(e *expression) *expression {
	c.inherit(e.traits)
	c.dependsOn = union(c.dependsOn, e.dependsOn)
	return e
}

func compile(m *Module, s *Schema, header hcl.Range, syntax *hclsyntax.Body, in iterators) *compiledBlock {
	c := &compiledBlock{schema: s, header: header, attrs: map[string]*expression{}, malformed: map[string]bool{}}
	if attr := syntax.Attributes["for_each"]; attr != nil && s.ForEach {
		c.forEach, c.iterator = c.use(expand(m, attr).forEach), "each"
		in = in.with(c.iterator, c.forEach)
	}
	for _, name := range slices.Sorted(maps.Keys(syntax.Attributes)) {
		switch attr := syntax.Attributes[name]; {
		case s.Attribute(name) != nil:
			c.attrs[name] = c.use(analyse(m, attr.Expr, in))
		case name == "for_each" && s.ForEach:
		case name == "depends_on" && s.DependsOn:
			c.dependsOn = union(c.dependsOn, readDependsOn(m, attr))
		case s.block(name) != nil:
			m.Errorf(attr.NameRange, "%s is a block, not an attribute", name).Fix("write %s { ... }, without =", name)
			c.malformed[name] = true
		default:
			reportUnknownSetting(m, c, "attribute", name, attr.NameRange)
		}
	}
	for _, block := range syntax.Blocks {
		if slices.Contains(s.RawBlocks, block.Type) {
			continue
		}
		if nested := compileNested(m, c, block, in); nested != nil {
			c.nested = append(c.nested, nested)
			c.inherit(nested.traits)
			c.dependsOn = union(c.dependsOn, nested.dependsOn)
		}
	}
	return c
}

func reportUnknownSetting(m *Module, c *compiledBlock, sort, name string, at hcl.Range) {
	if retired := m.language.Retired; retired != nil && m.Reject(at, retired(c.schema.Name, name)) {
		return
	}
	names := c.schema.Settings()
	if c.schema.ForEach {
		names = append(names, "for_each")
	}
	if c.schema.DependsOn {
		names = append(names, "depends_on")
	}
	fix := Suggest(name, names)
	if name == "count" && c.schema.ForEach {
		fix = "use for_each"
	}
	m.Errorf(at, "%s has no %s %q", c.schema.Name, sort, name).Fix("%s", fix)
	c.malformed[Nearest(name, names)] = true
}

// compileNested returns nil after an error.
func compileNested(m *Module, outer *compiledBlock, block *hclsyntax.Block, in iterators) *compiledBlock {
	name, labels := block.Type, block.Labels
	if name == "dynamic" && len(labels) > 0 {
		name, labels = labels[0], labels[1:]
	}
	switch s := outer.schema.block(name); {
	case outer.schema.Attribute(name) != nil:
		m.Errorf(block.TypeRange, "%s is an attribute, not a block", name).Fix("write %s = ...", name)
	case name == "dynamic":
		m.Errorf(block.TypeRange, "a dynamic block takes one label").Fix(`write dynamic "BLOCK" {`)
	case s == nil:
		reportUnknownSetting(m, outer, "block", name, block.DefRange())
	case s.Labelled && block.Type != "dynamic" && len(labels) != 1:
		m.Errorf(block.DefRange(), "a %s block takes one label", name).Fix(`write %s "NAME" {`, name)
	case s.Labelled && block.Type != "dynamic":
		c := compile(m, s, block.DefRange(), block.Body, in)
		label := &hclsyntax.LiteralValueExpr{Val: cty.StringVal(labels[0]), SrcRange: block.LabelRanges[0]}
		c.label = analyse(m, label, in)
		return c
	case len(labels) > 0:
		m.Errorf(block.DefRange(), "%s takes no label", name).Fix("remove %q", labels[0])
	case block.Type != "dynamic":
		return compile(m, s, block.DefRange(), block.Body, in)
	default:
		if c := compileDynamic(m, s, block, in); c != nil {
			return c
		}
	}
	outer.malformed[name] = true
	return nil
}

// compileDynamic returns nil after an error. HCL's dynblock package would not serve: it hides the iterators inside
// wrapped expressions, and a late value needs them again at apply.
func compileDynamic(m *Module, s *Schema, block *hclsyntax.Block, in iterators) *compiledBlock {
	shape := &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "for_each", Required: true}, {Name: "iterator"}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "content"}},
	}
	fix := fmt.Sprintf("write dynamic %q with for_each, an optional iterator and one content block", s.Name)
	if s.Labelled {
		shape.Attributes = append(shape.Attributes, hcl.AttributeSchema{Name: "labels", Required: true})
		fix += ", and labels = [NAME]"
	}
	content, diags := block.Body.Content(shape)
	if diags.HasErrors() {
		m.adopt(sorted(diags)[:1], false, fix)
		return nil
	}
	if len(content.Blocks) != 1 {
		m.Errorf(block.DefRange(), "a dynamic block needs exactly one content block").Fix("%s", fix)
		return nil
	}
	var iterator string
	if attr := content.Attributes["iterator"]; attr != nil {
		if iterator = hcl.ExprAsKeyword(attr.Expr); iterator == "" {
			m.Errorf(attr.Expr.Range(), "iterator is not a name").
				Fix("write a name without quotes, as in iterator = rule")
			return nil
		}
	}
	iterator = cmp.Or(iterator, s.Name)
	forEach := analyse(m, block.Body.Attributes["for_each"].Expr, in)
	in = in.with(iterator, forEach)
	c := compile(m, s, block.DefRange(), block.Body.Blocks[0].Body, in)
	c.forEach, c.iterator = c.use(forEach), iterator
	if s.Labelled {
		labels, ok := block.Body.Attributes["labels"].Expr.(*hclsyntax.TupleConsExpr)
		if !ok || len(labels.Exprs) != 1 {
			m.Errorf(content.Attributes["labels"].Range, "a %s block takes one label", s.Name).
				Fix("write labels = [NAME]")
			return nil
		}
		c.label = c.use(analyse(m, labels.Exprs[0], in))
	}
	return c
}
