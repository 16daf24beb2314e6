package spec

import (
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec/internal/funcs"
	"github.com/slipway-dev/slipway/schemas/spec/internal/values"
)

// body is a block evaluated for one key.
type body struct {
	Block
	form    *form
	scope   *scope
	fields  map[string]*field
	nested  map[string][]*body
	garbled map[string]bool      // nested blocks that could not be expanded
	derived map[string]cty.Value // what references see in the place of, or beside, the fields
	failed  bool
	value   cty.Value // in the first world
}

// field is an attribute that has a value, written or by default.
type field struct {
	expr  *expression // nil for a default
	value cty.Value
	bad   bool // an error is reported
	// texts are the checked elements, or the one value. A late one is a placeholder.
	texts, keys []string
}

func (l *loader) evaluateBlock(n *node) {
	if n.root != "cluster" && n.root != "output" && n.root != "state" {
		l.need(l.nodes["cluster"], n.header)
	}
	syntax := &hclsyntax.Body{}
	if n.syntax != nil {
		syntax = n.syntax.Body
	}
	if n.root == "state" && !l.checkBackend(n) {
		return
	}
	if n.schema.variant != nil {
		n.schema = n.schema.variant(n.label)
	}
	f := l.compile(n.schema, n.header, syntax, nil)
	n.traits, n.keyed = f.traits, f.over != nil
	n.late = n.late || len(n.schema.late) > 0
	turns := []*scope{nil}
	if n.keyed {
		each := l.expand(syntax.Attributes["for_each"])
		if turns = each.turns; !each.ok {
			n.failed = true
			return
		}
	}
	n.absent = len(turns) == 0
	dependsOn := f.dependsOn.list()
	for _, turn := range turns {
		b := l.decode(f, turn)
		if l.refused() {
			n.fail()
			return
		}
		b.Type, b.Label, b.DependsOn = n.root, n.label, slices.Clone(dependsOn)
		if turn != nil {
			b.Key = turn.key.AsString()
		}
		l.applyStatements(b)
		n.schema.build(l, b)
		b.value = l.bodyValue(b, true)
		n.bodies, n.failed = append(n.bodies, b), n.failed || b.failed
	}
	n.value, n.sensitive = l.blockValue(n), f.sensitive
}

func (l *loader) decode(f *form, in *scope) *body {
	b := &body{
		Block: Block{Range: f.header}, form: f, scope: in, fields: map[string]*field{},
		nested: map[string][]*body{}, garbled: map[string]bool{}, derived: map[string]cty.Value{},
	}
	if f.label != nil {
		label := &field{expr: f.label}
		var ok bool
		if label.value, ok = l.value(f.label, in); ok && l.checkField(b, &attribute{name: "the label", typ: cty.String}, label) {
			b.Label = label.texts[0]
		} else {
			b.failed = true
		}
	}
	for i := range f.schema.attributes {
		a := &f.schema.attributes[i]
		if field := l.decodeField(b, a); field != nil {
			b.fields[a.name], b.failed = field, b.failed || field.bad
		}
	}
	for _, nested := range f.nested {
		name, turns, ok := nested.schema.name, []*scope{in}, true
		if nested.over != nil {
			turns, ok = l.turns(nested.over, nested.iterator, in, false)
		}
		if !l.addNestedBlocks(nested.header, len(turns)) {
			turns, ok = nil, false
		}
		b.garbled[name], b.failed = b.garbled[name] || !ok, b.failed || !ok
		for _, turn := range turns {
			if nested.schema.single && len(b.nested[name]) > 0 {
				l.errorf(nested.header, "%s has more than one %s block", f.schema.name, name).fix("keep one")
				break
			}
			child := l.decode(nested, turn)
			b.nested[name], b.failed = append(b.nested[name], child), b.failed || child.failed
		}
	}
	return b
}

func (l *loader) decodeField(b *body, a *attribute) *field {
	f := &field{expr: b.form.attrs[a.name], value: cty.NullVal(a.typ)}
	ok := f.expr != nil || !b.form.garbled[a.name]
	if f.expr != nil {
		f.value, ok = l.value(f.expr, b.scope)
		b.form.sensitive = b.form.sensitive || f.expr.sensitive
	}
	if ok && f.value.IsNull() && (f.expr == nil || b.form.schema.name != "output" || a.typ != freeTree) {
		if a.required {
			l.errorf(b.Range, "%s needs %s", b.form.schema.name, a.name).fix("set %s: %s", a.name, a.doc)
			ok = false
		} else if f.expr, f.value = nil, a.def; a.def == cty.NilVal {
			return nil
		}
	}
	if !ok || a.typ != freeTree && !l.checkField(b, a, f) {
		return &field{expr: f.expr, value: cty.DynamicVal, bad: true}
	}
	return f
}

const sensitiveFix = "put it in a Secret in a manifest; anywhere else it would be stored in the clear"

// checkField converts a value to its attribute's type, applies the rules and fills in the texts.
func (l *loader) checkField(b *body, a *attribute, f *field) bool {
	at := b.Range
	if f.expr != nil {
		at = f.expr.Range()
	}
	if funcs.IsSensitive(f.value) {
		l.errorf(at, "%s cannot hold a sensitive value", a.name).fix(sensitiveFix)
		return false
	}
	var err error
	if f.value, err = values.Convert(f.value, a.typ); err != nil {
		l.errorf(at, "%s has the wrong type: %s", a.name, mismatch(err)).fix("give it a value of type %s%s", typeexpr.TypeString(a.typ), bracketHint(a.typ))
		return false
	}
	value, marks := f.value.Unmark()
	switch known := value.IsWhollyKnown(); {
	case !known && f.expr.failed:
		return false
	case !known && !a.late:
		l.errorf(at, "%s is not known until apply, but a plan needs it", a.name).fix("use a value that does not depend on %s", lateNames(f.value))
		return false
	case a.typ.IsPrimitiveType():
		text, ok := l.checkLeaf(b, a, f, nil, f.value, at)
		f.texts = []string{text}
		return ok
	case !value.IsKnown():
		l.errorf(at, "the number of elements of %s is not known until apply", a.name).fix("write out its elements; each of them may be a late value")
		return false
	case a.most > 0 && value.LengthInt() > a.most:
		l.errorf(at, "%s has %d elements, and Google allows %d", a.name, value.LengthInt(), a.most).fix("remove some")
		return false
	}
	ok := true
	for key, element := range value.Elements() {
		at := elementRange(f.expr, key, at)
		if a.typ.IsMapType() {
			if element.IsNull() {
				continue
			}
			if _, p := a.keys.check(key.AsString()); p != nil {
				l.errorf(at, "%s: %s", a.name, p.what).fix("%s", p.fix)
				ok = false
			}
			f.keys = append(f.keys, key.AsString())
		}
		text, valid := l.checkLeaf(b, a, f, cty.IndexPath(key), element.WithMarks(marks), at)
		f.texts, ok = append(f.texts, text), ok && valid
	}
	return ok
}

func bracketHint(t cty.Type) string {
	if t.IsListType() {
		return `, as in ["a", "b"]`
	}
	return ""
}

func (l *loader) checkLeaf(b *body, a *attribute, f *field, path cty.Path, leaf cty.Value, at hcl.Range) (string, bool) {
	if !leaf.IsKnown() {
		return l.postpone(lateLeaf{f.expr, b.scope, a.typ, path, leaf}, func(v cty.Value) (schemas.Value, error) {
			text, p := leafText(a, v)
			if p != nil {
				return nil, p
			}
			return schemas.String(text), nil
		}), true
	}
	text, p := leafText(a, leaf)
	if p != nil {
		l.errorf(at, "%s", p.what).fix("%s", p.fix)
	}
	return text, p == nil
}

func leafText(a *attribute, marked cty.Value) (text string, p *problem) {
	switch v, _ := marked.Unmark(); {
	case marked.HasMark(funcs.Sensitive):
		return "", problemf(sensitiveFix, "%s cannot hold a sensitive value", a.name)
	case v.IsNull():
		return "", problemf("leave it out; an instance has an external_ip only with public_ip = true", "%s holds null", a.name)
	case v.Type() == cty.Bool:
		text = strconv.FormatBool(v.True())
	case v.Type() == cty.Number:
		text = v.AsBigFloat().Text('g', 20)
	default:
		text = v.AsString()
	}
	if text, p = a.rule.check(text); p != nil {
		p.what = a.name + ": " + p.what
	}
	return text, p
}

// elementRange narrows a range to one element, if the collection is written out.
func elementRange(e *expression, key cty.Value, whole hcl.Range) hcl.Range {
	if e == nil {
		return whole
	}
	switch syntax := e.Expression.(type) {
	case *hclsyntax.TupleConsExpr:
		i, _ := key.AsBigFloat().Int64()
		return syntax.Exprs[i].Range()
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

// blockValue is what a reference to a block gives.
func (w *evaluator) blockValue(n *node) cty.Value {
	values := make(map[string]cty.Value, len(n.bodies))
	for _, b := range n.bodies {
		values[b.Key] = b.value
		if w.differs(b.form.traits) || slices.ContainsFunc(n.schema.late, func(attr string) bool {
			_, known := w.known[b.Symbol(attr)]
			return known
		}) {
			values[b.Key] = w.bodyValue(b, true)
		}
	}
	if n.keyed {
		return cty.ObjectVal(values)
	}
	return values[""]
}

// bodyValue leaves the written attributes as they are in the first world, unless deep is set.
func (w *evaluator) bodyValue(b *body, deep bool) cty.Value {
	s := b.form.schema
	values := make(map[string]cty.Value, len(s.attributes))
	for _, a := range s.attributes {
		switch f := b.fields[a.name]; {
		case f == nil:
			values[a.name] = cty.NullVal(a.typ)
		case deep && f.expr != nil && w.differs(f.expr.traits):
			values[a.name], _ = w.pick(lateLeaf{f.expr, b.scope, a.typ, nil, cty.NilVal})
		default:
			values[a.name] = f.value
		}
	}
	for _, nested := range s.blocks {
		var children []cty.Value
		for _, child := range b.nested[nested.name] {
			children = append(children, w.bodyValue(child, deep))
		}
		if values[nested.name] = cty.TupleVal(children); nested.single {
			values[nested.name] = append(children, cty.NullVal(cty.DynamicPseudoType))[0]
		}
	}
	for _, attr := range s.late {
		if text, ok := w.known[b.Symbol(attr)]; ok {
			values[attr] = cty.StringVal(text)
		} else {
			values[attr] = w.meter.Late(b.Symbol(attr)).Mark(lateMark(b.Symbol(attr)))
		}
	}
	maps.Copy(values, b.derived)
	return cty.ObjectVal(values)
}

// set reports whether the user wrote a setting, well or badly.
func (b *body) set(name string) bool {
	f := b.fields[name]
	return f != nil && (f.expr != nil || f.bad) || len(b.nested[name]) > 0 || b.garbled[name] || b.form.garbled[name]
}

// bad reports whether one of these attributes has an error already.
func (b *body) bad(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return b.fields[name] != nil && b.fields[name].bad })
}

// at returns where a setting is written, or else the block's header.
func (b *body) at(name string) hcl.Range {
	if f := b.fields[name]; f != nil && f.expr != nil {
		return f.expr.Range()
	}
	if nested := b.nested[name]; len(nested) > 0 {
		return nested[0].Range
	}
	return b.Range
}

func (b *body) list(name string) []string {
	if f := b.fields[name]; f != nil {
		return f.texts
	}
	return nil
}

func (b *body) text(name string) string {
	if texts := b.list(name); len(texts) > 0 {
		return texts[0]
	}
	return ""
}

func (b *body) flag(name string) bool { return b.text(name) == "true" }

func (b *body) number(name string) int64 {
	n, _ := strconv.ParseInt(b.text(name), 10, 64) // its rule has checked it
	return n
}

func (b *body) table(name string) map[string]string {
	texts := b.list(name)
	if len(texts) == 0 {
		return nil
	}
	table := make(map[string]string, len(texts))
	for i, key := range b.fields[name].keys {
		table[key] = texts[i]
	}
	return table
}

// derive shows references a text that was worked out. An empty one follows from an error, and stays unknown.
func (b *body) derive(name, text string) string {
	if b.derived[name] = cty.StringVal(text); text == "" {
		b.derived[name], b.failed = cty.DynamicVal, true
	}
	return text
}

func (b *body) deriveList(name string, texts []string) []string {
	if len(texts) == 0 {
		b.derive(name, "")
		return nil
	}
	values := make([]cty.Value, len(texts))
	for i, text := range texts {
		values[i] = cty.StringVal(text)
	}
	b.derived[name] = cty.ListVal(values)
	return slices.Clone(texts)
}
