package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// schema declares a type of block.
type schema struct {
	name, doc  string
	attributes []attribute
	blocks     []*schema
	labelled   bool
	single     bool // a spec, or the block around it, has at most one
	forEach    bool
	dependsOn  bool
	derived    []string // what references see besides the attributes
	late       []string // the same, for what only apply can tell
	build      func(*loader, *body)
	variant    func(label string) *schema // for a type whose settings depend on its label
}

// attribute declares a setting. Its type is a primitive, a list or map of strings, or anything for a free tree.
type attribute struct {
	name, doc string
	typ       cty.Type
	def       cty.Value
	required  bool
	late      bool // its values may be unknown until apply
	rule      rule // for the value, or for each element
	keys      rule // for each key of a map
	most      int  // elements, if there is a limit
}

var (
	textList = cty.List(cty.String)
	textMap  = cty.Map(cty.String)
	freeTree = cty.DynamicPseudoType
)

var blockTypes = map[string]*schema{}

// The builders lead back to this table, so Go cannot initialise it as a variable.
func init() {
	for _, s := range schemaList() {
		blockTypes[s.name] = s
	}
}

func schemaList() []*schema {
	return []*schema{
		clusterSchema(), stateSchema(), networkSchema(), controlPlaneSchema(), nodesSchema(), nodePoolSchema(), instanceSchema(),
		firewallSchema(), certificateSchema(), addonSchema(), manifestSchema(), driftSchema(), variableSchema(), outputSchema(),
	}
}

func (s *schema) attribute(name string) *attribute {
	if i := slices.IndexFunc(s.attributes, func(a attribute) bool { return a.name == name }); i >= 0 {
		return &s.attributes[i]
	}
	return nil
}

func (s *schema) block(name string) *schema {
	if i := slices.IndexFunc(s.blocks, func(b *schema) bool { return b.name == name }); i >= 0 {
		return s.blocks[i]
	}
	return nil
}

// settings names what may be written in the block.
func (s *schema) settings() []string {
	var names []string
	for _, a := range s.attributes {
		names = append(names, a.name)
	}
	for _, b := range s.blocks {
		names = append(names, b.name)
	}
	return names
}

// exposed names what a reference may take from the block.
func (s *schema) exposed() []string { return slices.Concat(s.settings(), s.derived, s.late) }

// form is a block as it is written, checked once however many keys it has.
type form struct {
	schema *schema
	header hcl.Range
	attrs  map[string]*expression
	nested []*form
	// garbled holds the settings that an error is reported for, so that they do not count as missing too.
	garbled   map[string]bool
	over      *expression // for_each
	iterator  string
	label     *expression // of a nested block
	dependsOn *pathSet
	lifecycle *Lifecycle
	traits
}

func (f *form) use(e *expression) *expression {
	f.inherit(e.traits)
	f.dependsOn = union(f.dependsOn, e.dependsOn)
	return e
}

func (l *loader) compile(s *schema, header hcl.Range, syntax *hclsyntax.Body, in iterators) *form {
	f := &form{schema: s, header: header, attrs: map[string]*expression{}, garbled: map[string]bool{}}
	if attr := syntax.Attributes["for_each"]; attr != nil && s.forEach {
		f.over, f.iterator = f.use(l.expand(attr).over), "each"
		in = in.with(f.iterator, f.over)
	}
	for _, name := range slices.Sorted(maps.Keys(syntax.Attributes)) {
		switch attr := syntax.Attributes[name]; {
		case s.attribute(name) != nil:
			f.attrs[name] = f.use(l.analyse(attr.Expr, in))
		case name == "for_each" && s.forEach:
		case name == "depends_on" && s.dependsOn:
			f.dependsOn = union(f.dependsOn, l.dependencies(attr))
		case s.block(name) != nil:
			l.errorf(attr.NameRange, "%s is a block, not an attribute", name).fix("write %s { ... }, without =", name)
			f.garbled[name] = true
		default:
			l.misspelt(f, "attribute", name, attr.NameRange)
		}
	}
	for _, block := range syntax.Blocks {
		if nested := l.compileNested(f, block, in); nested != nil {
			f.nested = append(f.nested, nested)
			f.inherit(nested.traits)
			f.dependsOn = union(f.dependsOn, nested.dependsOn)
		}
	}
	return f
}

func (l *loader) misspelt(f *form, sort, name string, at hcl.Range) {
	if l.retired(f.schema.name, name, at) {
		return
	}
	names := f.schema.settings()
	if f.schema.forEach {
		names = append(names, "for_each")
	}
	if f.schema.dependsOn {
		names = append(names, "depends_on")
	}
	fix := suggest(name, names)
	if name == "count" && f.schema.forEach {
		fix = "use for_each"
	}
	l.errorf(at, "%s has no %s %q", f.schema.name, sort, name).fix("%s", fix)
	f.garbled[nearest(name, names)] = true
}

func (l *loader) compileNested(outer *form, block *hclsyntax.Block, in iterators) *form {
	name, labels := block.Type, block.Labels
	if name == "dynamic" && len(labels) > 0 {
		name, labels = labels[0], labels[1:]
	}
	switch s := outer.schema.block(name); {
	case block.Type == "lifecycle" && slices.Contains(managed, outer.schema.name) && outer.schema.build != nil:
		l.compileLifecycle(outer, block)
	case outer.schema.attribute(name) != nil:
		l.errorf(block.TypeRange, "%s is an attribute, not a block", name).fix("write %s = ...", name)
	case name == "dynamic":
		l.errorf(block.TypeRange, "a dynamic block takes one label").fix(`write dynamic "BLOCK" {`)
	case s == nil:
		l.misspelt(outer, "block", name, block.DefRange())
	case s.labelled && block.Type != "dynamic" && len(labels) != 1:
		l.errorf(block.DefRange(), "a %s block takes one label", name).fix(`write %s "NAME" {`, name)
	case s.labelled && block.Type != "dynamic":
		f := l.compile(s, block.DefRange(), block.Body, in)
		f.label = l.analyse(&hclsyntax.LiteralValueExpr{Val: cty.StringVal(labels[0]), SrcRange: block.LabelRanges[0]}, in)
		return f
	case len(labels) > 0:
		l.errorf(block.DefRange(), "%s takes no label", name).fix("remove %q", labels[0])
	case block.Type != "dynamic":
		return l.compile(s, block.DefRange(), block.Body, in)
	default:
		if f := l.compileDynamic(s, block, in); f != nil {
			return f
		}
	}
	outer.garbled[name] = true
	return nil
}

func (l *loader) compileDynamic(s *schema, block *hclsyntax.Block, in iterators) *form {
	attributes := []hcl.AttributeSchema{{Name: "for_each", Required: true}, {Name: "iterator"}}
	fix := fmt.Sprintf("write dynamic %q with for_each, an optional iterator and one content block", s.name)
	if s.labelled {
		attributes, fix = append(attributes, hcl.AttributeSchema{Name: "labels", Required: true}), fix+", and labels = [NAME]"
	}
	content, diags := block.Body.Content(&hcl.BodySchema{Attributes: attributes, Blocks: []hcl.BlockHeaderSchema{{Type: "content"}}})
	if diags.HasErrors() {
		l.adopt(sorted(diags)[:1], false, fix)
		return nil
	}
	if len(content.Blocks) != 1 {
		l.errorf(block.DefRange(), "a dynamic block needs exactly one content block").fix("%s", fix)
		return nil
	}
	var iterator string
	if attr := content.Attributes["iterator"]; attr != nil {
		if iterator = hcl.ExprAsKeyword(attr.Expr); iterator == "" {
			l.errorf(attr.Expr.Range(), "iterator is not a name").fix("write a name without quotes, as in iterator = rule")
			return nil
		}
	}
	iterator = cmp.Or(iterator, s.name)
	over := l.analyse(block.Body.Attributes["for_each"].Expr, in)
	f := l.compile(s, block.DefRange(), block.Body.Blocks[0].Body, in.with(iterator, over))
	f.over, f.iterator = f.use(over), iterator
	if s.labelled {
		labels, ok := block.Body.Attributes["labels"].Expr.(*hclsyntax.TupleConsExpr)
		if !ok || len(labels.Exprs) != 1 {
			l.errorf(content.Attributes["labels"].Range, "a %s block takes one label", s.name).fix("write labels = [NAME]")
			return nil
		}
		f.label = f.use(l.analyse(labels.Exprs[0], in.with(iterator, over)))
	}
	return f
}
