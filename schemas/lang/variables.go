package lang

import (
	"maps"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/slipway-dev/slipway/schemas/lang/internal/funcs"
	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

func variableSchema() *Schema {
	return &Schema{
		Name: "variable", Labelled: true, Private: true, MayHoldSecret: []string{"default"},
		Doc: "a value that is given when Slipway runs",
		Attributes: []Attribute{
			{Name: "type", Type: Any, Doc: "a type constraint, such as list(string)"},
			{Name: "default", Type: Any, Doc: "the value when none is given"},
			{Name: "description", Type: cty.String, Doc: "what it is for"},
			{Name: "sensitive", Type: cty.Bool, Default: cty.False, Doc: "never show or store the value"},
			{Name: "nullable", Type: cty.Bool, Default: cty.True, Doc: "if false, null means the default"},
		},
		Blocks: []*Schema{{Name: "validation", Doc: "a condition on the value", Attributes: []Attribute{
			{Name: "condition", Type: Any, Required: true, Doc: "true for a good value"},
			{Name: "error_message", Type: Any, Required: true, Doc: "what to say otherwise"},
		}}},
	}
}

func evaluateVariable(m *Module, n *Node) {
	// The type and the default are not ordinary expressions, and validations wait until the variable has its value.
	attrs := n.Syntax.Body.Attributes
	plain := &hclsyntax.Body{Attributes: maps.Clone(attrs)}
	delete(plain.Attributes, "type")
	delete(plain.Attributes, "default")
	b := decode(m, compile(m, n.Schema, n.Header, plain, nil), nil)
	n.sensitive, n.failed = b.Bool("sensitive") || b.Invalid("sensitive"), true

	typ, defaults := cty.DynamicPseudoType, (*typeexpr.Defaults)(nil)
	if attr := attrs["type"]; attr != nil {
		var diags hcl.Diagnostics
		if typ, defaults, diags = typeexpr.TypeConstraintWithDefaults(attr.Expr); diags.HasErrors() {
			m.adopt(diags, false, "write a type without quotes, such as string, number, bool or list(string)")
			return
		}
	}
	value, ok := cty.NilVal, !b.Failed
	if attr := attrs["default"]; attr != nil && ok {
		value, ok = inputValue(m, n, input{origin: "the default", expr: attr.Expr}, typ, defaults)
	}
	caller := n.Scope.call
	if caller != nil && ok && m.Evaluate(caller, n.Header) {
		defer validateAtOnce(m, n)
		if passArgument(m, n, passing{typ: typ, defaults: defaults, sensitive: n.sensitive}, b.Bool("nullable")) {
			return
		}
	}
	if in, given := m.Inputs.values[n.Label]; given && ok && caller == nil {
		var chosen cty.Value
		chosen, ok = inputValue(m, n, in, typ, defaults)
		if !chosen.IsNull() || b.Bool("nullable") || value == cty.NilVal {
			value = chosen
		}
	}
	switch {
	case !ok || value == cty.NilVal && m.Inputs.unreadFile:
	case value == cty.NilVal && caller != nil:
		m.Errorf(caller.Header, "%s needs %s", caller.Path, n.Label).
			Fix("set %s here, or give that variable a default at %s", n.Label, Place(n.Header))
	case value == cty.NilVal:
		m.Errorf(n.Header, "the variable %q has no value", n.Label).
			Fix("pass --var %s=VALUE, set %s%[1]s, or give it a default", n.Label, environPrefix)
	case value.IsNull() && !b.Bool("nullable"):
		m.Errorf(n.Header, "the variable %q is null, but is not nullable", n.Label).Fix("give it a value")
	case n.sensitive:
		n.value, n.failed = m.base.secrets.note(value).Mark(funcs.Sensitive), false
	default:
		n.value, n.failed = value, false
	}
}

// inputValue converts an input to its variable's type. A text is parsed as HCL, unless that type is a primitive or is
// left out.
func inputValue(m *Module, n *Node, in input, typ cty.Type, defaults *typeexpr.Defaults) (cty.Value, bool) {
	value, at := cty.StringVal(in.text), n.Header
	var diags hcl.Diagnostics
	if in.expr != nil {
		at = in.expr.Range()
	} else if !typ.IsPrimitiveType() && n.Syntax.Body.Attributes["type"] != nil {
		if err := m.used.syntax.Config(in.text); err != nil {
			m.Errorf(at, "the value of %q from %s cannot be read: %v", n.Label, in.origin, err).Fix("%s", err.Fix)
			return cty.DynamicVal, false
		}
		text := strings.ReplaceAll(in.text, "\r\n", "\n")
		in.expr, diags = hclsyntax.ParseExpression([]byte(text), in.origin, hcl.InitialPos)
	}
	if in.expr != nil && !diags.HasErrors() {
		if native, ok := in.expr.(hclsyntax.Expression); ok { // JSON has no loops or calls to count
			in.expr = m.base.meter.Watch(native)
		}
		value, diags = m.base.meter.Evaluate(in.expr, nil)
	}
	if diags.HasErrors() {
		cause, _ := explain(diags[0], n.sensitive)
		m.Errorf(at, "the value of %q from %s cannot be read: %s", n.Label, in.origin, cause).
			Fix("write a constant of type %s, with text in double quotes", typeexpr.TypeString(typ))
		return cty.DynamicVal, false
	}
	if defaults != nil && !value.IsNull() {
		value = defaults.Apply(value)
	}
	value, err := values.Convert(value, typ)
	if err != nil {
		cause := ": " + describeMismatch(err)
		if n.sensitive {
			cause = ""
		}
		m.Errorf(at, "the value of %q from %s has the wrong type%s", n.Label, in.origin, cause).
			Fix("give it a value of type %s", typeexpr.TypeString(typ))
		return cty.DynamicVal, false
	}
	return value, true
}

// ValidateVariables runs the validation blocks of the root folder. Call it first, so that no block sees a value that
// fails them.
func (m *Module) ValidateVariables() {
	var refused []*Node
	for _, label := range m.Root.labels("var") {
		n := m.Root.nodes["var."+label]
		if n.failed && n.Syntax.Type != "variable" { // the block's type may be misspelt
			continue
		}
		if m.Evaluate(n, n.Header); !passesValidations(m, n) {
			refused = append(refused, n)
		}
	}
	for _, n := range refused {
		n.Fail()
	}
}

// validateAtOnce is for a variable of a module, whose value may come from any block.
func validateAtOnce(m *Module, n *Node) {
	if n.state = visited; !passesValidations(m, n) {
		n.Fail()
	}
}

func passesValidations(m *Module, n *Node) bool {
	ok := true
	b := decode(m, compile(m, n.Schema, n.Header, &hclsyntax.Body{Blocks: n.Syntax.Body.Blocks}, nil), nil)
	for _, validation := range b.nested["validation"] {
		if !validation.Failed && !validation.compiled.failed && !validate(n, validation) {
			ok = false
		}
	}
	return ok
}

func validate(n *Node, b *Block) bool {
	condition, _ := b.fields["condition"].value.UnmarkDeep()
	condition, err := convert.Convert(condition, cty.Bool)
	if err != nil || !condition.IsKnown() {
		b.Errorf(b.At("condition"), "the condition is not a known true or false").
			Fix("compare values that a plan knows; a variable with a validation cannot take a late one")
		return false
	}
	if condition.True() {
		return true
	}
	fix := "give it a value that meets the condition"
	message, err := convert.Convert(b.fields["error_message"].value, cty.String)
	if err == nil && message.IsKnown() && !message.IsMarked() {
		fix = strings.Join(strings.Fields(message.AsString()), " ")
	}
	b.Errorf(b.At("condition"), "the value of the variable %q fails its validation", n.Label).Fix("%s", fix)
	return false
}
