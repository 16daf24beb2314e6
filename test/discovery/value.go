package discovery

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (d *document) resolve(s *schema) *schema {
	if s != nil && s.Ref != "" {
		return d.Schemas[s.Ref]
	}
	return s
}

func (s *schema) field(name string) *schema {
	return cmp.Or(s.Properties[name], s.AdditionalProperties)
}

func (c *checker) value(at string, s *schema, value any) {
	if s = c.api.resolve(s); s.Type == "any" || (value == nil && !c.strict) {
		return
	}
	var fits bool
	switch v := value.(type) {
	case map[string]any:
		if fits = s.Type == "object"; fits {
			c.fields(at, s, v)
		}
	case []any:
		if fits = s.Type == "array"; fits {
			for _, item := range v {
				c.value(at+"[]", s.Items, item)
			}
		}
	case bool:
		fits = s.Type == "boolean"
	case json.Number:
		fits = (s.numeric() || (!c.strict && strings.HasSuffix(s.Format, "int64"))) && s.spells(v.String())
	case string:
		if len(s.Enum) > 0 && !slices.Contains(s.Enum, v) {
			c.fail(at, "is %q, which is none of %s", v, strings.Join(s.Enum, ", "))
		}
		fits = (s.Type == "string" || (!c.strict && s.numeric())) && s.spells(v)
	}
	if !fits {
		text, _ := json.Marshal(value) // it was decoded from JSON
		c.fail(at, "is %.60s, which is no %s", text, strings.TrimSpace(s.Format+" "+s.Type))
	}
}

func (c *checker) fields(at string, s *schema, object map[string]any) {
	for name, value := range object {
		switch field := s.field(name); {
		case field == nil:
			c.fail(at+"."+name, "is unknown")
		case name == "kind" && c.strict && field.Default != "" && value != field.Default:
			c.fail(at+".kind", "is %v, not %s", value, field.Default)
		default:
			c.value(at+"."+name, field, value)
		}
	}
}

func (s *schema) numeric() bool { return s.Type == "integer" || s.Type == "number" }

// spells reports whether the text has the schema's format.
func (s *schema) spells(text string) bool {
	var err error
	switch s.Format {
	case "int32":
		_, err = strconv.ParseInt(text, 10, 32)
	case "uint32":
		_, err = strconv.ParseUint(text, 10, 32)
	case "int64":
		_, err = strconv.ParseInt(text, 10, 64)
	case "uint64":
		_, err = strconv.ParseUint(text, 10, 64)
	case "float", "double":
		_, err = strconv.ParseFloat(text, 64)
	case "byte":
		_, err = base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text))
	case "date-time", "google-datetime":
		_, err = time.Parse(time.RFC3339, text)
	}
	return err == nil
}

// Prune deletes the fields that the documents lack, such as those of a beta API, from a decoded request and reply.
// It fails if they lack the method.
func Prune(httpMethod string, u *url.URL, request, reply any) error {
	m, err := lookUp(httpMethod, u)
	if err == nil {
		m.api.prune(m.Request, request)
		m.api.prune(m.Response, reply)
	}
	return err
}

func (d *document) prune(s *schema, value any) {
	if s = d.resolve(s); s == nil || s.Type == "any" {
		return
	}
	switch v := value.(type) {
	case map[string]any:
		for name, inner := range v {
			if s.field(name) == nil {
				delete(v, name)
			}
			d.prune(s.field(name), inner)
		}
	case []any:
		for _, item := range v {
			d.prune(s.Items, item)
		}
	}
}
