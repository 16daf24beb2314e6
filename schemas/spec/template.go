package spec

import (
	"errors"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec/internal/funcs"
	"github.com/slipway-dev/slipway/schemas/spec/internal/objects"
)

// A YAML text is late or sensitive as a whole, though only a few of its leaves are. Those are found by rendering the
// text again with other values in their place, and seeing which leaves change.

// inlineDocuments reads the attribute yaml.
func (l *loader) inlineDocuments(b *body) []document {
	f, at := b.fields["yaml"], b.at("yaml")
	if t := f.value.Type(); t != cty.String && t != cty.DynamicPseudoType {
		l.errorf(at, "yaml is not text").fix("use object for a value that is written in HCL, and files for a list of files")
		return nil
	}
	whole := lateLeaf{f.expr, b.scope, cty.String, nil, f.value}
	world, value := l.evaluator, f.value
	var symbols []string
	if !value.IsKnown() {
		if f.expr.failed {
			return nil
		}
		symbols = l.inputsOf(whole)
		world = l.knowing(standIns(symbols, 0))
		var err error
		if value, err = world.pick(whole); err != nil || !value.IsKnown() || value.IsNull() {
			l.errorf(at, "yaml cannot be worked out before apply tells %s", lateNames(f.value)).fix("use object, where each field may be late")
			return nil
		}
	}
	sensitive := funcs.IsSensitive(value)
	value, _ = value.Unmark()
	docs, ok := l.parse(at, "yaml", value.AsString(), sensitive)
	if !ok {
		return nil
	}
	plain := make(schemas.List, len(docs))
	for i, doc := range docs {
		plain[i] = doc.value
	}
	var disguised schemas.List
	if sensitive {
		// Both are base64, of texts that differ in length.
		for _, disguise := range []string{"c2xpcHdheSE9", "QW5vdGhlciBzdGFuZC1pbiB0ZXh0"} {
			other, err := world.disguised(disguise).render(whole)
			if err != nil || len(other) != len(plain) {
				l.errorf(at, "a sensitive value decides the structure of yaml, so nothing in it could be shown").
					fix("put sensitive values only where YAML has a value, or use object")
				return nil
			}
			disguised = append(disguised, other)
		}
	}
	tree := schemas.Value(plain)
	if len(symbols) > 0 {
		if tree, ok = l.narrowLate(whole, plain, symbols); !ok {
			l.errorf(at, "the structure of yaml depends on %s, which is not known until apply", lateNames(f.value)).
				fix("put late values only where YAML has a value, or use object")
			return nil
		}
	}
	for i := range docs {
		docs[i].value = tree.(schemas.List)[i]
		if sensitive {
			docs[i].value = conceal(docs[i].value, plain[i], children(disguised, i))
		}
	}
	return docs
}

// render returns the documents of a YAML expression in this world.
func (w *evaluator) render(text lateLeaf) (schemas.List, error) {
	value, err := w.pick(text)
	if err != nil {
		return nil, err
	}
	if value, _ = value.Unmark(); !value.IsKnown() || value.IsNull() {
		return nil, errors.New("yaml has no value")
	}
	docs, failures := objects.Parse(value.AsString())
	if len(failures) > 0 {
		return nil, errors.New("yaml is not valid with the values that apply gave; quote them with jsonencode()")
	}
	values := make(schemas.List, len(docs))
	for i, doc := range docs {
		values[i] = doc.Value
	}
	return values, nil
}

// child returns an element of a list, by int, or of a map, by string.
func child(tree schemas.Value, key any) schemas.Value {
	switch key := key.(type) {
	case int:
		if list, _ := tree.(schemas.List); key < len(list) {
			return list[key]
		}
	case string:
		fields, _ := tree.(schemas.Map)
		return fields[key]
	}
	return nil
}

func children(trees schemas.List, key any) schemas.List {
	out := make(schemas.List, len(trees))
	for i, tree := range trees {
		out[i] = child(tree, key)
	}
	return out
}

// alike reports whether a tree is a list or map, and the others have the same length or keys.
func alike(tree schemas.Value, others schemas.List) bool {
	return !slices.ContainsFunc(others, func(other schemas.Value) bool {
		switch tree := tree.(type) {
		case schemas.List:
			list, ok := other.(schemas.List)
			return !ok || len(list) != len(tree)
		case schemas.Map:
			fields, ok := other.(schemas.Map)
			return !ok || !maps.EqualFunc(tree, fields, func(_, _ schemas.Value) bool { return true })
		}
		return true
	})
}

// mapChildren copies a list or map with its elements replaced, in a fixed order. It returns a leaf as it is.
func mapChildren(tree schemas.Value, replace func(key any, element schemas.Value) schemas.Value) schemas.Value {
	switch tree := tree.(type) {
	case schemas.List:
		out := make(schemas.List, len(tree))
		for i, element := range tree {
			out[i] = replace(i, element)
		}
		return out
	case schemas.Map:
		out := make(schemas.Map, len(tree))
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			out[key] = replace(key, tree[key])
		}
		return out
	}
	return tree
}

// conceal makes a Secret of each part of a tree where plain differs from a disguise. Where their shapes differ, the
// whole list or map is one Secret, keys and all.
func conceal(tree, plain schemas.Value, disguised schemas.List) schemas.Value {
	if !slices.ContainsFunc(disguised, func(other schemas.Value) bool { return !schemas.Equal(plain, other) }) {
		return tree
	}
	if !alike(plain, disguised) || !alike(plain, schemas.List{tree}) {
		return schemas.NewSecret(tree)
	}
	return mapChildren(tree, func(key any, element schemas.Value) schemas.Value {
		return conceal(element, child(plain, key), children(disguised, key))
	})
}

// narrowLate puts a placeholder in each part of the documents that changes with a symbol.
func (l *loader) narrowLate(text lateLeaf, plain schemas.List, symbols []string) (schemas.Value, bool) {
	first, base, changed := l.evaluator, standIns(symbols, 0), standIns(symbols, 1)
	render := func(known map[string]string) (schemas.List, error) {
		all := maps.Clone(base)
		maps.Copy(all, known)
		return first.knowing(all).render(text)
	}
	// One variant changes each symbol, and the last changes them all.
	variants := make(schemas.List, len(symbols)+1)
	for i := range variants {
		known := changed
		if i < len(symbols) {
			known = map[string]string{symbols[i]: changed[symbols[i]]}
		}
		variant, err := render(known)
		if variants[i] = variant; err != nil || len(variant) != len(plain) {
			return nil, false
		}
	}
	var narrowed schemas.Value
	var narrow func(tree schemas.Value, variants schemas.List, path []any) schemas.Value
	narrow = func(tree schemas.Value, variants schemas.List, path []any) schemas.Value {
		if alike(tree, variants) {
			return mapChildren(tree, func(key any, element schemas.Value) schemas.Value {
				return narrow(element, children(variants, key), append(slices.Clip(path), key))
			})
		}
		var inputs []string
		for i, symbol := range symbols {
			if !schemas.Equal(tree, variants[i]) {
				inputs = append(inputs, symbol)
			}
		}
		if inputs == nil {
			if inputs = symbols; schemas.Equal(tree, variants[len(symbols)]) {
				return tree
			}
		}
		return schemas.String(l.formula(text.expr.Range(), inputs, func(known map[string]string) (schemas.Value, error) {
			docs, err := render(known)
			if err != nil {
				return nil, err
			}
			value := schemas.Value(docs)
			if !foreseen(narrowed, value) {
				return nil, errors.New("a late value changes a part of yaml that the plan showed as known; use object for it")
			}
			for _, key := range path {
				value = child(value, key)
			}
			return value, nil
		}))
	}
	narrowed = narrow(plain, variants, nil)
	// If no leaf changed, the text tests a late value in a way that the stand-ins did not tell apart. The caller gets
	// a copy, since unpacking a list edits its items.
	return schemas.MapLeaves(narrowed, func(leaf schemas.Value) schemas.Value { return leaf }), !schemas.Equal(narrowed, plain)
}

// foreseen reports whether a tree equals the planned one, outside the placeholders.
func foreseen(planned, actual schemas.Value) bool {
	if text, ok := planned.(schemas.String); ok && schemas.HasPlaceholder(string(text)) {
		return true
	}
	if !alike(planned, schemas.List{actual}) {
		return schemas.Equal(planned, actual)
	}
	same := true
	mapChildren(planned, func(key any, element schemas.Value) schemas.Value {
		same = same && foreseen(element, child(actual, key))
		return nil
	})
	return same
}
