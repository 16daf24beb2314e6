package schemas

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// Encode turns a typed configuration into attributes. Empty text, lists and maps and false are left out, and so
// is 0 in a field tagged omitempty. A field of type map[string]Value is a free tree, and is kept as it is.
func Encode(config Config) Attrs {
	return encode(reflect.ValueOf(config)).(map[string]Value)
}

// Decode is the reverse of Encode. In a text field, an Unknown becomes its preview.
func Decode[T Config](attrs Attrs) (T, error) {
	var config T
	target := reflect.ValueOf(&config).Elem()
	for _, field := range fieldsOf(target.Type()) {
		value, ok := attrs[field.name]
		if !ok {
			continue
		}
		slot := target.FieldByIndex(field.index)
		if assign(slot, value) {
			continue
		}
		slot.SetZero()
		data, err := json.Marshal(value)
		if err == nil {
			err = json.Unmarshal(data, slot.Addr().Interface())
		}
		if err != nil {
			return config, fmt.Errorf("attribute %s: %w", field.name, err)
		}
	}
	return config, nil
}

// assign is the short way, for a value that has just its slot's shape.
func assign(slot reflect.Value, value Value) bool {
	if reflect.TypeOf(value) == slot.Type() {
		slot.Set(reflect.ValueOf(value)) // which also keeps the secrets of a free tree
		return true
	}
	switch value := value.(type) {
	case []Value:
		if slot.Kind() != reflect.Slice {
			return false
		}
		slot.Set(reflect.MakeSlice(slot.Type(), len(value), len(value)))
		for i, item := range value {
			if !assign(slot.Index(i), item) {
				return false
			}
		}
		return true
	case map[string]Value:
		if slot.Kind() != reflect.Struct {
			return false
		}
		assigned := 0
		for _, field := range fieldsOf(slot.Type()) {
			if child, ok := value[field.name]; ok && assign(slot.FieldByIndex(field.index), child) {
				assigned++
			}
		}
		return assigned == len(value)
	}
	return false
}

func encode(v reflect.Value) Value {
	if v.Type() == reflect.TypeFor[map[string]Value]() {
		return v.Interface()
	}
	switch v.Kind() {
	case reflect.Pointer:
		return encode(v.Elem())
	case reflect.Struct:
		out := map[string]Value{}
		for _, field := range fieldsOf(v.Type()) {
			if value := v.FieldByIndex(field.index); !empty(value, field.omitZero) {
				out[field.name] = encode(value)
			}
		}
		return out
	case reflect.Map:
		out := make(map[string]Value, v.Len())
		for key, value := range v.Seq2() {
			out[key.String()] = encode(value)
		}
		return out
	case reflect.Slice:
		out := make([]Value, v.Len())
		for i := range out {
			out[i] = encode(v.Index(i))
		}
		return out
	case reflect.String:
		return v.String()
	case reflect.Bool:
		return v.Bool()
	default:
		return v.Int()
	}
}

func empty(v reflect.Value, omitZero bool) bool {
	if v.Kind() == reflect.Map || v.Kind() == reflect.Slice {
		return v.Len() == 0
	}
	return v.IsZero() && (omitZero || !v.CanInt())
}

type field struct {
	name, traits string
	index        []int
	omitZero     bool
}

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields = append(fields, field{name, f.Tag.Get("slipway"), f.Index, options == "omitempty"})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
