package lang

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/slipway-dev/slipway/schemas/lang/internal/funcs"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// evalContext gives expressions their values. In a module's base context, late attributes are unknown and sensitive
// values are real. Other contexts are made from it, and change nothing that they share with it.
type evalContext struct {
	files     *source.Tree
	meter     *limits.Meter
	functions map[string]function.Function
	secrets   *secrets // of the base context only

	known      map[string]string // the values of late attributes, by symbol
	fakeSecret string            // if set, it replaces every sensitive text
	// withRealSecrets is the same context without fakeSecret.
	withRealSecrets *evalContext
	// values and entries cache what differs from the base context.
	values     map[*Node]cty.Value
	entries    map[entryKey]cty.Value
	derivation *limits.Derivation
}

func newEvalContext(files *source.Tree) *evalContext {
	meter, seen := &limits.Meter{}, &secrets{texts: map[string]bool{}}
	return &evalContext{files: files, meter: meter, functions: funcs.Table(files, meter, seen.note), secrets: seen}
}

// withKnown returns a context in which some late attributes have values.
func (c *evalContext) withKnown(known map[string]string) *evalContext {
	return &evalContext{
		files: c.files, meter: c.meter, functions: c.functions, known: known,
		values: map[*Node]cty.Value{}, entries: map[entryKey]cty.Value{},
		derivation: c.meter.Derivation(known, &hcl.EvalContext{Functions: c.functions}),
	}
}

// withFakeSecrets returns a context in which every sensitive value is replaced by another.
func (c *evalContext) withFakeSecrets(fake string) *evalContext {
	other := c.withKnown(c.known)
	other.fakeSecret, other.withRealSecrets = fake, c
	other.functions = funcs.Table(c.files, c.meter, other.falsify)
	return other
}

// falsify changes every string, number and bool in a value.
func (c *evalContext) falsify(v cty.Value) cty.Value {
	out, _ := cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		leaf, marks := part.Unmark()
		switch {
		case !leaf.IsKnown() || leaf.IsNull():
		case leaf.Type() == cty.String:
			leaf = cty.StringVal(c.fakeSecret)
		case leaf.Type() == cty.Number:
			leaf = leaf.Add(cty.NumberIntVal(int64(len(c.fakeSecret))))
		case leaf.Type() == cty.Bool:
			leaf = leaf.Not()
		}
		return leaf.WithMarks(marks), nil
	})
	return out
}

// differs reports whether a value with these traits may differ from what it is in the base context.
func (c *evalContext) differs(t traits) bool {
	return t.late && len(c.known) > 0 || t.sensitive && c.fakeSecret != ""
}

// evaluate passes HCL only the variables that the expression names, so its cost does not grow with the module.
func (c *evalContext) evaluate(e *expression, in *Iteration) (cty.Value, hcl.Diagnostics) {
	return c.evaluateForKey(e, in, cty.DynamicVal)
}

// evaluateForKey is evaluate for a caller that needs one entry of the result. If the key is known, the result may
// lack the other entries.
func (c *evalContext) evaluateForKey(e *expression, in *Iteration, key cty.Value) (cty.Value, hcl.Diagnostics) {
	if e.broken {
		return cty.DynamicVal, nil
	}
	if len(e.parts)+len(e.iterators) == 0 {
		return c.meter.Evaluate(e.Expression, &hcl.EvalContext{Variables: e.scope.paths, Functions: c.functions})
	}
	variables := map[string]cty.Value{"path": e.scope.paths["path"], contextVariable: cty.CapsuleVal(contextType, c)}
	byType := map[string]map[string]cty.Value{}
	for n, part := range e.parts {
		var value cty.Value
		if n == e.keyedBy && isPlainText(key) {
			value = c.entriesOf(n, []string{key.AsString()}, part.deep)
		} else {
			value = c.partOf(n, part)
		}
		switch {
		case n.Path == n.Type:
			variables[n.Type] = value
		case byType[n.Type] == nil:
			byType[n.Type] = map[string]cty.Value{n.Label: value}
		default:
			byType[n.Type][n.Label] = value
		}
	}
	for root, byLabel := range byType {
		variables[root] = cty.ObjectVal(byLabel)
	}
	for _, forEach := range e.iterators {
		it := in
		for it.forEach != forEach {
			it = it.outer
		}
		variables[it.name] = cty.ObjectVal(map[string]cty.Value{"key": it.key, "value": c.elementOf(it)})
	}
	return c.meter.Evaluate(e.Expression, &hcl.EvalContext{Variables: variables, Functions: c.functions})
}

// elementOf returns an iterator's value in this context.
func (c *evalContext) elementOf(it *Iteration) cty.Value {
	if !c.differs(it.forEach.traits) || it.value.IsWhollyKnown() && !funcs.IsSensitive(it.value) {
		return it.value
	}
	collection, _ := c.evaluateForKey(it.forEach, it.outer, it.key)
	element, _ := hcl.Index(collection, it.key, nil) // unknown on failure, which the caller reports
	return element
}

// valueOf returns a node's whole value in this context.
func (c *evalContext) valueOf(n *Node) cty.Value {
	if !c.differs(n.traits) {
		return n.value
	}
	value, ok := c.values[n]
	switch {
	case ok:
	case n.outputs != nil:
		value = c.callValue(n)
	case n.passing != nil:
		value = c.passedValue(n)
	case n.Type == "var":
		value = c.falsify(n.value)
	case n.local != nil:
		var diags hcl.Diagnostics
		if value, diags = c.evaluate(n.local, nil); diags.HasErrors() {
			value = cty.DynamicVal
		}
	default:
		value = c.blocksValue(n)
	}
	c.values[n] = value
	return value
}

// blocksValue is what a reference to a block gives: its attributes or, with for_each, those of each key.
func (c *evalContext) blocksValue(n *Node) cty.Value {
	byKey := make(map[string]cty.Value, len(n.Blocks))
	for _, b := range n.Blocks {
		byKey[b.Key] = b.value
		isKnown := func(attr string) bool {
			_, known := c.known[b.symbol(attr)]
			return known
		}
		if c.differs(b.compiled.traits) || slices.ContainsFunc(n.Schema.Late, isKnown) {
			byKey[b.Key] = c.blockValue(b, true)
		}
	}
	if n.keyed {
		return cty.ObjectVal(byKey)
	}
	return byKey[""]
}

// blockValue returns a block's attributes. Unless deep is set, the written ones keep their values of the base context.
func (c *evalContext) blockValue(b *Block, deep bool) cty.Value {
	attrs := make(map[string]cty.Value, len(b.Schema.Attributes))
	for _, a := range b.Schema.Attributes {
		switch f := b.fields[a.Name]; {
		case f == nil:
			attrs[a.Name] = cty.NullVal(a.Type)
		case deep && f.expr != nil && c.differs(f.expr.traits):
			attrs[a.Name], _ = c.leafValue(lateLeaf{expr: f.expr, iteration: b.iteration, typ: a.Type})
		default:
			attrs[a.Name] = f.value
		}
	}
	for _, nested := range b.Schema.Blocks {
		var children []cty.Value
		for _, child := range b.nested[nested.Name] {
			children = append(children, c.blockValue(child, deep))
		}
		if attrs[nested.Name] = cty.TupleVal(children); nested.Single {
			attrs[nested.Name] = append(children, cty.NullVal(cty.DynamicPseudoType))[0]
		}
	}
	for _, attr := range b.Schema.Late {
		symbol := b.symbol(attr)
		if text, ok := c.known[symbol]; ok {
			attrs[attr] = cty.StringVal(text)
		} else {
			attrs[attr] = c.meter.Late(symbol).Mark(lateMark(symbol))
		}
	}
	maps.Copy(attrs, b.derived)
	return cty.ObjectVal(attrs)
}

// evaluate evaluates an expression in the base context, and reports its errors.
func evaluate(m *Module, e *expression, in *Iteration) (cty.Value, bool) {
	value, diags := m.base.evaluate(e, in)
	if !diags.HasErrors() {
		e.sensitive = e.sensitive || funcs.IsSensitive(value) // a template file may call sensitive too
		return value, !e.broken
	}
	if m.OverLimit() {
		return cty.DynamicVal, false
	}
	for _, diag := range diags {
		fix := "correct the expression"
		switch {
		case strings.Contains(diag.Detail, source.ErrOutside.Error()):
			fix = "move the file into the repository, or pass its content as a variable"
		case diag.Summary == "Invalid index" || diag.Summary == "Unsupported attribute":
			fix = "name an element that exists, or give a fallback with try()"
		case e.scope.Path != "" && strings.Contains(diag.Detail, "does not exist"):
			fix = `name a module's own file as "${path.module}/NAME"`
		case strings.Contains(diag.Summary, "function"):
			fix = "correct the call's arguments"
		}
		m.adopt(hcl.Diagnostics{diag}, e.sensitive, fix)
	}
	return cty.DynamicVal, false
}
