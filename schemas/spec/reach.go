package spec

import (
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A late value that cannot be derived is computed in a world of its own. If that world worked out all that the
// expression names, n rules that each take one of n machines' addresses would cost n².
// So it works out only the part that the expression takes.

// reach is how much of a node an expression takes.
type reach struct {
	whole bool     // every entry; otherwise those of keys, and what an entry expression asks for
	keys  []string // written out
	deep  bool     // an attribute that may be computed from other late values
}

// entryKey names what a world keeps of one entry of a node.
type entryKey struct {
	node *node
	key  string
	deep bool
}

// mention is a place where an expression names a node.
type mention struct {
	node *node
	rest hcl.Traversal
}

// narrow notes an expression's reaches, and puts an entry expression wherever it takes one entry of a node. The
// mentions are by their first byte.
func (e *expression) narrow(mentions map[int]mention) {
	if len(mentions) == 0 {
		return
	}
	e.reaches = map[*node]*reach{}
	count := map[*node]int{}
	for _, m := range mentions {
		e.reaches[m.node] = &reach{}
		count[m.node]++
	}
	for _, use := range e.uses {
		if use.attr != "tag" && use.attr != "name" && !slices.Contains(use.node.schema.late, use.attr) {
			e.reaches[use.node].deep = true
		}
	}
	bare := func(syntax hclsyntax.Expression) *node {
		if named, ok := syntax.(*hclsyntax.ScopeTraversalExpr); ok && len(mentions[named.SrcRange.Start.Byte].rest) == 0 {
			return mentions[named.SrcRange.Start.Byte].node
		}
		return nil
	}
	if n := bare(keyedBy(e.Expression)); count[n] == 1 {
		e.source = n
	}
	var last hcl.Range // of the last key that is evaluated twice, within which none may be, or the cost would double again
	wrap := func(collection, key *hclsyntax.Expression) {
		if n, at := bare(*collection), (*collection).Range(); n != nil && n.late && !last.Overlaps(at) {
			*collection, last = &entry{&hclsyntax.ParenthesesExpr{Expression: *collection, SrcRange: at}, n, key, e.reaches[n].deep}, (*key).Range()
			delete(mentions, at.Start.Byte)
		}
	}
	_ = hclsyntax.VisitAll(e.Expression, func(part hclsyntax.Node) hcl.Diagnostics {
		switch part := part.(type) {
		case *hclsyntax.IndexExpr:
			wrap(&part.Collection, &part.Key)
		case *hclsyntax.FunctionCallExpr:
			if part.Name == "lookup" && len(part.Args) > 1 && !part.ExpandFinal {
				wrap(&part.Args[0], &part.Args[1])
			}
		}
		return nil
	})
	for _, m := range mentions {
		if r := e.reaches[m.node]; len(m.rest) > 0 && stepName(m.rest[0]) != "" {
			r.keys = append(r.keys, stepName(m.rest[0]))
		} else {
			r.whole = true
		}
	}
}

// keyedBy returns the collection of { for k, v in COLLECTION : k => ... }, and any other expression as it is.
func keyedBy(syntax hclsyntax.Expression) hclsyntax.Expression {
	loop, ok := syntax.(*hclsyntax.ForExpr)
	if ok && loop.KeyExpr != nil && loop.KeyVar != "" && loop.KeyVar != loop.ValVar {
		if key, ok := loop.KeyExpr.(*hclsyntax.ScopeTraversalExpr); ok && len(key.Traversal) == 1 && key.Traversal.RootName() == loop.KeyVar {
			return loop.CollExpr
		}
	}
	return syntax
}

// worldVariable, which no spec can name, leads an entry expression to its evaluator.
const worldVariable = " world"

var worldType = cty.Capsule("world", reflect.TypeFor[evaluator]())

// entry stands for a node of which one entry is about to be taken.
type entry struct {
	*hclsyntax.ParenthesesExpr
	node *node
	key  *hclsyntax.Expression // its place, which the meter edits
	deep bool
}

// Opaque implements limits.Opaque: the value comes from the world.
func (*entry) Opaque() {}

func (e *entry) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if ctx == nil { // a caller that looks for a constant
		return e.Expression.Value(ctx)
	}
	root := ctx
	for root.Parent() != nil {
		root = root.Parent()
	}
	w := root.Variables[worldVariable].EncapsulatedValue().(*evaluator)
	key, diags := (*e.key).Value(ctx) // the caller evaluates it again, and reports its errors
	if diags.HasErrors() || !isPlainText(key) {
		return w.valueOf(e.node), nil
	}
	return w.entriesOf(e.node, []string{key.AsString()}, e.deep), nil
}

func isPlainText(v cty.Value) bool {
	return v.Type() == cty.String && !v.IsMarked() && v.IsKnown() && !v.IsNull()
}

// reached returns as much of a node's value as an expression takes.
func (w *evaluator) reached(n *node, r *reach) cty.Value {
	switch {
	case !w.differs(n.traits):
		return n.value
	case w.disguise == "" && !n.keyed && len(n.bodies) == 1:
		value, _ := w.entryOf(entryKey{n, "", r.deep})
		return value
	case r.whole:
		return w.valueOf(n)
	}
	return w.entriesOf(n, r.keys, r.deep)
}

// entriesOf returns a node's value with only these keys, or else all of it.
func (w *evaluator) entriesOf(n *node, keys []string, deep bool) cty.Value {
	first, t := n.value, n.value.Type()
	if w.disguise != "" || first.IsMarked() || !first.IsKnown() || first.IsNull() || !t.IsObjectType() && !t.IsMapType() {
		return w.valueOf(n)
	}
	differs, entries := w.differs(n.traits), make(map[string]cty.Value, len(keys))
	if differs && !n.keyed && n.local == nil {
		return w.valueOf(n)
	}
	for _, key := range keys {
		value, diags := hcl.Index(first, cty.StringVal(key), nil)
		ok := !diags.HasErrors()
		if ok && differs {
			if value, ok = w.entryOf(entryKey{n, key, deep}); !ok {
				return w.valueOf(n)
			}
		}
		if ok {
			entries[key] = value
		}
	}
	switch {
	case differs || t.IsObjectType():
		return cty.ObjectVal(entries)
	case len(entries) == 0:
		return cty.MapValEmpty(t.ElementType())
	}
	return cty.MapVal(entries)
}

// entryOf works out one instance of a block, or one entry of a local.
func (w *evaluator) entryOf(at entryKey) (cty.Value, bool) {
	value, known := w.entries[at]
	switch n := at.node; {
	case known:
		return value, true
	case n.local != nil && n.local.source == nil:
		first, missing := hcl.Index(n.value, cty.StringVal(at.key), nil)
		if n.sensitive || missing.HasErrors() {
			return first, false
		}
		if value, known = w.derivation.Of(first, n.local); !known {
			return value, false
		}
	case n.local != nil:
		collection, failure := w.evaluateAt(n.local, nil, cty.StringVal(at.key))
		entry, missing := hcl.Index(collection, cty.StringVal(at.key), nil)
		if value = entry; failure.HasErrors() || missing.HasErrors() {
			return value, false
		}
	default:
		// A for_each gives its keys in order.
		i, found := slices.BinarySearchFunc(n.bodies, at.key, func(b *body, key string) int { return strings.Compare(b.Key, key) })
		if !found {
			return cty.DynamicVal, false
		}
		value = w.bodyValue(n.bodies[i], at.deep)
	}
	w.entries[at] = value
	return value, true
}
