package schemas

import (
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ParseJSON reads a Value in one pass, with integers exact. Large manifests spend most of a plan here.
func ParseJSON(data []byte) (Value, error) {
	var parsed parsedValue
	err := json.Unmarshal(data, &parsed, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return parsed.Value, err
}

type parsedValue struct{ Value }

func (p *parsedValue) UnmarshalJSONFrom(decoder *jsontext.Decoder) (err error) {
	p.Value, err = readValue(decoder, func(text string) Value { return text })
	return err
}

// UnmarshalJSON implements json.Unmarshaler.
func (a *Attrs) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, a) }

// UnmarshalJSONFrom keeps integers exact, and turns what a Secret wrote into a redacted Secret.
func (a *Attrs) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := readValue(decoder, func(text string) Value {
		if text == SecretText {
			return Secret{}
		}
		return text
	})
	fields, ok := value.(map[string]Value)
	if *a = fields; err == nil && !ok && value != nil {
		return errors.New("attributes must be an object")
	}
	return err
}

func readValue(decoder *jsontext.Decoder, text func(string) Value) (Value, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		fields := map[string]Value{}
		for {
			if token, err = decoder.ReadToken(); err != nil || token.Kind() == '}' {
				return fields, err
			}
			name := token.String()
			if fields[name], err = readValue(decoder, text); err != nil {
				return nil, err
			}
		}
	case '[':
		items := []Value{}
		for decoder.PeekKind() != ']' {
			item, err := readValue(decoder, text)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		_, err = decoder.ReadToken()
		return items, err
	case '"':
		return text(token.String()), nil
	case '0':
		if whole, err := strconv.ParseInt(token.String(), 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(token.String(), 64)
	case 'n':
		return nil, nil
	}
	return token.Bool(), nil
}
