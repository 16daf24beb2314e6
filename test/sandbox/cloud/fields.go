package cloud

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// selection is the parameter fields, which asks for part of an answer. An empty one takes all.
type selection map[string]selection

// read adds a list such as a/b,c(d,e), and returns what follows it.
func (s selection) read(text string) (rest string, ok bool) {
	for {
		at := s
		for more := true; more; text, more = strings.CutPrefix(text, "/") {
			end := strings.IndexAny(text+",", ",/()")
			if end == 0 {
				return "", false
			}
			if at[text[:end]] == nil {
				at[text[:end]] = selection{}
			}
			at, text = at[text[:end]], text[end:]
		}
		if inner, opens := strings.CutPrefix(text, "("); opens {
			inner, ok = at.read(inner)
			var closes bool
			if text, closes = strings.CutPrefix(inner, ")"); !ok || !closes {
				return "", false
			}
		}
		if text, ok = strings.CutPrefix(text, ","); !ok {
			return text, true
		}
	}
}

// partial cuts an answer down to the fields that the call asks for.
func (r *call) partial(answer any) any {
	if !r.query.Has("fields") {
		return answer
	}
	s := selection{}
	rest, ok := s.read(r.query.Get("fields"))
	r.require(ok && rest == "", "Invalid field selection %s", r.query.Get("fields"))
	return (&selector{r, map[reflect.Type]map[string]reflect.StructField{}}).pick(reflect.ValueOf(answer), s)
}

type selector struct {
	*call
	fields map[reflect.Type]map[string]reflect.StructField // by their names in JSON
}

func (p *selector) pick(v reflect.Value, s selection) any {
	if len(s) == 0 {
		return v.Interface()
	}
	out := map[string]any{}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return p.pick(v.Elem(), s)
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = p.pick(v.Index(i), s)
		}
		return items
	case reflect.Map:
		for key, value := range v.Seq2() {
			if inner, ok := s[key.String()]; ok {
				out[key.String()] = p.pick(value, inner)
			} else if inner, ok := s["*"]; ok {
				out[key.String()] = p.pick(value, inner)
			}
		}
	case reflect.Struct:
		for name, inner := range s {
			field, known := p.fieldsOf(v.Type())[name]
			if !known {
				p.require(false, "Invalid field selection %s", name)
				continue
			}
			switch value, options := v.FieldByIndex(field.Index), strings.Split(field.Tag.Get("json"), ","); {
			case value.IsZero() && (slices.Contains(options, "omitempty") || len(inner) > 0):
			case slices.Contains(options[1:], "string"):
				out[name] = fmt.Sprint(value)
			default:
				out[name] = p.pick(value, inner)
			}
		}
	default:
		p.require(false, "Invalid field selection %s", p.query.Get("fields"))
	}
	return out
}

func (p *selector) fieldsOf(t reflect.Type) map[string]reflect.StructField {
	if p.fields[t] == nil {
		p.fields[t] = map[string]reflect.StructField{}
		for _, field := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				p.fields[t][name] = field
			}
		}
	}
	return p.fields[t]
}
