package spec

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/hcl/v2"
	hcljson "github.com/hashicorp/hcl/v2/json"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// GivenVariables returns, as JSON, the variables that got a value from outside the spec. The value is nil for one
// that is sensitive, or comes from a file beside the spec, which may hold secrets and is read again anyway.
// Errors are left for Load to report.
func GivenVariables(ctx context.Context, options Options) map[string]json.RawMessage {
	given := map[string]json.RawMessage{}
	l, _ := newLoader(ctx, options)
	for name, in := range l.inputs {
		n := l.nodes["var."+name]
		if n == nil {
			continue
		}
		if l.need(n, hcl.Range{}); n.sensitive || in.beside {
			given[name] = nil
		} else if !n.failed {
			given[name], _ = ctyjson.SimpleJSONValue{Value: n.value}.MarshalJSON() // nil, for infinity, has it asked for again
		}
	}
	return given
}

// readSaved comes before the other inputs, so that one which contradicts the plan shows.
func (l *loader) readSaved() {
	for name, value := range l.options.Saved {
		if expr, diags := hcljson.ParseExpression(value, "the saved plan"); !diags.HasErrors() {
			l.inputs[name] = input{origin: "the saved plan", expr: expr}
		}
	}
}
