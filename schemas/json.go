package schemas

import (
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ParseJSON reads a Value in one pass, with integers exact. A plan of large manifests spends most of its time here.
func ParseJSON(data []byte) (v Value, err error) {
	err = UnmarshalJSON(data, &v)
	return v, err
}

// UnmarshalJSON is json.Unmarshal for a type that holds a Value.
func UnmarshalJSON[T any](data []byte, into *T) error {
	return json.Unmarshal(data, into, valueOptions)
}

var valueOptions = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), // as encoding/json does
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, v *Value) (err error) {
		*v, err = readValue(decoder)
		return err
	})),
)

// UnmarshalJSON implements json.Unmarshaler.
func (m *Map) UnmarshalJSON(data []byte) error { return UnmarshalJSON(data, m) }

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (m *Map) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := readValue(decoder)
	fields, ok := value.(Map)
	if *m = fields; err == nil && !ok && value != nil {
		return errors.New("expected an object")
	}
	return err
}

func readValue(decoder *jsontext.Decoder) (Value, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		fields := Map{}
		for {
			if token, err = decoder.ReadToken(); err != nil || token.Kind() == '}' {
				return fields, err
			}
			name := token.String()
			if fields[name], err = readValue(decoder); err != nil {
				return nil, err
			}
		}
	case '[':
		items := List{}
		for decoder.PeekKind() != ']' {
			item, err := readValue(decoder)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		_, err = decoder.ReadToken()
		return items, err
	case '"':
		return String(token.String()), nil
	case '0':
		if whole, err := strconv.ParseInt(token.String(), 10, 64); err == nil {
			return Int(whole), nil
		}
		number, err := strconv.ParseFloat(token.String(), 64)
		return Float(number), err
	case 'n':
		return nil, nil
	}
	return Bool(token.Bool()), nil
}

// Unstructured returns a copy of a map in the form that Kubernetes' libraries take. Secret and unknown values are null.
func (m Map) Unstructured() map[string]any { return unstructured(m).(map[string]any) }

func unstructured(v Value) any {
	switch v := v.(type) {
	case Map:
		out := make(map[string]any, len(v))
		for key, child := range v {
			out[key] = unstructured(child)
		}
		return out
	case List:
		out := make([]any, len(v))
		for i, child := range v {
			out[i] = unstructured(child)
		}
		return out
	case String:
		return string(v)
	case Int:
		return int64(v)
	case Float:
		return float64(v)
	case Bool:
		return bool(v)
	}
	return nil
}

// FromUnstructured converts what a JSON decoder of Kubernetes or of the standard library has read.
func FromUnstructured(v any) Value {
	switch v := v.(type) {
	case map[string]any:
		out := make(Map, len(v))
		for key, child := range v {
			out[key] = FromUnstructured(child)
		}
		return out
	case []any:
		out := make(List, len(v))
		for i, child := range v {
			out[i] = FromUnstructured(child)
		}
		return out
	case string:
		return String(v)
	case int64:
		return Int(v)
	case float64:
		return Float(v)
	case bool:
		return Bool(v)
	}
	return nil
}
