package lang

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
)

// traits are facts about a value that pass on to whatever refers to it.
type traits struct {
	failed    bool // an error is reported already, so an unknown value needs no second one
	sensitive bool // it may be computed from a sensitive value
	late      bool // it may be computed from a late attribute
	// mayLoseMarks says that a late value may pass through something that drops its lateMark.
	mayLoseMarks bool
}

func (t *traits) inherit(from traits) {
	t.failed, t.sensitive = t.failed || from.failed, t.sensitive || from.sensitive
	t.late, t.mayLoseMarks = t.late || from.late, t.mayLoseMarks || from.late && from.mayLoseMarks
}

// expression is an expression whose references are resolved.
type expression struct {
	hclsyntax.Expression
	traits
	scope     *Scope
	broken    bool            // it cannot be evaluated
	calls     map[*Node]*Node // what stands for each module block that it names
	refs      []*Node
	uses      []blockUse
	iterators []*expression // the for_each of each iterator that it names
	dependsOn *pathSet
	parts     map[*Node]*nodePart
	keyedBy   *Node // if set, each entry of the value is computed from this node's entry of the same key
}

// blockUse is what an expression takes from a block. An empty key or attribute stands for any.
type blockUse struct {
	node      *Node
	key, attr string
}

// analyse resolves an expression's references, and evaluates the nodes that they name.
func analyse(m *Module, syntax hclsyntax.Expression, in iterators) *expression {
	e := &expression{Expression: syntax, scope: m.scope}
	picks, references := inspect(m, e), map[int]reference{}
	for _, traversal := range syntax.Variables() {
		root, at := traversal.RootName(), traversal.SourceRange()
		if forEach, ok := in[root]; ok {
			e.inherit(forEach.traits)
			e.iterators = append(e.iterators, forEach)
			continue
		}
		if root == "path" {
			continue
		}
		n, rest := resolve(m, traversal)
		switch {
		case n == nil || !m.Evaluate(n, at) || n.Type == schemas.ModuleType && n.failed:
			e.broken = true
			continue
		case n.Type == schemas.ModuleType:
			n = useOutputs(m, e, n, rest, picks[at.Start.Byte], at)
		case n.Type == "var" || n.Type == "local":
			e.follow(n)
		default:
			e.follow(n)
			useBlock(m, e, n, rest, picks[at.Start.Byte])
		}
		references[at.Start.Byte] = reference{n, rest}
	}
	for _, view := range e.calls {
		view.value = m.base.callValue(view)
	}
	e.failed = e.failed || e.broken
	e.findParts(references)
	e.Expression = m.base.meter.Watch(syntax)
	return e
}

// follow notes that the expression is computed from a node.
func (e *expression) follow(n *Node) {
	e.refs = append(e.refs, n)
	if e.inherit(n.traits); n.local != nil {
		e.dependsOn = union(e.dependsOn, n.local.dependsOn)
	}
}

// inspect checks an expression's calls and sets its traits. It returns the attributes that are picked from the
// elements of each collection, by the offset of the collection's name. That is c both for a.b[each.key].c and for
// [for x in a.b : x.c].
func inspect(m *Module, e *expression) map[int][]hcl.Traversal {
	picks := map[int][]hcl.Traversal{}
	pick := func(collection hclsyntax.Expression, rest hcl.Traversal) {
		if named, ok := collection.(*hclsyntax.ScopeTraversalExpr); ok {
			picks[named.SrcRange.Start.Byte] = append(picks[named.SrcRange.Start.Byte], rest)
		}
	}
	_ = hclsyntax.VisitAll(e.Expression, func(part hclsyntax.Node) hcl.Diagnostics {
		switch part := part.(type) {
		case *hclsyntax.FunctionCallExpr:
			inspectCall(m, e, part)
		case *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr, *hclsyntax.SplatExpr:
			e.mayLoseMarks = true
		case *hclsyntax.ObjectConsKeyExpr:
			e.mayLoseMarks = e.mayLoseMarks || len(part.Variables()) > 0
		case *hclsyntax.IndexExpr:
			key, _ := hcl.AbsTraversalForExpr(part.Key)
			isEachKey := len(key) == 2 && key.RootName() == "each" && stepName(key[1]) == "key"
			e.mayLoseMarks = e.mayLoseMarks || !isEachKey
		case *hclsyntax.RelativeTraversalExpr:
			if index, ok := part.Source.(*hclsyntax.IndexExpr); ok {
				pick(index.Collection, part.Traversal)
			}
		case *hclsyntax.ForExpr:
			e.mayLoseMarks = true
			for _, inner := range []hclsyntax.Expression{part.KeyExpr, part.ValExpr, part.CondExpr} {
				if inner == nil {
					continue
				}
				for _, use := range inner.Variables() {
					if use.RootName() == part.ValVar {
						pick(part.CollExpr, use[1:])
					}
				}
			}
		}
		return nil
	})
	return picks
}

func inspectCall(m *Module, e *expression, call *hclsyntax.FunctionCallExpr) {
	e.mayLoseMarks = true
	if _, ok := m.base.functions[call.Name]; !ok {
		fix := "docs/spec.md lists the functions; none depends on the time or on chance"
		if guess := Nearest(call.Name, slices.Sorted(maps.Keys(m.base.functions))); guess != "" {
			fix = fmt.Sprintf("did you mean %q?", guess)
		}
		m.Errorf(call.NameRange, "there is no function %q", call.Name).Fix("%s", fix)
		e.broken = true
	}
	if call.Name == "sensitive" {
		e.sensitive = true
		if len(call.Variables()) == 0 { // the secret is written out here
			m.hidden = append(m.hidden, call.Range())
		}
	}
}

// stepName returns the name in .name or ["name"], and "" for any other step.
func stepName(step hcl.Traverser) string {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString()
		}
	}
	return ""
}

// resolve returns the node that a traversal names, or nil after an error, and the steps after that name.
func resolve(m *Module, traversal hcl.Traversal) (*Node, hcl.Traversal) {
	root, at := traversal.RootName(), traversal.SourceRange()
	switch {
	case root == "each":
		m.Errorf(at, "each is not available here").Fix("use it in a block that has for_each, outside for_each itself")
		return nil, nil
	case !slices.Contains(m.roots, root):
		fix := "put text in quotes, or start a reference with var, local or a block type"
		if guess := Nearest(root, m.roots); guess != "" {
			fix = fmt.Sprintf("did you mean %q?", guess)
		}
		m.Errorf(at, "there is nothing named %q", root).Fix("%s", fix)
		return nil, nil
	}
	path, rest := root, traversal[1:]
	if s := m.schemas[root]; s == nil || !s.Single {
		if len(rest) == 0 || stepName(rest[0]) == "" {
			m.Errorf(at, "%s cannot be used as a whole", root).Fix("name one, as in %s.NAME", root)
			return nil, nil
		}
		path, rest = root+"."+stepName(rest[0]), rest[1:]
	}
	n := m.lookUp(m.scope, root, path)
	if n == nil && !m.Damage.Incomplete {
		m.Errorf(at, "%s is not declared", path).Fix("%s", suggestNode(m, root, path))
	}
	return n, rest
}

func suggestNode(m *Module, root, path string) string {
	const maxHints = 100 // since each looks at every name
	if m.used.spellingHints++; m.used.spellingHints <= maxHints && path != root {
		if guess := Nearest(path[len(root)+1:], m.scope.labels(root)); guess != "" {
			return fmt.Sprintf("did you mean %s.%s?", root, guess)
		}
	}
	if m.scope != m.Root {
		return "declare it in this module, or pass its value in as a variable"
	}
	return "declare it, or remove the reference"
}

// useBlock checks the attributes that an expression takes from a block, and notes whether it must wait for the block.
func useBlock(m *Module, e *expression, n *Node, rest hcl.Traversal, picks []hcl.Traversal) {
	if !n.value.IsKnown() {
		return
	}
	key, uses := "", []hcl.Traversal{rest}
	switch {
	case n.keyed && len(rest) > 0:
		if key = stepName(rest[0]); !n.value.Type().HasAttribute(key) {
			keys := slices.Sorted(maps.Keys(n.value.Type().AttributeTypes()))
			if _, isAttr := rest[0].(hcl.TraverseAttr); isAttr && Nearest(key, keys) == "" {
				m.Errorf(rest[0].SourceRange(), "%s has for_each, so it needs a key", n.Path).
					Fix(`write %s["KEY"].%s`, n.Path, key)
				e.broken = true
			}
			return // evaluation reports a missing key, unless try catches it
		}
		uses[0] = rest[1:]
	case n.keyed && len(picks) > 0:
		uses = picks
	}
	for _, use := range uses {
		var name string
		if len(use) > 0 {
			name = stepName(use[0])
		}
		if name != "" && !slices.Contains(n.Schema.exposed(), name) {
			m.Errorf(use[0].SourceRange(), "%s has no attribute %q", n.Path, name).
				Fix("%s", Suggest(name, n.Schema.exposed()))
			e.broken = true
		}
		e.uses = append(e.uses, blockUse{n, key, name})
		// A late attribute orders its users through its placeholder, which waits only for the resource that gives it.
		if !slices.Contains(n.Schema.NoWait, name) && !slices.Contains(n.Schema.Late, name) {
			e.dependsOn = union(e.dependsOn, n.asDependency())
		}
	}
}

func readDependsOn(m *Module, attr *hclsyntax.Attribute) (set *pathSet) {
	fix := m.language.Fixes.DependsOn
	entries, diags := hcl.ExprList(attr.Expr)
	if diags.HasErrors() {
		m.Errorf(attr.Expr.Range(), "depends_on is not a list of blocks").Fix("%s", fix)
	}
	for _, entry := range entries {
		traversal, diags := hcl.AbsTraversalForExpr(entry)
		if diags.HasErrors() || slices.Contains([]string{"var", "local", "path", "each"}, traversal.RootName()) {
			m.Errorf(entry.Range(), "this entry of depends_on is not a block").Fix("%s", fix)
			continue
		}
		n, rest := resolve(m, traversal)
		if n == nil || !m.Evaluate(n, entry.Range()) {
			continue
		}
		if n.Type == schemas.ModuleType && !n.failed {
			if len(rest) > 1 || len(rest) == 1 && (!n.keyed || n.call.instances[stepName(rest[0])] == nil) {
				m.Errorf(entry.Range(), "this entry of depends_on is not a module").Fix("write module.%s", n.Label)
			}
			set = union(set, n.asDependency())
		}
		if !n.value.IsKnown() {
			continue
		}
		if len(rest) > 1 || len(rest) == 1 && (!n.keyed || !n.value.Type().HasAttribute(stepName(rest[0]))) {
			m.Errorf(entry.Range(), "this entry of depends_on is not a block").Fix("write %s", n.Path)
		}
		set = union(set, n.asDependency())
	}
	return set
}
