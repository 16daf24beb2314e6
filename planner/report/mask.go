package report

import (
	"slices"

	"github.com/slipway-dev/slipway/schemas"
)

// changedSecret stands for a secret that the plan changes. It embeds a nil Value only in order to be one.
type changedSecret struct{ schemas.Value }

func (changedSecret) String() string { return "(sensitive value, changed)" }

// mask returns the two sides of a change without the values of their secrets. Where one side has a secret, the other is
// masked too: a value that has only now been marked as sensitive is still in the clear in the live object.
func mask(before, after schemas.Value) (maskedBefore, maskedAfter schemas.Value) {
	if !schemas.HasSecret(before) && !schemas.HasSecret(after) {
		return before, after
	}
	return hide(before, schemas.List{after}, schemas.Secret{}), hide(after, schemas.List{before}, changedSecret{})
}

// maskAttrs is mask for an object's attributes. A nil side, which says that the object does not exist, stays nil.
func maskAttrs(before, after schemas.Attrs) (maskedBefore, maskedAfter schemas.Attrs) {
	b, a := mask(before, after)
	if before != nil {
		maskedBefore = b.(schemas.Map)
	}
	if after != nil {
		maskedAfter = a.(schemas.Map)
	}
	return maskedBefore, maskedAfter
}

// Masked reports whether a value of a Review stands for a secret.
func Masked(v schemas.Value) bool {
	switch v.(type) {
	case schemas.Secret, changedSecret:
		return true
	}
	return false
}

// hide masks v wherever it has a secret, or one of the others has. The others are the values on the other side that may
// correspond to v. A masked part that equals none of them is replaced by changed.
func hide(v schemas.Value, others schemas.List, changed schemas.Value) schemas.Value {
	others = slices.DeleteFunc(slices.Clone(others), func(other schemas.Value) bool { return other == nil })
	if v == nil || !schemas.HasSecret(v) && !schemas.HasSecret(others) {
		return v
	}
	switch v := v.(type) {
	case schemas.Unknown:
		return schemas.Unknown{}
	case schemas.Map:
		if objects, ok := sameShape[schemas.Map](others); ok {
			out := make(schemas.Map, len(v))
			for key, child := range v {
				var counterparts schemas.List
				for _, object := range objects {
					counterparts = append(counterparts, object[key])
				}
				out[key] = hide(child, counterparts, changed)
			}
			return out
		}
	case schemas.List:
		if lists, ok := sameShape[schemas.List](others); ok {
			return hideItems(v, slices.Concat(lists...), changed)
		}
	}
	if len(others) == 0 ||
		slices.ContainsFunc(others, func(other schemas.Value) bool { return schemas.Equal(v, other) }) {
		return schemas.Secret{}
	}
	return changed
}

// sameShape returns the values of type T. It fails if a value of another type has a secret.
func sameShape[T schemas.Map | schemas.List](values schemas.List) (alike []T, ok bool) {
	for _, v := range values {
		if typed, ok := v.(T); ok {
			alike = append(alike, typed)
		} else if schemas.HasSecret(v) {
			return nil, false
		}
	}
	return alike, true
}

// hideItems pairs items by name or by value, not by position, since items shift. An item without a match may correspond
// to any of the others that have none.
func hideItems(items, others schemas.List, changed schemas.Value) schemas.List {
	matched := func(other schemas.Value) bool { return matches(other, items) != nil }
	leftOver := slices.DeleteFunc(slices.Clone(others), matched)
	out := make(schemas.List, len(items))
	for i, item := range items {
		counterparts := matches(item, others)
		if counterparts == nil {
			counterparts = leftOver
		}
		out[i] = hide(item, counterparts, changed)
	}
	return out
}

// matches returns the items that equal the given one, or have its name.
func matches(item schemas.Value, among schemas.List) (found schemas.List) {
	nameOf := func(v schemas.Value) string {
		object, _ := v.(schemas.Map)
		return object.Text("name")
	}
	name := nameOf(item)
	for _, other := range among {
		if name != "" && name == nameOf(other) || schemas.Equal(item, other) {
			found = append(found, other)
		}
	}
	return found
}
