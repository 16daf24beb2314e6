package lang

import (
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/internal/funcs"
	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

// evaluateBlock decodes and builds a top-level block, once for each of its keys.
func evaluateBlock(m *Module, n *Node, build func(*Block)) {
	syntax := &hclsyntax.Body{}
	if n.Syntax != nil {
		syntax = n.Syntax.Body
	}
	c := compile(m, n.Schema, n.Header, syntax, nil)
	n.traits, n.keyed = c.traits, c.forEach != nil
	n.late = n.late || len(n.Schema.Late) > 0
	iterations := []*Iteration{nil}
	if n.keyed {
		each := expand(m, syntax.Attributes["for_each"])
		if iterations = each.iterations; !each.ok {
			n.failed = true
			return
		}
	}
	n.NothingToApply = len(iterations) == 0
	if caller := n.Scope.call; caller != nil {
		c.dependsOn = union(c.dependsOn, caller.call.dependsOn)
	}
	dependsOn := c.dependsOn.list()
	for _, iteration := range iterations {
		b := decode(m, c, iteration)
		if m.OverLimit() {
			n.Fail()
			return
		}
		b.Node, b.Label, b.DependsOn = n, n.Label, slices.Clone(dependsOn)
		if iteration != nil {
			b.Key = iteration.key.AsString()
		}
		build(b)
		b.value = m.base.blockValue(b, true)
		n.Blocks, n.failed = append(n.Blocks, b), n.failed || b.Failed
	}
	n.value, n.sensitive = m.base.blocksValue(n), c.sensitive
}

// decode evaluates a block's attributes and nested blocks for one iteration.
func decode(m *Module, c *compiledBlock, in *Iteration) *Block {
	b := &Block{
		Module: m, Schema: c.schema, Range: c.header, compiled: c, iteration: in, fields: map[string]*field{},
		nested: map[string][]*Block{}, unexpanded: map[string]bool{}, derived: map[string]cty.Value{},
	}
	if c.label != nil {
		label := &field{expr: c.label}
		var ok bool
		label.value, ok = evaluate(m, c.label, in)
		if ok && checkField(b, &Attribute{Name: "the label", Type: cty.String}, label) {
			b.Label = label.texts[0]
		} else {
			b.Failed = true
		}
	}
	for i := range c.schema.Attributes {
		a := &c.schema.Attributes[i]
		if f := decodeField(b, a); f != nil {
			b.fields[a.Name], b.Failed = f, b.Failed || f.invalid
		}
	}
	for _, nested := range c.nested {
		name, iterations, ok := nested.schema.Name, []*Iteration{in}, true
		if nested.forEach != nil {
			iterations, ok = iterate(m, nested.forEach, nested.iterator, in, false)
		}
		if !m.addNestedBlocks(nested.header, len(iterations)) {
			iterations, ok = nil, false
		}
		if !ok {
			b.unexpanded[name], b.Failed = true, true
		}
		for _, iteration := range iterations {
			if nested.schema.Single && len(b.nested[name]) > 0 {
				m.Errorf(nested.header, "%s has more than one %s block", c.schema.Name, name).Fix("keep one")
				break
			}
			child := decode(m, nested, iteration)
			b.nested[name], b.Failed = append(b.nested[name], child), b.Failed || child.Failed
		}
	}
	return b
}

// decodeField returns nil for an attribute that has neither a value nor a default.
func decodeField(b *Block, a *Attribute) *field {
	f := &field{expr: b.compiled.attrs[a.Name], value: cty.NullVal(a.Type)}
	ok := f.expr != nil || !b.compiled.malformed[a.Name]
	if f.expr != nil {
		f.value, ok = evaluate(b.Module, f.expr, b.iteration)
		b.compiled.sensitive = b.compiled.sensitive || f.expr.sensitive
	}
	// Null means the default, except as the value of an output.
	if ok && f.value.IsNull() && (f.expr == nil || b.Schema.Name != "output" || a.Type != Any) {
		if a.Required {
			b.Errorf(b.Range, "%s needs %s", b.Schema.Name, a.Name).Fix("set %s: %s", a.Name, a.Doc)
			ok = false
		} else if f.expr, f.value = nil, a.Default; a.Default == cty.NilVal {
			return nil
		}
	}
	if !ok || a.Type != Any && !checkField(b, a, f) {
		return &field{expr: f.expr, value: cty.DynamicVal, invalid: true}
	}
	return f
}

// checkField converts a value to its attribute's type, applies the rules and fills in the texts.
func checkField(b *Block, a *Attribute, f *field) bool {
	at := b.Range
	if f.expr != nil {
		at = f.expr.Range()
	}
	if funcs.IsSensitive(f.value) {
		b.Module.Reject(at, b.Module.language.Fixes.sensitiveProblem(a))
		return false
	}
	var err error
	if f.value, err = values.Convert(f.value, a.Type); err != nil {
		var example string
		if a.Type.IsListType() {
			example = `, as in ["a", "b"]`
		}
		b.Errorf(at, "%s has the wrong type: %s", a.Name, describeMismatch(err)).
			Fix("give it a value of type %s%s", typeexpr.TypeString(a.Type), example)
		return false
	}
	value, marks := f.value.Unmark()
	switch known := value.IsWhollyKnown(); {
	case !known && f.expr.failed:
		return false
	case !known && !a.Late:
		b.Errorf(at, "%s is not known until apply, but a plan needs it", a.Name).
			Fix("use a value that does not depend on %s", lateNames(f.value))
		return false
	case a.Type.IsPrimitiveType():
		text, ok := checkLeaf(b, a, f, nil, f.value, at)
		f.texts = []string{text}
		return ok
	case !value.IsKnown():
		b.Errorf(at, "the number of elements of %s is not known until apply", a.Name).
			Fix("write out its elements; each of them may be a late value")
		return false
	case a.MaxElements > 0 && value.LengthInt() > a.MaxElements:
		b.Errorf(at, "%s has %d elements, and Google allows %d", a.Name, value.LengthInt(), a.MaxElements).
			Fix("remove some")
		return false
	}
	ok := true
	for key, element := range value.Elements() {
		at := elementRange(f.expr, key, at)
		if a.Type.IsMapType() {
			if element.IsNull() {
				continue
			}
			if _, p := a.KeyRule.Check(key.AsString()); p != nil {
				b.Errorf(at, "%s: %s", a.Name, p.What).Fix("%s", p.Fix)
				ok = false
			}
			f.keys = append(f.keys, key.AsString())
		}
		text, valid := checkLeaf(b, a, f, cty.IndexPath(key), element.WithMarks(marks), at)
		f.texts, ok = append(f.texts, text), ok && valid
	}
	return ok
}

// checkLeaf applies the attribute's rule to one value. For a late value it returns a placeholder, and the rule
// applies once the value is known.
func checkLeaf(b *Block, a *Attribute, f *field, path cty.Path, leaf cty.Value, at hcl.Range) (string, bool) {
	fixes := &b.Module.language.Fixes
	if !leaf.IsKnown() {
		check := func(v cty.Value) (schemas.Value, error) {
			text, p := leafText(a, v, fixes)
			if p != nil {
				return nil, p
			}
			return schemas.String(text), nil
		}
		return postpone(b.Module, lateLeaf{f.expr, b.iteration, a.Type, path, leaf}, check), true
	}
	text, p := leafText(a, leaf, fixes)
	return text, !b.Module.Reject(at, p)
}

func leafText(a *Attribute, marked cty.Value, fixes *Fixes) (text string, p *Problem) {
	switch v, _ := marked.Unmark(); {
	case marked.HasMark(funcs.Sensitive):
		return "", fixes.sensitiveProblem(a)
	case v.IsNull():
		return "", Problemf(fixes.Null, "%s holds null", a.Name)
	case v.Type() == cty.Bool:
		text = strconv.FormatBool(v.True())
	case v.Type() == cty.Number:
		text = v.AsBigFloat().Text('g', 20)
	default:
		text = v.AsString()
	}
	if text, p = a.Rule.Check(text); p != nil {
		p.What = a.Name + ": " + p.What
	}
	return text, p
}

func (f *Fixes) sensitiveProblem(a *Attribute) *Problem {
	return Problemf(f.Sensitive, "%s cannot hold a sensitive value", a.Name)
}

// elementRange narrows a range to one element, if the collection is written out.
func elementRange(e *expression, key cty.Value, whole hcl.Range) hcl.Range {
	if e == nil {
		return whole
	}
	switch syntax := e.Expression.(type) {
	case *hclsyntax.TupleConsExpr:
		if key.Type() == cty.Number {
			i, _ := key.AsBigFloat().Int64()
			return syntax.Exprs[i].Range()
		}
	case *hclsyntax.ObjectConsExpr:
		const searched = 100 // beyond this, the search would make a large map quadratic
		for _, item := range syntax.Items[:min(len(syntax.Items), searched)] {
			if name, diags := item.KeyExpr.Value(nil); !diags.HasErrors() && name.RawEquals(key) {
				return hcl.RangeBetween(item.KeyExpr.Range(), item.ValueExpr.Range())
			}
		}
	}
	return whole
}
