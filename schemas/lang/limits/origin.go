package limits

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

// Collections and loops hand an unknown on as it is, and only an operation makes another. So an unknown that is taken
// from a large local can be worked out from the few operations that made it, without the rest of that local.

// origin is where an unknown comes from: a symbol, or else an operation.
type origin struct {
	unknown   cty.Value // which keeps its ID
	symbol    string
	operation *operation
	operands  []operand
}

// Late returns the unknown text that stands for a symbol.
func (m *Meter) Late(symbol string) cty.Value {
	unknown := cty.UnknownVal(cty.String).RefineNotNull()
	m.note(origin{unknown: unknown, symbol: symbol})
	return unknown
}

func (m *Meter) note(o origin) {
	if m.retired {
		return
	}
	if m.origins == nil {
		m.origins = map[values.ID]origin{}
	}
	m.origins[values.Identity(o.unknown)] = o
}

// trace gives an operation's unknown result an ID of its own, which one of no known type cannot have.
func (m *Meter) trace(result cty.Value, o *operation, operands []operand) cty.Value {
	unknown, marks := result.Unmark()
	switch t := unknown.Type(); {
	case !m.running, !t.IsPrimitiveType() && !t.IsCollectionType():
		return result
	case unknown.IsKnown() && t.IsSetType():
		return untraced(unknown).WithMarks(marks)
	case unknown.IsKnown():
		return result
	case slices.ContainsFunc(operands, func(o operand) bool { return len(o.diags) > 0 }):
		return untraced(unknown).WithMarks(marks)
	}
	unknown = unknown.Refine().NewValue()
	m.note(origin{unknown: unknown, operation: o, operands: operands})
	return unknown.WithMarks(marks)
}

// untraced hides the origins of a value's unknowns. In a set, their values will decide their order and their number.
func untraced(v cty.Value) cty.Value {
	v, _ = cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) { // it reports nothing
		if !part.IsKnown() && part.Type() != cty.DynamicPseudoType {
			return part.Refine().NewValue(), nil
		}
		return part, nil
	})
	return v
}

// Derivation works unknowns out for one set of symbols' values.
type Derivation struct {
	meter *Meter
	known map[string]string
	ctx   *hcl.EvalContext
	done  map[values.ID]cty.Value
}

// Derivation takes the functions from ctx.
func (m *Meter) Derivation(known map[string]string, ctx *hcl.EvalContext) *Derivation {
	return &Derivation{m, known, ctx, map[values.ID]cty.Value{}}
}

// Of returns, without marks, a value of an expression with its unknowns worked out. It reports false if any is left.
func (d *Derivation) Of(v cty.Value, in hclsyntax.Expression) (cty.Value, bool) {
	if d.meter.running {
		v = d.fill(v)
		return v, v.IsWhollyKnown()
	}
	result, diags := d.meter.Evaluate(&derived{in, d, v}, nil)
	return result, len(diags) == 0 && result.IsWhollyKnown()
}

// derived lets the meter count a derivation.
type derived struct {
	hclsyntax.Expression
	by   *Derivation
	from cty.Value
}

func (d *derived) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return d.by.fill(d.from), nil }

func (d *Derivation) fill(v cty.Value) cty.Value {
	if v, _ = v.UnmarkDeep(); v.IsWhollyKnown() {
		return v
	}
	filled, _ := cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) { // it reports nothing
		if part.IsKnown() {
			return part, nil
		}
		id := values.Identity(part)
		if _, done := d.done[id]; !done && d.meter.origins[id].unknown != cty.NilVal {
			d.done[id] = d.work(d.meter.origins[id])
		}
		if value, done := d.done[id]; done && value.Type().Equals(part.Type()) {
			return value, nil
		}
		return part, nil
	})
	return filled
}

func (d *Derivation) work(o origin) cty.Value {
	if o.operation == nil {
		if text, ok := d.known[o.symbol]; ok {
			return cty.StringVal(text)
		}
		return o.unknown
	}
	operands := make([]operand, len(o.operands))
	for i, was := range o.operands {
		operands[i] = operand{Expression: was.Expression, value: d.fill(was.value)}
	}
	result, diags := o.operation.apply(d.ctx, operands)
	if len(diags) > 0 || result.ContainsMarked() {
		return o.unknown
	}
	d.meter.spend(d.meter.weigh(result).fresh)
	return result
}
