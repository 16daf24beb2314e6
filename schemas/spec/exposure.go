package spec

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// Exposure says where the variables' values can go.
type Exposure struct {
	// Hidden holds, by variable, the blocks with a secret that its value may reach: by the names in expressions, so
	// whatever is done to the value on the way.
	Hidden map[string][]string
	// Values holds what each manifest and output comes to, by block. A block that does not load is missing.
	Values map[string]schemas.List
}

// Expose needs no part of the spec to be sound. A manifest or an output that is not counts as having a secret.
func Expose(ctx context.Context, options Options) Exposure {
	e := Exposure{Hidden: map[string][]string{}, Values: map[string]schemas.List{}}
	l, _ := newLoader(ctx, options)
	sinks := slices.DeleteFunc(slices.Clone(l.order), func(n *node) bool {
		return n.syntax == nil || n.root != "manifest" && n.root != "output" || len(l.variablesIn(n.syntax.Body, map[string]bool{})) == 0
	})
	for _, n := range sinks {
		l.need(n, hcl.Range{})
	}
	for _, manifest := range l.spec.Manifests {
		for _, object := range manifest.Objects {
			e.Values[manifest.Path()] = append(e.Values[manifest.Path()], kinds.NewObject(object, nil).Manifest)
		}
	}
	for _, output := range l.spec.Outputs {
		e.Values["output."+output.Name] = schemas.List{output.Value}
	}
	for _, n := range sinks {
		if values := e.Values[n.path]; n.failed || values == nil && !n.absent || schemas.HasSecret(values) {
			for _, name := range l.variablesIn(n.syntax.Body, map[string]bool{n.path: true}) {
				e.Hidden[name] = append(e.Hidden[name], n.path)
			}
		}
	}
	return e
}

// variablesIn returns the variables that some syntax names, itself or through locals and manifests. Other blocks hold
// nothing that a plan does not show.
func (l *loader) variablesIn(syntax hclsyntax.Node, seen map[string]bool) []string {
	names := map[string]bool{}
	_ = hclsyntax.VisitAll(syntax, func(at hclsyntax.Node) hcl.Diagnostics { // the visitor finds no fault
		expr, ok := at.(*hclsyntax.ScopeTraversalExpr)
		if !ok || len(expr.Traversal) < 2 {
			return nil
		}
		attr, _ := expr.Traversal[1].(hcl.TraverseAttr)
		if index, ok := expr.Traversal[1].(hcl.TraverseIndex); ok && index.Key.Type() == cty.String {
			attr.Name = index.Key.AsString()
		}
		n := l.nodes[expr.Traversal.RootName()+"."+attr.Name]
		if n == nil || seen[n.path] {
			return nil
		}
		var further []string
		switch seen[n.path] = true; n.root {
		case "var":
			further = []string{n.label}
		case "local":
			further = l.variablesIn(n.formula, seen)
		case "manifest":
			further = l.variablesIn(n.syntax.Body, seen)
		}
		for _, name := range further {
			names[name] = true
		}
		return nil
	})
	return slices.Sorted(maps.Keys(names))
}
