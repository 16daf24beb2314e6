package lang

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
)

func outputSchema() *Schema {
	return &Schema{
		Name: "output", Labelled: true, Private: true, Doc: "a value to show after apply",
		Attributes: []Attribute{
			{Name: "value", Type: Any, Required: true, Doc: "what to show"},
			{Name: "description", Type: cty.String, Doc: "what it is for"},
			{Name: "sensitive", Type: cty.Bool, Default: cty.False, Doc: "hide the value"},
		},
	}
}

func buildOutput(b *Block) {
	value, ok := b.Tree("value", KeepNulls)
	if !ok || b.Invalid("sensitive") {
		return
	}
	output := schemas.Output{Name: b.Label, Value: value, Sensitive: b.Bool("sensitive")}
	if output.Sensitive {
		output.Value = schemas.NewSecret(value)
	} else if schemas.HasSecret(value) {
		b.Errorf(b.At("value"), "the output %q holds a sensitive value", b.Label).Fix("add sensitive = true")
	}
	b.Module.Outputs = append(b.Module.Outputs, output)
}
