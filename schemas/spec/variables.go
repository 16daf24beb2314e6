package spec

import (
	"maps"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec/internal/funcs"
	"github.com/slipway-dev/slipway/schemas/spec/internal/values"
)

func variableSchema() *schema {
	return &schema{
		name: "variable", labelled: true, doc: "a value that is given when Slipway runs",
		attributes: []attribute{
			{name: "type", typ: freeTree, doc: "a type constraint, such as list(string)"},
			{name: "default", typ: freeTree, doc: "the value when none is given"},
			{name: "description", typ: cty.String, doc: "what it is for"},
			{name: "sensitive", typ: cty.Bool, def: cty.False, doc: "never show or store the value"},
			{name: "nullable", typ: cty.Bool, def: cty.True, doc: "if false, null means the default"},
		},
		blocks: []*schema{{name: "validation", doc: "a condition on the value", attributes: []attribute{
			{name: "condition", typ: freeTree, required: true, doc: "true for a good value"},
			{name: "error_message", typ: freeTree, required: true, doc: "what to say otherwise"},
		}}},
	}
}

// input is a value given for a variable: a text, or an expression of a file.
type input struct {
	origin, text string
	expr         hcl.Expression
	beside       bool // its file is one that is read unasked
}

const varPrefix = "SLIPWAY_VAR_"

func (l *loader) readInputs(folder []os.DirEntry) {
	for _, entry := range l.options.Environ {
		key, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(key, varPrefix); ok {
			l.inputs[name] = input{origin: key, text: text}
		}
	}
	before := len(l.List)
	l.readFilesBeside(folder)
	for _, v := range l.options.Vars {
		name, text, assigned := strings.Cut(v.Assignment, "=")
		switch {
		case v.File != "":
			l.readVarFile(v.File)
		case !assigned:
			l.errorf(hcl.Range{}, "a --var has no equals sign").fix("write --var NAME=VALUE")
		case l.nodes["var."+name] == nil && !l.incomplete:
			l.errorf(hcl.Range{}, "--var sets %q, which the spec does not declare", name).fix("%s", l.suggestNode("var", "var."+name))
		default:
			l.inputs[name] = input{origin: "--var", text: text}
		}
	}
	l.unlocated = l.unlocated || l.List[before:].HasErrors()
}

// hideDefault keeps the default of a variable that may be sensitive out of excerpts, misspelt or not.
func (l *loader) hideDefault(block *hclsyntax.Block) {
	for name := range block.Body.Attributes {
		if nearest(name, []string{"sensitive"}) == "" {
			continue
		}
		for name, attr := range block.Body.Attributes {
			if nearest(name, []string{"default"}) != "" {
				l.hidden = append(l.hidden, attr.SrcRange)
			}
		}
	}
}

func (l *loader) evaluateVariable(n *node) {
	// A type is no expression, a default names nothing, and validations wait until every variable has its value.
	attrs := n.syntax.Body.Attributes
	plain := &hclsyntax.Body{Attributes: maps.Clone(attrs)}
	delete(plain.Attributes, "type")
	delete(plain.Attributes, "default")
	b := l.decode(l.compile(n.schema, n.header, plain, nil), nil)
	n.sensitive, n.failed = b.flag("sensitive") || b.bad("sensitive"), true

	typ, defaults := cty.DynamicPseudoType, (*typeexpr.Defaults)(nil)
	if attr := attrs["type"]; attr != nil {
		var diags hcl.Diagnostics
		if typ, defaults, diags = typeexpr.TypeConstraintWithDefaults(attr.Expr); diags.HasErrors() {
			l.adopt(diags, false, "write a type without quotes, such as string, number, bool or list(string)")
			return
		}
	}
	read := func(in input) (cty.Value, bool) { return l.readInput(n, in, typ, defaults) }
	value, ok := cty.NilVal, !b.failed
	if attr := attrs["default"]; attr != nil && ok {
		value, ok = read(input{origin: "the default", expr: attr.Expr})
	}
	if in, given := l.inputs[n.label]; given && ok {
		var chosen cty.Value
		if chosen, ok = read(in); !chosen.IsNull() || b.flag("nullable") || value == cty.NilVal {
			value = chosen
		}
	}
	switch {
	case !ok || value == cty.NilVal && l.inputsLost:
	case value == cty.NilVal:
		l.errorf(n.header, "the variable %q has no value", n.label).
			fix("pass --var %s=VALUE, set %s%[1]s, or give it a default", n.label, varPrefix)
	case value.IsNull() && !b.flag("nullable"):
		l.errorf(n.header, "the variable %q is null, but is not nullable", n.label).fix("give it a value")
	case n.sensitive:
		n.value, n.failed = value.Mark(funcs.Sensitive), false
	default:
		n.value, n.failed = value, false
	}
}

func (l *loader) readInput(n *node, in input, typ cty.Type, defaults *typeexpr.Defaults) (cty.Value, bool) {
	value, at := cty.StringVal(in.text), n.header
	var diags hcl.Diagnostics
	if in.expr != nil {
		at = in.expr.Range()
	} else if !typ.IsPrimitiveType() && (typ != cty.DynamicPseudoType || n.syntax.Body.Attributes["type"] != nil) {
		if err := l.syntax.Config(in.text); err != nil {
			l.errorf(at, "the value of %q from %s cannot be read: %v", n.label, in.origin, err).fix("%s", err.Fix)
			return cty.DynamicVal, false
		}
		in.expr, diags = hclsyntax.ParseExpression([]byte(strings.ReplaceAll(in.text, "\r\n", "\n")), in.origin, hcl.InitialPos)
	}
	if in.expr != nil && !diags.HasErrors() {
		if native, ok := in.expr.(hclsyntax.Expression); ok { // JSON has nothing to watch
			in.expr = l.meter.Watch(native)
		}
		value, diags = l.meter.Evaluate(in.expr, nil)
	}
	if diags.HasErrors() {
		cause, _ := explain(diags[0], n.sensitive)
		l.errorf(at, "the value of %q from %s cannot be read: %s", n.label, in.origin, cause).
			fix("write a constant of type %s, with text in double quotes", typeexpr.TypeString(typ))
		return cty.DynamicVal, false
	}
	if defaults != nil && !value.IsNull() {
		value = defaults.Apply(value)
	}
	value, err := values.Convert(value, typ)
	if err != nil {
		cause := ": " + mismatch(err)
		if n.sensitive {
			cause = ""
		}
		l.errorf(at, "the value of %q from %s has the wrong type%s", n.label, in.origin, cause).
			fix("give it a value of type %s", typeexpr.TypeString(typ))
		return cty.DynamicVal, false
	}
	return value, true
}

// checkVariables runs the validations before any block sees a value that fails them.
func (l *loader) checkVariables() {
	var refused []*node
	for _, n := range l.order {
		if n.root != "var" || n.failed && n.syntax.Type != "variable" {
			continue
		}
		l.need(n, n.header)
		b := l.decode(l.compile(n.schema, n.header, &hclsyntax.Body{Blocks: n.syntax.Body.Blocks}, nil), nil)
		for _, validation := range b.nested["validation"] {
			if !validation.failed && !validation.form.failed && !l.validate(n, validation) {
				refused = append(refused, n)
			}
		}
	}
	for _, n := range refused {
		n.fail()
	}
}

func (l *loader) validate(n *node, b *body) bool {
	condition, _ := b.fields["condition"].value.UnmarkDeep()
	condition, err := convert.Convert(condition, cty.Bool)
	if err != nil || !condition.IsKnown() {
		l.errorf(b.at("condition"), "the condition is not a known true or false").fix("compare values that a plan knows")
		return false
	}
	if condition.True() {
		return true
	}
	fix := "give it a value that meets the condition"
	if message, err := convert.Convert(b.fields["error_message"].value, cty.String); err == nil && message.IsKnown() && !message.IsMarked() {
		fix = strings.Join(strings.Fields(message.AsString()), " ")
	}
	l.errorf(b.at("condition"), "the value of the variable %q fails its validation", n.label).fix("%s", fix)
	return false
}

func outputSchema() *schema {
	return &schema{
		name: "output", labelled: true, build: (*loader).buildOutput, doc: "a value to show after apply",
		attributes: []attribute{
			{name: "value", typ: freeTree, required: true, doc: "what to show"},
			{name: "description", typ: cty.String, doc: "what it is for"},
			{name: "sensitive", typ: cty.Bool, def: cty.False, doc: "hide the value"},
		},
	}
}

func (l *loader) buildOutput(b *body) {
	value, ok := l.freeTree(b, "value", false)
	if !ok || b.bad("sensitive") {
		return
	}
	if b.flag("sensitive") {
		value = schemas.NewSecret(value)
	} else if schemas.HasSecret(value) {
		l.errorf(b.at("value"), "the output %q holds a sensitive value", b.Label).fix("add sensitive = true")
	}
	l.spec.Outputs = append(l.spec.Outputs, schemas.Output{Name: b.Label, Value: value, Sensitive: b.flag("sensitive")})
}
