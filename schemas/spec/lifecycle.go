package spec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Lifecycle is a block's lifecycle block.
type Lifecycle struct {
	PreventDestroy bool
	IgnoreChanges  []IgnoredChange
}

// IgnoredChange is an entry of ignore_changes.
type IgnoredChange struct {
	// Path is a setting of the block and, after it, keys within that setting. It is empty for all.
	Path  []string
	Range hcl.Range
}

// managed lists the types of block that make objects, and so can have a lifecycle, be moved and be removed.
var managed = []string{"network", "control_plane", "node_pool", "instance", "firewall", "certificate", "addon", "manifest"}

// content checks a block that has a fixed shape, and returns its attributes.
func (l *loader) content(block *hclsyntax.Block, fix string, schema hcl.BodySchema) (hclsyntax.Attributes, bool) {
	_, diags := block.Body.Content(&schema)
	if len(block.Labels) > 0 {
		l.errorf(block.LabelRanges[0], "%s takes no label", block.Type).fix("%s", fix)
	}
	if diags.HasErrors() {
		l.adopt(sorted(diags)[:1], false, fix)
	}
	return block.Body.Attributes, !diags.HasErrors()
}

// known evaluates an attribute that a plan needs, and that may not be sensitive.
func (l *loader) known(attr *hclsyntax.Attribute, typ cty.Type, in iterators, turn *scope) (string, bool) {
	b := l.decode(&form{
		schema: &schema{name: attr.Name, attributes: []attribute{{name: attr.Name, typ: typ, required: true, doc: "it cannot be null"}}},
		header: attr.SrcRange, attrs: map[string]*expression{attr.Name: l.analyse(attr.Expr, in)},
	}, turn)
	return b.text(attr.Name), !b.failed
}

func (l *loader) compileLifecycle(f *form, block *hclsyntax.Block) {
	if f.lifecycle != nil {
		l.errorf(block.DefRange(), "%s has more than one lifecycle block", f.schema.name).fix("keep one")
		return
	}
	f.lifecycle = &Lifecycle{}
	attrs, _ := l.content(block, "lifecycle takes prevent_destroy and ignore_changes; Slipway orders replacements by itself",
		hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "prevent_destroy"}, {Name: "ignore_changes"}}})
	if attr := attrs["prevent_destroy"]; attr != nil {
		text, _ := l.known(attr, cty.Bool, nil, nil)
		f.lifecycle.PreventDestroy = text == "true"
	}
	if attr := attrs["ignore_changes"]; attr != nil {
		f.lifecycle.IgnoreChanges = l.ignored(f.schema, attr.Expr)
	}
}

func (l *loader) ignored(s *schema, list hcl.Expression) (ignored []IgnoredChange) {
	const fix = `list attributes without quotes, as in ignore_changes = [source_ranges, labels["team"]], or write all`
	if hcl.ExprAsKeyword(list) == "all" {
		return []IgnoredChange{{Range: list.Range()}}
	}
	entries, diags := hcl.ExprList(list)
	if diags.HasErrors() {
		l.errorf(list.Range(), "ignore_changes is not a list").fix(fix)
	}
	for _, entry := range entries {
		path, ok := names(entry)
		switch {
		case !ok:
			l.errorf(entry.Range(), "this entry of ignore_changes is not an attribute").fix(fix)
		case !slices.Contains(s.settings(), path[0]):
			l.errorf(entry.Range(), "%s has no attribute %q", s.name, path[0]).fix("%s", suggest(path[0], s.settings()))
		case len(path) > 1 && (s.attribute(path[0]) == nil || s.attribute(path[0]).typ != freeTree && !s.attribute(path[0]).typ.IsMapType()):
			l.errorf(entry.Range(), "%s has no keys", path[0]).fix("ignore all of %s", path[0])
		default:
			ignored = append(ignored, IgnoredChange{path, entry.Range()})
		}
	}
	return ignored
}

// names returns the steps of an expression such as a.b["c"].
func names(expr hcl.Expression) ([]string, bool) {
	traversal, diags := hcl.AbsTraversalForExpr(expr)
	if diags.HasErrors() {
		return nil, false
	}
	path := []string{traversal.RootName()}
	for _, step := range traversal[1:] {
		if index, ok := step.(hcl.TraverseIndex); ok && index.Key.Type() != cty.String {
			return nil, false
		}
		path = append(path, stepName(step))
	}
	return path, true
}
