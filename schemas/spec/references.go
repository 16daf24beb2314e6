package spec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// traits pass from what is referred to, to whatever refers to it.
type traits struct {
	failed    bool // an error is reported already, so an unknown value needs no word more
	sensitive bool // a sensitive value may take part
	late      bool // a late attribute may take part
	// indirect says that a late value may pass through something that drops its mark.
	indirect bool
}

func (t *traits) inherit(from traits) {
	t.failed, t.sensitive = t.failed || from.failed, t.sensitive || from.sensitive
	t.late, t.indirect = t.late || from.late, t.indirect || from.late && from.indirect
}

// expression is an expression whose references are resolved.
type expression struct {
	hclsyntax.Expression
	traits
	broken    bool // it cannot be evaluated
	refs      []*node
	uses      []blockUse
	iterators []*expression // the for_each of each iterator that it names
	dependsOn *pathSet
	reaches   map[*node]*reach
	source    *node // if set, each entry of the value follows from this node's entry of the same key
}

// blockUse is what an expression takes from a block. An empty key or attribute stands for any.
type blockUse struct {
	node      *node
	key, attr string
}

// iterators holds the for_each behind each and behind the names of dynamic blocks.
type iterators map[string]*expression

func (in iterators) with(name string, over *expression) iterators {
	out := iterators{}
	maps.Copy(out, in)
	out[name] = over
	return out
}

func (l *loader) analyse(syntax hclsyntax.Expression, in iterators) *expression {
	e := &expression{Expression: syntax}
	picks, mentions := l.inspect(e), map[int]mention{}
	for _, traversal := range syntax.Variables() {
		root := traversal.RootName()
		if over, ok := in[root]; ok {
			e.inherit(over.traits)
			e.iterators = append(e.iterators, over)
			continue
		}
		if root == "path" {
			continue
		}
		n, rest := l.resolve(traversal)
		if n == nil || !l.need(n, traversal.SourceRange()) {
			e.broken = true
			continue
		}
		e.refs, mentions[traversal.SourceRange().Start.Byte] = append(e.refs, n), mention{n, rest}
		e.inherit(n.traits)
		if n.local != nil {
			e.dependsOn = union(e.dependsOn, n.local.dependsOn)
		} else if n.root != "var" && n.root != "local" {
			l.useBlock(e, n, rest, picks[traversal.SourceRange().Start.Byte])
		}
	}
	e.failed = e.failed || e.broken
	e.narrow(mentions)
	e.Expression = l.meter.Watch(syntax)
	return e
}

// inspect checks an expression's calls. It returns what is picked from the elements of a collection, by where the
// collection is named: tag for instance.x[each.key].tag, and for [for i in instance.x : i.tag].
func (l *loader) inspect(e *expression) map[int][]hcl.Traversal {
	picks := map[int][]hcl.Traversal{}
	pick := func(collection hclsyntax.Expression, rest hcl.Traversal) {
		if named, ok := collection.(*hclsyntax.ScopeTraversalExpr); ok {
			picks[named.SrcRange.Start.Byte] = append(picks[named.SrcRange.Start.Byte], rest)
		}
	}
	_ = hclsyntax.VisitAll(e.Expression, func(part hclsyntax.Node) hcl.Diagnostics {
		switch part := part.(type) {
		case *hclsyntax.FunctionCallExpr:
			e.indirect = true
			if _, ok := l.functions[part.Name]; !ok {
				fix := "docs/spec.md lists the functions; none depends on the time or on chance"
				if guess := nearest(part.Name, slices.Sorted(maps.Keys(l.functions))); guess != "" {
					fix = fmt.Sprintf("did you mean %q?", guess)
				}
				l.errorf(part.NameRange, "there is no function %q", part.Name).fix("%s", fix)
				e.broken = true
			}
			if part.Name == "sensitive" {
				e.sensitive = true
				if len(part.Variables()) == 0 {
					l.hidden = append(l.hidden, part.Range())
				}
			}
		case *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr, *hclsyntax.SplatExpr, *hclsyntax.ObjectConsKeyExpr:
			if key, isKey := part.(*hclsyntax.ObjectConsKeyExpr); !isKey || len(key.Variables()) > 0 {
				e.indirect = true
			}
		case *hclsyntax.IndexExpr:
			key, _ := hcl.AbsTraversalForExpr(part.Key)
			e.indirect = e.indirect || len(key) != 2 || key.RootName() != "each" || stepName(key[1]) != "key"
		case *hclsyntax.RelativeTraversalExpr:
			if index, ok := part.Source.(*hclsyntax.IndexExpr); ok {
				pick(index.Collection, part.Traversal)
			}
		case *hclsyntax.ForExpr:
			e.indirect = true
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

var roots = []string{"var", "local", "path", "cluster", "network", "control_plane", "nodes", "node_pool", "instance", "firewall", "certificate", "addon", "manifest"}

// resolve returns the node that a traversal names, and the steps after that name.
func (l *loader) resolve(traversal hcl.Traversal) (*node, hcl.Traversal) {
	root, at := traversal.RootName(), traversal.SourceRange()
	switch {
	case root == "each":
		l.errorf(at, "each is not available here").fix("use it in a block that has for_each, outside for_each itself")
		return nil, nil
	case !slices.Contains(roots, root):
		fix := "put text in quotes, or start a reference with var, local or a block type"
		if guess := nearest(root, roots); guess != "" {
			fix = fmt.Sprintf("did you mean %q?", guess)
		}
		l.errorf(at, "there is nothing named %q", root).fix("%s", fix)
		return nil, nil
	}
	path, rest := root, traversal[1:]
	if s := blockTypes[root]; s == nil || !s.single {
		if len(rest) == 0 || stepName(rest[0]) == "" {
			l.errorf(at, "%s cannot be used as a whole", root).fix("name one, as in %s.NAME", root)
			return nil, nil
		}
		path, rest = root+"."+stepName(rest[0]), rest[1:]
	}
	n := l.nodes[path]
	if n == nil && !l.incomplete {
		l.errorf(at, "%s is not declared", path).fix("%s", l.suggestNode(root, path))
	}
	return n, rest
}

func (l *loader) suggestNode(root, path string) string {
	// Each hint looks at every name, so their number is bounded.
	if l.hints++; l.hints <= 100 && path != root {
		var labels []string
		for _, n := range l.order {
			if n.root == root {
				labels = append(labels, n.label)
			}
		}
		if guess := nearest(path[len(root)+1:], labels); guess != "" {
			return fmt.Sprintf("did you mean %s.%s?", root, guess)
		}
	}
	return "declare it, or remove the reference"
}

// useBlock checks the attributes that an expression takes from a block, and notes whether it must wait for the block.
func (l *loader) useBlock(e *expression, n *node, rest hcl.Traversal, picks []hcl.Traversal) {
	if !n.value.IsKnown() {
		return
	}
	key, uses := "", []hcl.Traversal{rest}
	switch {
	case n.keyed && len(rest) > 0:
		if key = stepName(rest[0]); !n.value.Type().HasAttribute(key) {
			keys := slices.Sorted(maps.Keys(n.value.Type().AttributeTypes()))
			if _, isAttr := rest[0].(hcl.TraverseAttr); isAttr && nearest(key, keys) == "" {
				l.errorf(rest[0].SourceRange(), "%s has for_each, so it needs a key", n.path).fix(`write %s["KEY"].%s`, n.path, key)
				e.broken = true
			}
			return // a missing key is for the evaluation to report, since try may expect it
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
		if name != "" && !slices.Contains(n.schema.exposed(), name) {
			l.errorf(use[0].SourceRange(), "%s has no attribute %q", n.path, name).fix("%s", suggest(name, n.schema.exposed()))
			e.broken = true
		}
		e.uses = append(e.uses, blockUse{n, key, name})
		if name != "tag" && !slices.Contains(n.schema.late, name) {
			e.dependsOn = union(e.dependsOn, dependOn(n))
		}
	}
}

func (l *loader) dependencies(attr *hclsyntax.Attribute) (set *pathSet) {
	const fix = "list blocks without quotes, as in depends_on = [firewall.web]"
	entries, diags := hcl.ExprList(attr.Expr)
	if diags.HasErrors() {
		l.errorf(attr.Expr.Range(), "depends_on is not a list of blocks").fix(fix)
	}
	for _, entry := range entries {
		traversal, diags := hcl.AbsTraversalForExpr(entry)
		if diags.HasErrors() || slices.Contains([]string{"var", "local", "path", "each"}, traversal.RootName()) {
			l.errorf(entry.Range(), "this entry of depends_on is not a block").fix(fix)
			continue
		}
		n, rest := l.resolve(traversal)
		if n == nil || !l.need(n, entry.Range()) || !n.value.IsKnown() {
			continue
		}
		if len(rest) > 1 || len(rest) == 1 && (!n.keyed || !n.value.Type().HasAttribute(stepName(rest[0]))) {
			l.errorf(entry.Range(), "this entry of depends_on is not a block").fix("write %s", n.path)
		}
		set = union(set, dependOn(n))
	}
	return set
}
