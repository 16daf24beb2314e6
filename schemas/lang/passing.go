package lang

import (
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang/internal/funcs"
	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

// passing says how a value changes as it passes into a module or out of one. Such a variable or output is otherwise a
// local, so a late or a sensitive value stays one.
type passing struct {
	iteration *Iteration
	typ       cty.Type
	defaults  *typeexpr.Defaults
	sensitive bool
}

func (p *passing) convert(value cty.Value) (cty.Value, error) {
	if p.defaults != nil && !value.IsNull() {
		value = p.defaults.Apply(value)
	}
	return values.Convert(value, p.typ)
}

// pass gives a node the value of an expression.
func (n *Node) pass(m *Module, e *expression, value cty.Value, p passing) {
	n.local, n.passing, n.traits, n.value = e, &p, e.traits, value
	n.late, n.mayLoseMarks = !value.IsWhollyKnown(), n.mayLoseMarks || p.typ != Any
	if p.sensitive {
		n.sensitive, n.value = true, m.base.secrets.note(value).Mark(funcs.Sensitive)
	}
}

// passedValue is valueOf for such a node.
func (c *evalContext) passedValue(n *Node) cty.Value {
	from, falsify := c, n.passing.sensitive && c.fakeSecret != ""
	if falsify {
		from = c.withRealSecrets // a bool that is falsified twice would look real
	}
	value, diags := from.evaluate(n.local, n.passing.iteration)
	value, err := n.passing.convert(value)
	switch {
	case diags.HasErrors() || err != nil:
		return cty.DynamicVal
	case falsify:
		return c.falsify(value).Mark(funcs.Sensitive)
	case n.passing.sensitive:
		return value.Mark(funcs.Sensitive)
	}
	return value
}

// passArgument gives a module's variable the value that the call sets. It reports false if the default applies.
func passArgument(m *Module, n *Node, p passing, nullable bool) bool {
	caller := n.Scope.call
	attr := caller.Syntax.Body.Attributes[n.Label]
	if attr == nil {
		return false
	}
	p.iteration = n.Scope.iteration
	e := analyseArgument(m, caller, attr)
	value, ok := evaluate(m, e, p.iteration)
	if ok && value.IsNull() && !nullable {
		return false
	}
	value, err := p.convert(value)
	if err != nil {
		cause := ": " + describeMismatch(err)
		if p.sensitive || e.sensitive {
			cause = ""
		}
		m.Errorf(attr.Expr.Range(), "%s has the wrong type for %s%s", n.Label, n.Scope.Path, cause).
			Fix("give it a value of type %s", typeexpr.TypeString(p.typ))
	}
	if ok && err == nil {
		n.pass(m, e, value, p)
	}
	return true
}

// analyseArgument does so once for all instances of a call.
func analyseArgument(m *Module, caller *Node, attr *hclsyntax.Attribute) *expression {
	c := caller.call
	if c.arguments[attr.Name] == nil {
		defer m.Enter(caller.Scope)()
		var in iterators
		if c.forEach != nil {
			in = in.with("each", c.forEach)
		}
		c.arguments[attr.Name] = analyse(m, attr.Expr, in)
	}
	return c.arguments[attr.Name]
}

// evaluateOutput evaluates an output of a module. Only those of the root folder are shown and stored.
func evaluateOutput(m *Module, n *Node) {
	b := decode(m, compile(m, n.Schema, n.Header, n.Syntax.Body, nil), nil)
	if n.failed = b.Failed; !n.failed {
		value := b.fields["value"]
		n.pass(m, value.expr, value.value, passing{typ: Any, sensitive: b.Bool("sensitive")})
	}
}
