package spec

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// Target is a block, or one of its keys. The block may be a module's call.
type Target struct {
	Type, Label, Key string
	Module           schemas.ModulePath
}

func (t Target) path() string {
	if t.Label == "" || t.Type == "cluster" {
		return t.Type
	}
	return t.Module.Qualify(t.Type + "." + t.Label)
}

func (t Target) String() string { return schemas.WithKey(t.path(), t.Key) }

func (t Target) withKey(key string) Target {
	t.Key = key
	return t
}

// instance returns the module that a call makes.
func (t Target) instance() schemas.ModulePath { return t.Module.Child(t.Label, t.Key) }

// holds reports whether a target is the other, one of its keys, or in the module that the other calls.
func (t Target) holds(other Target) bool {
	call := schemas.Address{Type: t.Type, Name: t.Label, Key: t.Key, Module: t.Module}
	return t == other || t == other.withKey("") || slices.ContainsFunc(other.Module.Calls(), call.Covers)
}

// Target returns the block with its key.
func (b Block) Target() Target { return Target{b.Type, b.Label, b.Key, b.Module} }

func targetOf(b *lang.Block) Target { return Target{b.Schema.Name, b.Label, b.Key, b.Node.Module()} }

// withLiteralKeys evaluates the keys of an address, as in module.a[each.key].instance.vm.
func withLiteralKeys(d *draft, expr hclsyntax.Expression, each *lang.Iteration) (_ hclsyntax.Expression, ok bool) {
	var head hclsyntax.Expression
	var rest hcl.Traversal
	switch expr := expr.(type) {
	case *hclsyntax.RelativeTraversalExpr:
		head, rest, ok = expr.Source, expr.Traversal, true
	case *hclsyntax.IndexExpr:
		var key string
		attr := &hclsyntax.Attribute{Name: "to", Expr: expr.Key, SrcRange: expr.Key.Range()}
		key, ok = d.Primitive(attr, cty.String, each)
		head, rest = expr.Collection, hcl.Traversal{hcl.TraverseIndex{Key: cty.StringVal(key)}}
	default:
		return expr, true
	}
	head, headOK := withLiteralKeys(d, head, each)
	if start, isAddress := head.(*hclsyntax.ScopeTraversalExpr); isAddress {
		expr = &hclsyntax.ScopeTraversalExpr{Traversal: slices.Concat(start.Traversal, rest), SrcRange: expr.Range()}
	}
	return expr, ok && headOK
}

// readTarget reads the address of a block, of its resource or of a module, as it is written in a module.
func readTarget(d *draft, in schemas.ModulePath, expr hcl.Expression) (Target, bool) {
	steps, ok := lang.KeyedSteps(expr)
	for ok && len(steps) > 2 && steps[0] == (lang.Step{Name: schemas.ModuleType}) {
		in, steps = in.Child(steps[1].Name, steps[1].Key), steps[2:]
	}
	var t Target
	switch {
	case !ok || steps[0].Key != "":
	case len(steps) == 1:
		t = Target{Type: steps[0].Name}
	case len(steps) == 2:
		t = Target{steps[0].Name, steps[1].Name, steps[1].Key, in}
	case len(steps) == 3 && steps[1].Key+steps[2].Key == "":
		t = Target{steps[0].Name, steps[1].Name, steps[2].Name, in}
	}
	if t.Type = strings.TrimPrefix(t.Type, "gce_"); t.Type == "kubernetes_object" {
		t.Type = "manifest"
	}
	blocks := language().Schemas()
	i := slices.IndexFunc(blocks, func(s *lang.Schema) bool { return s.Name == t.Type })
	if i < 0 || !makesObjects(blocks[i]) && t.Type != schemas.ModuleType || blocks[i].Single != (t.Label == "") {
		d.Errorf(expr.Range(), "this is not the address of a block").
			Fix(`write it without quotes, as in firewall.web, firewall.web["a"] or module.shop.firewall.web`)
		return Target{}, false
	}
	if blocks[i].Shared {
		t.Module = ""
	}
	return t, true
}
