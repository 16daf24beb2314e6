package lang

import (
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A value that is unknown until apply is evaluated again then, in its own context. If that context computed all of
// each node that the expression names, n blocks that each take one of n addresses would cost n². So it computes only
// the part of the node that the expression takes.

// nodePart is the part of a node that an expression takes.
type nodePart struct {
	whole bool     // every entry; otherwise those in keys, and those that an entryExpr asks for
	keys  []string // that are written out
	deep  bool     // it includes an attribute that may be computed from other late values
}

// entryKey names one entry of a node in a context's cache.
type entryKey struct {
	node *Node
	key  string
	deep bool
}

// reference is a place where an expression names a node, with the steps after the name.
type reference struct {
	node *Node
	rest hcl.Traversal
}

// findParts sets e.parts, and puts an entryExpr wherever the expression takes one entry of a node by a computed key.
// The references are by their offset.
func (e *expression) findParts(references map[int]reference) {
	if len(references) == 0 {
		return
	}
	e.parts = map[*Node]*nodePart{}
	count := map[*Node]int{}
	for _, ref := range references {
		e.parts[ref.node] = &nodePart{}
		count[ref.node]++
	}
	for _, use := range e.uses {
		if use.attr == "" || use.node.Schema.mayHoldLate(use.attr) {
			e.parts[use.node].deep = true
		}
	}
	wholeNode := func(syntax hclsyntax.Expression) *Node {
		if named, ok := syntax.(*hclsyntax.ScopeTraversalExpr); ok {
			if ref := references[named.SrcRange.Start.Byte]; len(ref.rest) == 0 {
				return ref.node
			}
		}
		return nil
	}
	if n := wholeNode(keySource(e.Expression)); count[n] == 1 {
		e.keyedBy = n
	}
	// An entryExpr evaluates its key a second time. None goes inside such a key, or the cost would double again.
	var lastKey hcl.Range
	wrap := func(collection, key *hclsyntax.Expression) {
		if n, at := wholeNode(*collection), (*collection).Range(); n != nil && n.late && !lastKey.Overlaps(at) {
			*collection = &entryExpr{
				&hclsyntax.ParenthesesExpr{Expression: *collection, SrcRange: at}, n, key, e.parts[n].deep,
			}
			lastKey = (*key).Range()
			delete(references, at.Start.Byte)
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
	for _, ref := range references {
		if part := e.parts[ref.node]; len(ref.rest) > 0 && stepName(ref.rest[0]) != "" {
			part.keys = append(part.keys, stepName(ref.rest[0]))
		} else {
			part.whole = true
		}
	}
}

// keySource returns the collection of { for k, v in COLLECTION : k => ... }, and any other expression as it is.
func keySource(syntax hclsyntax.Expression) hclsyntax.Expression {
	loop, ok := syntax.(*hclsyntax.ForExpr)
	if ok && loop.KeyExpr != nil && loop.KeyVar != "" && loop.KeyVar != loop.ValVar {
		key, ok := loop.KeyExpr.(*hclsyntax.ScopeTraversalExpr)
		if ok && len(key.Traversal) == 1 && key.Traversal.RootName() == loop.KeyVar {
			return loop.CollExpr
		}
	}
	return syntax
}

// contextVariable passes the evalContext to an entryExpr. No user can name it, since it starts with a space.
const contextVariable = " context"

var contextType = cty.Capsule("context", reflect.TypeFor[evalContext]())

// entryExpr replaces a reference to a node that is about to be indexed. Its value has only the entry that is wanted.
type entryExpr struct {
	*hclsyntax.ParenthesesExpr
	node *Node
	key  *hclsyntax.Expression // a pointer, since the meter replaces the expression
	deep bool
}

// Opaque implements limits.Opaque, since the value comes from the evalContext.
func (*entryExpr) Opaque() {}

func (e *entryExpr) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if ctx == nil { // the caller is looking for a constant
		return e.Expression.Value(ctx)
	}
	root := ctx
	for root.Parent() != nil {
		root = root.Parent()
	}
	c := root.Variables[contextVariable].EncapsulatedValue().(*evalContext)
	key, diags := (*e.key).Value(ctx) // the caller evaluates it again, and reports its errors
	if diags.HasErrors() || !isPlainText(key) {
		return c.valueOf(e.node), nil
	}
	return c.entriesOf(e.node, []string{key.AsString()}, e.deep), nil
}

func isPlainText(v cty.Value) bool {
	return v.Type() == cty.String && !v.IsMarked() && v.IsKnown() && !v.IsNull()
}

// partOf returns at least the given part of a node's value.
func (c *evalContext) partOf(n *Node, part *nodePart) cty.Value {
	switch {
	case !c.differs(n.traits):
		return n.value
	case c.fakeSecret == "" && !n.keyed && len(n.Blocks) == 1:
		value, _ := c.entryOf(entryKey{n, "", part.deep})
		return value
	case part.whole:
		return c.valueOf(n)
	}
	return c.entriesOf(n, part.keys, part.deep)
}

// entriesOf returns a node's value with only these keys or, if it cannot be split, all of it.
func (c *evalContext) entriesOf(n *Node, keys []string, deep bool) cty.Value {
	base, t := n.value, n.value.Type()
	hasEntries := !base.IsMarked() && base.IsKnown() && !base.IsNull() && (t.IsObjectType() || t.IsMapType())
	differs := c.differs(n.traits)
	if c.fakeSecret != "" || !hasEntries || differs && !n.keyed && n.local == nil {
		return c.valueOf(n)
	}
	entries := make(map[string]cty.Value, len(keys))
	for _, key := range keys {
		value, diags := hcl.Index(base, cty.StringVal(key), nil)
		ok := !diags.HasErrors()
		if ok && differs {
			if value, ok = c.entryOf(entryKey{n, key, deep}); !ok {
				return c.valueOf(n)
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

// entryOf computes one key of a block, or one entry of a local. It reports false if that takes the whole node.
func (c *evalContext) entryOf(at entryKey) (cty.Value, bool) {
	value, ok := c.entries[at]
	switch n := at.node; {
	case ok:
		return value, true
	case n.outputs != nil:
		value = c.outputsValue(n.outputs[at.key])
	case n.local != nil && (n.local.keyedBy == nil || n.passing != nil):
		base, missing := hcl.Index(n.value, cty.StringVal(at.key), nil)
		if n.sensitive || missing.HasErrors() {
			return base, false
		}
		if value, ok = c.derivation.Of(base, n.local); !ok {
			return value, false
		}
	case n.local != nil:
		collection, failure := c.evaluateForKey(n.local, nil, cty.StringVal(at.key))
		entry, missing := hcl.Index(collection, cty.StringVal(at.key), nil)
		if value = entry; failure.HasErrors() || missing.HasErrors() {
			return value, false
		}
	default:
		byKey := func(b *Block, key string) int { return strings.Compare(b.Key, key) }
		i, found := slices.BinarySearchFunc(n.Blocks, at.key, byKey)
		if !found {
			return cty.DynamicVal, false
		}
		value = c.blockValue(n.Blocks[i], at.deep)
	}
	c.entries[at] = value
	return value, true
}
