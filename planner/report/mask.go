package report

import (
	"slices"

	"github.com/slipway-dev/slipway/schemas"
)

// changedSecret stands for a secret that is not what it was.
type changedSecret struct{}

func (changedSecret) String() string { return "(sensitive value, changed)" }

// mask returns two sides of a change with nothing left of their secrets. Where one side has a secret the other is
// masked too, since a value that has only now been marked as sensitive is still live in the clear.
func mask(before, after schemas.Value) (maskedBefore, maskedAfter schemas.Value) {
	if before, after = tree(before), tree(after); !schemas.HasSecret(before) && !schemas.HasSecret(after) {
		return before, after
	}
	return hide(before, []schemas.Value{after}, schemas.Secret{}), hide(after, []schemas.Value{before}, changedSecret{})
}

func maskAttrs(before, after schemas.Attrs) (maskedBefore, maskedAfter schemas.Attrs) {
	b, a := mask(before, after)
	return b.(map[string]schemas.Value), a.(map[string]schemas.Value)
}

func tree(v schemas.Value) schemas.Value {
	if attrs, ok := v.(schemas.Attrs); ok {
		return map[string]schemas.Value(attrs)
	}
	return v
}

// Masked reports whether a value of a Review stands for a secret.
func Masked(v schemas.Value) bool {
	switch v.(type) {
	case schemas.Secret, changedSecret:
		return true
	}
	return false
}

// hide masks v wherever it or one of the values that it may correspond to has a secret. What differs from them all
// becomes changed.
func hide(v schemas.Value, others []schemas.Value, changed schemas.Value) schemas.Value {
	others = slices.DeleteFunc(slices.Clone(others), func(other schemas.Value) bool { return other == nil })
	if v == nil || !schemas.HasSecret(v) && !schemas.HasSecret(others) {
		return v
	}
	switch v := v.(type) {
	case schemas.Unknown:
		return schemas.Unknown{}
	case map[string]schemas.Value:
		if objects, ok := sameShape[map[string]schemas.Value](others); ok {
			out := make(map[string]schemas.Value, len(v))
			for key, child := range v {
				var counterparts []schemas.Value
				for _, object := range objects {
					counterparts = append(counterparts, object[key])
				}
				out[key] = hide(child, counterparts, changed)
			}
			return out
		}
	case []schemas.Value:
		if lists, ok := sameShape[[]schemas.Value](others); ok {
			return hideItems(v, slices.Concat(lists...), changed)
		}
	}
	if len(others) == 0 || slices.ContainsFunc(others, func(other schemas.Value) bool { return schemas.Equal(v, other) }) {
		return schemas.Secret{}
	}
	return changed
}

// sameShape returns the values of type T. It fails if a value of another type has a secret.
func sameShape[T map[string]schemas.Value | []schemas.Value](values []schemas.Value) (alike []T, ok bool) {
	for _, v := range values {
		if typed, ok := v.(T); ok {
			alike = append(alike, typed)
		} else if schemas.HasSecret(v) {
			return nil, false
		}
	}
	return alike, true
}

// hideItems does not trust positions, since items shift. One that has no match may be any of those left over.
func hideItems(items, others []schemas.Value, changed schemas.Value) []schemas.Value {
	leftOver := slices.DeleteFunc(slices.Clone(others), func(other schemas.Value) bool { return matches(other, items) != nil })
	out := make([]schemas.Value, len(items))
	for i, item := range items {
		counterparts := matches(item, others)
		if counterparts == nil {
			counterparts = leftOver
		}
		out[i] = hide(item, counterparts, changed)
	}
	return out
}

// matches returns the items that equal one, or have its name.
func matches(item schemas.Value, among []schemas.Value) (found []schemas.Value) {
	nameOf := func(v schemas.Value) string {
		object, _ := v.(map[string]schemas.Value)
		return schemas.Attrs(object).Text("name")
	}
	name := nameOf(item)
	for _, other := range among {
		if name != "" && name == nameOf(other) || schemas.Equal(item, other) {
			found = append(found, other)
		}
	}
	return found
}
