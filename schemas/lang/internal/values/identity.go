// Package values has faster versions of some of cty's operations on large values.
package values

import (
	"math/big"
	"reflect"
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

// ID identifies a value, for as long as that value is not garbage collected.
type ID struct {
	at     uintptr
	length int
}

// Identity returns where an unmarked text, collection or unknown is stored, and otherwise the zero ID. Values never
// change, so two with the same ID are equal. The library has no way to ask this, short of reading both.
func Identity(v cty.Value) ID {
	stored := reflect.ValueOf(v).Field(1).Elem()
	if stored.Kind() == reflect.Struct && v.Type().IsSetType() {
		stored = stored.Field(0)
	}
	switch stored.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		if stored.Len() > 0 {
			return ID{stored.Pointer(), stored.Len()}
		}
	case reflect.Pointer:
		return ID{at: stored.Pointer()}
	}
	return ID{}
}

// Fingerprint appends an encoding of a value, which must be wholly known and unmarked. Two values of one type are equal
// if and only if their fingerprints are.
func Fingerprint(to []byte, v cty.Value) []byte {
	switch t := v.Type(); {
	case v.IsNull():
		return append(to, '~')
	case t == cty.String:
		return append(append(strconv.AppendInt(to, int64(len(v.AsString())), 10), '"'), v.AsString()...)
	case t == cty.Bool:
		return strconv.AppendBool(to, v.True())
	case t == cty.Number:
		number := v.AsBigFloat()
		if n, accuracy := number.Int64(); accuracy == big.Exact {
			return append(strconv.AppendInt(to, n, 10), ',')
		}
		if number.IsInt() {
			return append(number.Append(to, 'f', 0), ',')
		}
		return append(number.Append(to, 'f', -1), ',')
	}
	to = append(to, '[')
	for key, element := range v.Elements() {
		if keyed(v.Type()) {
			to = Fingerprint(to, key)
		}
		to = Fingerprint(to, element)
	}
	return append(to, ']')
}

func keyed(t cty.Type) bool { return t.IsMapType() || t.IsObjectType() }

func ordered(t cty.Type) bool { return t.IsListType() || t.IsTupleType() }

// Present reports whether an unmarked value is known and not null.
func Present(v cty.Value) bool { return v.IsKnown() && !v.IsNull() }
