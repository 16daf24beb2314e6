package schemas

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Value is a JSON tree: nil, string, bool, int64, float64, []Value or map[string]Value. A leaf may also be a
// Secret or, in a plan, an Unknown. Trees are shared, so nobody changes one in place.
type Value = any

// Attrs are the attributes of one resource. An empty attribute is left out.
type Attrs map[string]Value

// What stands in the place of a value that cannot be shown.
const (
	SecretText  = "(sensitive value)"
	UnknownText = "(known after apply)"
)

// Secret hides a value from every printer and encoder. The zero Secret is one read back from state, which
// knows only that there was a value.
type Secret struct{ reveal func() Value }

// NewSecret hides a value.
func NewSecret(v Value) Secret {
	v = Reveal(v)
	return Secret{func() Value { return v }}
}

// Redacted reports whether the value is not at hand.
func (s Secret) Redacted() bool { return s.reveal == nil }

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte(SecretText)) }

// MarshalJSON implements json.Marshaler.
func (Secret) MarshalJSON() ([]byte, error) { return json.Marshal(SecretText) }

// Unknown is a value that only apply can tell.
type Unknown struct {
	// Preview is the text as far as it is known, with UnknownText in the gaps. It may be empty.
	Preview string
}

func (u Unknown) String() string {
	if u.Preview == "" {
		return UnknownText
	}
	return u.Preview
}

// MarshalJSON implements json.Marshaler.
func (u Unknown) MarshalJSON() ([]byte, error) { return json.Marshal(u.String()) }

// Text returns an attribute that is a known string, or else "".
func (a Attrs) Text(name string) string {
	text, _ := a[name].(string)
	return text
}

// Copy makes the attribute in a what it is in from, absent included.
func (a Attrs) Copy(name string, from Attrs) {
	if value, ok := from[name]; ok {
		a[name] = value
	} else {
		delete(a, name)
	}
}

// MapLeaves returns a copy of a tree with each leaf replaced.
func MapLeaves(v Value, replace func(leaf Value) Value) Value {
	switch v := v.(type) {
	case Attrs:
		return Attrs(MapLeaves(map[string]Value(v), replace).(map[string]Value))
	case map[string]Value:
		out := make(map[string]Value, len(v))
		for key, child := range v {
			out[key] = MapLeaves(child, replace)
		}
		return out
	case []Value:
		out := make([]Value, len(v))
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
	case Attrs:
		return AnyLeaf(map[string]Value(v), test)
	case map[string]Value:
		for _, child := range v {
			if AnyLeaf(child, test) {
				return true
			}
		}
		return false
	case []Value:
		return slices.ContainsFunc(v, func(child Value) bool { return AnyLeaf(child, test) })
	}
	return test(v)
}

func is[T Secret | Unknown](leaf Value) bool {
	_, ok := leaf.(T)
	return ok
}

// HasUnknown reports whether part of a tree is unknown.
func HasUnknown(v Value) bool { return AnyLeaf(v, is[Unknown]) }

// HasSecret reports whether part of a tree is secret.
func HasSecret(v Value) bool { return AnyLeaf(v, is[Secret]) }

// Reveal returns a copy of a tree with its secrets in the clear. A redacted one stays as it is.
func Reveal(v Value) Value {
	return MapLeaves(v, func(leaf Value) Value {
		if secret, ok := leaf.(Secret); ok && !secret.Redacted() {
			return secret.reveal()
		}
		return leaf
	})
}

// Equal compares two trees. An Unknown equals nothing. Secrets compare by what they hide; a redacted one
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
	case Attrs:
		b, ok := b.(Attrs)
		return ok && maps.EqualFunc(a, b, Equal)
	case map[string]Value:
		b, ok := b.(map[string]Value)
		return ok && maps.EqualFunc(a, b, Equal)
	case []Value:
		b, ok := b.([]Value)
		return ok && slices.EqualFunc(a, b, Equal)
	case Unknown:
		return false
	case int64:
		return b == a || b == float64(a)
	case float64:
		whole, ok := b.(int64)
		return b == a || ok && float64(whole) == a
	}
	return a == b
}
