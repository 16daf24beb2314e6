package schemas

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// Encode turns a typed configuration into attributes. Empty text, lists and maps and false are left out, and so
// is 0 in a field tagged omitempty. A field of type Map is kept as it is.
func Encode(config Config) Attrs { return encode(reflect.ValueOf(config)).(Map) }

// Decode is the reverse of Encode. In a string field, what is unknown or secret becomes Gap.
func Decode[T Config](attrs Attrs) (config T, err error) {
	err = decode(reflect.ValueOf(&config).Elem(), attrs)
	return config, err
}

func decode(slot reflect.Value, value Value) error {
	kind := slot.Kind()
	switch {
	case value == nil:
		return nil
	case reflect.TypeOf(value) == slot.Type():
		slot.Set(reflect.ValueOf(value))
		return nil
	case kind == reflect.Pointer:
		slot.Set(reflect.New(slot.Type().Elem()))
		return decode(slot.Elem(), value)
	}
	switch value := value.(type) {
	case Unknown:
		return decode(slot, String(value.Text()))
	case Secret:
		return decode(slot, String(Gap))
	case String, Int, Bool:
		if scalar := reflect.ValueOf(value); scalar.Kind() == kind || scalar.CanInt() && slot.CanInt() {
			slot.Set(scalar.Convert(slot.Type()))
			return nil
		}
	case List:
		if kind == reflect.Slice {
			return decodeList(slot, value)
		}
	case Map:
		switch kind {
		case reflect.Struct:
			return decodeStruct(slot, value)
		case reflect.Map:
			return decodeMap(slot, value)
		}
	}
	return fmt.Errorf("a %T does not fit a %s", value, slot.Type())
}

func decodeList(slot reflect.Value, items List) error {
	slot.Set(reflect.MakeSlice(slot.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decode(slot.Index(i), item); err != nil {
			return err
		}
	}
	return nil
}

func decodeStruct(slot reflect.Value, attrs Map) error {
	for _, field := range fieldsOf(slot.Type()) {
		if err := decode(slot.FieldByIndex(field.index), attrs[field.name]); err != nil {
			return fmt.Errorf("attribute %s: %w", field.name, err)
		}
	}
	return nil
}

func decodeMap(slot reflect.Value, entries Map) error {
	slot.Set(reflect.MakeMapWithSize(slot.Type(), len(entries)))
	for key, entry := range entries {
		element := reflect.New(slot.Type().Elem()).Elem()
		if err := decode(element, entry); err != nil {
			return err
		}
		slot.SetMapIndex(reflect.ValueOf(key), element)
	}
	return nil
}

func encode(v reflect.Value) Value {
	if v.Type() == reflect.TypeFor[Map]() {
		return v.Interface().(Map)
	}
	switch v.Kind() {
	case reflect.Pointer:
		return encode(v.Elem())
	case reflect.Struct:
		out := Map{}
		for _, field := range fieldsOf(v.Type()) {
			if value := v.FieldByIndex(field.index); !empty(value, field.omitZero) {
				out[field.name] = encode(value)
			}
		}
		return out
	case reflect.Map:
		out := make(Map, v.Len())
		for key, value := range v.Seq2() {
			out[key.String()] = encode(value)
		}
		return out
	case reflect.Slice:
		out := make(List, v.Len())
		for i := range out {
			out[i] = encode(v.Index(i))
		}
		return out
	case reflect.String:
		return String(v.String())
	case reflect.Bool:
		return Bool(v.Bool())
	default:
		return Int(v.Int())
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
