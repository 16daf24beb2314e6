package limits

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

// Collections and loops pass an unknown on unchanged, and only an operation makes a new one. So an unknown that is
// taken from a large local can be computed by repeating the few operations that made it, without the rest of that
// local.

// origin is where an unknown comes from: a symbol, or else an operation.
type origin struct {
	unknown   cty.Value // held so that its ID is not reused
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
	if m.finished {
		return
	}
	if m.origins == nil {
		m.origins = map[values.ID]origin{}
	}
	m.origins[values.Identity(o.unknown)] = o
}

// trace gives an operation's unknown result an ID of its own, and records its origin. An unknown of unknown type cannot
// have an ID.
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

// untraced gives a value's unknowns new IDs with no origin. A set needs that, since the eventual values decide the
// order and the number of its elements.
func untraced(v cty.Value) cty.Value {
	v, _ = cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) { // it reports nothing
		if !part.IsKnown() && part.Type() != cty.DynamicPseudoType {
			return part.Refine().NewValue(), nil
		}
		return part, nil
	})
	return v
}

// Derivation computes unknowns from their origins, for one set of values of the symbols.
type Derivation struct {
	meter *Meter
	known map[string]string
	ctx   *hcl.EvalContext
	done  map[values.ID]cty.Value
}

// Derivation returns a Derivation that calls the functions in ctx.
func (m *Meter) Derivation(known map[string]string, ctx *hcl.EvalContext) *Derivation {
	return &Derivation{m, known, ctx, map[values.ID]cty.Value{}}
}

// Of returns v, which is part of the value of in, with its unknowns computed and its marks removed. It reports false if
// an unknown is left.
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
			d.done[id] = d.compute(d.meter.origins[id])
		}
		if value, done := d.done[id]; done && value.Type().Equals(part.Type()) {
			return value, nil
		}
		return part, nil
	})
	return filled
}

func (d *Derivation) compute(o origin) cty.Value {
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
