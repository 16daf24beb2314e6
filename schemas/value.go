package schemas

import (
	"maps"
	"slices"
)

// Value is a JSON tree, in which nil is null. A leaf may also be a Secret, an Unknown in a plan, or an Expr in what
// a spec asks for. Trees are shared, so never change one in place.
type Value interface{ isValue() }

// The values that JSON has.
type (
	// String is text. No string has a special meaning.
	String string
	// Int is a whole number.
	Int int64
	// Float is any other number.
	Float float64
	// Bool is true or false.
	Bool bool
	// List is a JSON array.
	List []Value
	// Map is a JSON object.
	Map map[string]Value
)

// Attrs are the attributes of one resource. An empty attribute is left out.
type Attrs = Map

func (String) isValue()  {}
func (Int) isValue()     {}
func (Float) isValue()   {}
func (Bool) isValue()    {}
func (List) isValue()    {}
func (Map) isValue()     {}
func (Secret) isValue()  {}
func (Unknown) isValue() {}

// Text returns the text of a String, and "" for any other value.
func Text(v Value) string {
	text, _ := v.(String)
	return string(text)
}

// Texts returns the strings in a List, and nil for any other value.
func Texts(v Value) (texts []string) {
	list, _ := v.(List)
	for _, item := range list {
		if text, ok := item.(String); ok {
			texts = append(texts, string(text))
		}
	}
	return texts
}

// Strings returns a list of these texts.
func Strings(texts ...string) List {
	list := make(List, len(texts))
	for i, text := range texts {
		list[i] = String(text)
	}
	return list
}

// At follows a path of keys, and returns nil if it leads nowhere.
func (m Map) At(path ...string) Value {
	var v Value = m
	for _, key := range path {
		m, _ = v.(Map)
		v = m[key]
	}
	return v
}

// Text returns the String at a path, or "".
func (m Map) Text(path ...string) string { return Text(m.At(path...)) }

// Int returns the Int at a path, or 0.
func (m Map) Int(path ...string) int64 {
	n, _ := m.At(path...).(Int)
	return int64(n)
}

// Bool reports whether the value at a path is true.
func (m Map) Bool(path ...string) bool { return m.At(path...) == Bool(true) }

// Map returns the Map at a path, or nil.
func (m Map) Map(path ...string) Map {
	child, _ := m.At(path...).(Map)
	return child
}

// List returns the List at a path, or nil.
func (m Map) List(path ...string) List {
	list, _ := m.At(path...).(List)
	return list
}

// Items returns the maps in the List at a path.
func (m Map) Items(path ...string) (items []Map) {
	for _, item := range m.List(path...) {
		if item, ok := item.(Map); ok {
			items = append(items, item)
		}
	}
	return items
}

// Texts returns the strings in the List at a path.
func (m Map) Texts(path ...string) []string { return Texts(m.At(path...)) }

// Copy sets a key to the value that it has in from, or deletes it if from lacks it.
func (m Map) Copy(key string, from Map) {
	if value, ok := from[key]; ok {
		m[key] = value
	} else {
		delete(m, key)
	}
}

// MapLeaves returns a copy of a tree with each leaf replaced.
func MapLeaves(v Value, replace func(leaf Value) Value) Value {
	switch v := v.(type) {
	case Map:
		out := make(Map, len(v))
		for key, child := range v {
			out[key] = MapLeaves(child, replace)
		}
		return out
	case List:
		out := make(List, len(v))
		for i, child := range v {
			out[i] = MapLeaves(child, replace)
		}
		return out
	}
	return replace(v)
}

// AnyLeaf reports whether some leaf of a tree passes the test.
func AnyLeaf(v Value, test func(leaf Value) bool) bool {
	switch v := v.(type) {
	case Map:
		for _, child := range v {
			if AnyLeaf(child, test) {
				return true
			}
		}
		return false
	case List:
		return slices.ContainsFunc(v, func(child Value) bool { return AnyLeaf(child, test) })
	}
	return test(v)
}

// Is reports whether a value has type T.
func Is[T Value](v Value) bool {
	_, ok := v.(T)
	return ok
}

// Equal compares two trees. An Unknown equals nothing. Secrets compare by the values that they hide. A redacted one
// equals any other Secret, since nothing says that it differs.
func Equal(a, b Value) bool {
	sa, aSecret := a.(Secret)
	sb, bSecret := b.(Secret)
	switch {
	case aSecret && sa.Redacted(), bSecret && sb.Redacted():
		return aSecret && bSecret
	case aSecret || bSecret:
		return Equal(Reveal(a), Reveal(b))
	}
	switch a := a.(type) {
	case Map:
		b, ok := b.(Map)
		return ok && maps.EqualFunc(a, b, Equal)
	case List:
		b, ok := b.(List)
		return ok && slices.EqualFunc(a, b, Equal)
	case Unknown:
		return false
	case Int:
		return b == a || b == Float(a)
	case Float:
		whole, ok := b.(Int)
		return b == a || ok && Float(whole) == a
	}
	return a == b
}
