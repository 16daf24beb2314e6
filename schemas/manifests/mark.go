package manifests

import (
	"errors"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// renderer is a source of documents whose inputs include late or sensitive values.
type renderer struct {
	// samples are two sets of invented values for the late inputs, by symbol. They differ in every part that could.
	samples [2]map[string]string
	// sensitive says that some input is.
	sensitive bool
	// render must be pure. If fakeSecret is set, it renders with that instead of each sensitive input.
	render func(known map[string]string, fakeSecret string) (schemas.List, error)
	// postpone returns the placeholder of a value that waits for these symbols.
	postpone func(symbols []string, compute lang.Compute) string
	// otherwise is the advice for a late value that does more than the samples did.
	otherwise string
	// mayIgnoreLate allows late inputs that change nothing, as those of a part that is turned off.
	mayIgnoreLate bool
}

var (
	errSensitiveStructure = errors.New("a sensitive value decides which documents there are")
	errLateStructure      = errors.New("a late value decides which documents there are")
)

// fakeSecrets are valid base64, and stand for texts of different lengths.
var fakeSecrets = []string{"c2xpcHdheSE9", "QW5vdGhlciBzdGFuZC1pbiB0ZXh0"}

// markFields finds the fields of some documents that depend on a late or a sensitive input. It renders them again with
// invented values, and sees which fields change. It returns a copy in which those are placeholders and Secrets.
//
// The documents are what r renders from its first samples and the real secrets. Where a change alters the keys of a
// map or the length of a list, that whole map or list is marked.
func markFields(docs schemas.List, r renderer) (schemas.List, error) {
	var withFakeSecrets schemas.List
	if r.sensitive {
		for _, fake := range fakeSecrets {
			other, err := r.render(r.samples[0], fake)
			if err != nil || len(other) != len(docs) {
				return nil, errSensitiveStructure
			}
			withFakeSecrets = append(withFakeSecrets, other)
		}
	}
	marked := schemas.Value(docs)
	if len(r.samples[0]) > 0 {
		var ok bool
		if marked, ok = markLate(docs, r); !ok {
			return nil, errLateStructure
		}
	}
	return markSensitive(marked, docs, withFakeSecrets).(schemas.List), nil
}

// markSensitive makes a Secret of each part of a tree where the real rendering differs from a fake one.
func markSensitive(tree, actual schemas.Value, fakes schemas.List) schemas.Value {
	if !slices.ContainsFunc(fakes, func(fake schemas.Value) bool { return !schemas.Equal(actual, fake) }) {
		return tree
	}
	if !sameShape(actual, fakes...) || !sameShape(actual, tree) {
		return schemas.NewSecret(tree)
	}
	return mapChildren(tree, func(at step, child schemas.Value) schemas.Value {
		return markSensitive(child, at.of(actual), at.ofEach(fakes))
	})
}

// markLate puts a placeholder in each part of the documents that changes with a symbol.
func markLate(docs schemas.List, r renderer) (schemas.Value, bool) {
	symbols := slices.Sorted(maps.Keys(r.samples[0]))
	// A field gets the real values of only its own symbols, so that it does not wait for the others.
	render := func(known map[string]string) (schemas.List, error) {
		all := maps.Clone(r.samples[0])
		maps.Copy(all, known)
		return r.render(all, "")
	}
	// One variant changes each symbol, and the last changes them all.
	variants := make(schemas.List, len(symbols)+1)
	for i := range variants {
		changed := r.samples[1]
		if i < len(symbols) {
			changed = map[string]string{symbols[i]: changed[symbols[i]]}
		}
		variant, err := render(changed)
		if variants[i] = variant; err != nil || len(variant) != len(docs) {
			return nil, false
		}
	}
	var planned schemas.Value
	fieldAt := func(path []step) lang.Compute {
		return func(known map[string]string) (schemas.Value, error) {
			rendered, err := render(known)
			if err != nil {
				return nil, err
			}
			value := schemas.Value(rendered)
			if !matchesPlan(planned, value) {
				return nil, errors.New(
					"a late value changes a part that the plan showed as known; " + r.otherwise)
			}
			for _, at := range path {
				value = at.of(value)
			}
			return value, nil
		}
	}
	var mark func(tree schemas.Value, variants schemas.List, path []step) schemas.Value
	mark = func(tree schemas.Value, variants schemas.List, path []step) schemas.Value {
		if sameShape(tree, variants...) {
			return mapChildren(tree, func(at step, child schemas.Value) schemas.Value {
				return mark(child, at.ofEach(variants), append(slices.Clip(path), at))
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
		return schemas.String(r.postpone(inputs, fieldAt(path)))
	}
	planned = mark(docs, variants, nil)
	// If no field changed, the text tests a late value in a way that the samples do not tell apart. The caller gets
	// a copy, since unpacking a list edits its items.
	copied := schemas.MapLeaves(planned, func(leaf schemas.Value) schemas.Value { return leaf })
	return copied, r.mayIgnoreLate || !schemas.Equal(planned, docs)
}

// matchesPlan reports whether a tree equals the planned one everywhere but at its placeholders.
func matchesPlan(planned, actual schemas.Value) bool {
	if isPlaceholder(planned) {
		return true
	}
	if !sameShape(planned, actual) {
		return schemas.Equal(planned, actual)
	}
	same := true
	mapChildren(planned, func(at step, child schemas.Value) schemas.Value {
		same = same && matchesPlan(child, at.of(actual))
		return nil
	})
	return same
}

// step leads to one child of a tree: by its index in a list, or by its key in a map.
type step struct {
	index int
	key   string
}

// of returns the child of a tree that has the shape which the step was taken in.
func (s step) of(tree schemas.Value) schemas.Value {
	if list, ok := tree.(schemas.List); ok {
		return list[s.index]
	}
	return tree.(schemas.Map)[s.key]
}

func (s step) ofEach(trees schemas.List) schemas.List {
	children := make(schemas.List, len(trees))
	for i, tree := range trees {
		children[i] = s.of(tree)
	}
	return children
}

// sameShape reports whether a tree is a list or a map, and the others have the same length or keys.
func sameShape(tree schemas.Value, others ...schemas.Value) bool {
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

// mapChildren copies a list or a map with its children replaced, in a fixed order. It returns a leaf as it is.
func mapChildren(tree schemas.Value, replace func(at step, child schemas.Value) schemas.Value) schemas.Value {
	switch tree := tree.(type) {
	case schemas.List:
		out := make(schemas.List, len(tree))
		for i, child := range tree {
			out[i] = replace(step{index: i}, child)
		}
		return out
	case schemas.Map:
		out := make(schemas.Map, len(tree))
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			out[key] = replace(step{key: key}, tree[key])
		}
		return out
	}
	return tree
}
