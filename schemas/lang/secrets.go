package lang

import (
	"maps"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

// secrets collects the strings and numbers that are declared sensitive, before an expression makes them part of others.
type secrets struct {
	mu    sync.Mutex // formulas call sensitive too
	texts map[string]bool
}

// note returns its argument.
func (s *secrets) note(v cty.Value) cty.Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	plain, _ := v.UnmarkDeep()
	for _, part := range cty.DeepValues(plain) {
		if t := part.Type(); values.Present(part) && (t == cty.String || t == cty.Number) {
			text, _ := convert.Convert(part, cty.String) // both types do
			s.texts[text.AsString()] = true
		}
	}
	return v
}

// Sensitive returns a list of the texts in the sensitive variables and outputs, and in the arguments of sensitive.
func (m *Module) Sensitive() schemas.Secret {
	s := m.base.secrets
	s.mu.Lock()
	defer s.mu.Unlock()
	return schemas.NewSecret(schemas.Strings(slices.Collect(maps.Keys(s.texts))...))
}
