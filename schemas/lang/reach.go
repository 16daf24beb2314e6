package lang

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/slipway-dev/slipway/schemas"
)

// VariablesIn returns the sorted names of the root folder's variables that some syntax in a scope refers to: directly,
// through locals and modules, or through blocks of the given types. It evaluates nothing, so it works despite errors.
func (m *Module) VariablesIn(in *Scope, syntax hclsyntax.Node, through ...string) []string {
	var names []string
	seen := map[*Node]bool{nil: true}
	var follow func(n *Node)
	visit := func(in *Scope, syntax hclsyntax.Node) {
		_ = hclsyntax.VisitAll(syntax, func(part hclsyntax.Node) hcl.Diagnostics {
			if expr, ok := part.(*hclsyntax.ScopeTraversalExpr); ok && len(expr.Traversal) > 1 {
				root := expr.Traversal.RootName()
				follow(m.lookUp(in, root, root+"."+stepName(expr.Traversal[1])))
			}
			return nil
		})
	}
	follow = func(n *Node) {
		if seen[n] {
			return
		}
		switch seen[n] = true; {
		case n.Type == "var" && n.Scope == m.Root:
			names = append(names, n.Label)
		case n.Type == "var":
			attrs := n.Scope.call.Syntax.Body.Attributes
			if attr := attrs[n.Label]; attr != nil {
				visit(n.Scope.call.Scope, attr)
				isEach := func(name hcl.Traversal) bool { return name.RootName() == "each" }
				if attrs["for_each"] != nil && slices.ContainsFunc(attr.Expr.Variables(), isEach) {
					visit(n.Scope.call.Scope, attrs["for_each"])
				}
			}
		case n.Type == "local":
			visit(n.Scope, n.localSyntax)
		case n.Type == schemas.ModuleType && n.call != nil && n.call.declared != nil:
			for _, label := range n.call.declared.labels("output") {
				follow(n.call.declared.nodes["output."+label])
			}
		case n.Syntax != nil && (n.Type == "output" || slices.Contains(through, n.Type)):
			visit(n.Scope, n.Syntax.Body)
		}
	}
	visit(in, syntax)
	slices.Sort(names)
	return names
}

// PassedAsSensitive returns, for each of the root folder's variables, the calls that take it as a sensitive one.
func (m *Module) PassedAsSensitive() map[string][]string {
	calls := map[string][]string{}
	for _, s := range m.calls {
		for _, label := range s.labels("var") {
			if s.nodes["var."+label].Syntax.Body.Attributes["sensitive"] == nil {
				continue
			}
			use := hcl.Traversal{hcl.TraverseRoot{Name: "var"}, hcl.TraverseAttr{Name: label}}
			for _, name := range m.VariablesIn(s, &hclsyntax.ScopeTraversalExpr{Traversal: use}) {
				if !slices.Contains(calls[name], s.call.Path) {
					calls[name] = append(calls[name], s.call.Path)
				}
			}
		}
	}
	return calls
}
