package limits

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

// A loop, or a block with for_each, evaluates the same operations on every iteration. An operation with a large operand
// would read all of it each time. So its result is cached, or else it gets only the part of the operand that it needs.

// operation wraps a call, an operator, a condition or a template. It evaluates the operands, and HCL does the rest.
type operation struct {
	*hclsyntax.ParenthesesExpr
	meter      *Meter
	outermost  bool // its result counts as the expression's, and takes no steps
	evaluation int  // the number of the last evaluation that it ran in
}

// operand is an expression that has been evaluated.
type operand struct {
	hclsyntax.Expression
	value cty.Value
	diags hcl.Diagnostics
}

func (o *operand) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return o.value, o.diags }

func (o *operation) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	parts := partsOf(o.Expression)
	operands := make([]operand, len(parts))
	for i, part := range parts {
		value, diags := (*part).Value(ctx)
		operands[i] = operand{*part, value, diags}
	}
	if _, isTemplate := o.Expression.(*hclsyntax.TemplateExpr); isTemplate {
		text, diags := o.apply(ctx, operands)
		return o.meter.trace(text, o, operands), diags
	}
	key, cacheable := o.cacheKey(ctx, operands)
	if result, ok := o.meter.cache.get(key); ok && cacheable {
		return result, nil
	}
	offset := o.prepare(ctx, operands)
	costly := o.charge(operands)
	result, diags := o.apply(ctx, operands)
	if len(diags) > 0 {
		return result, diags
	}
	if offset > 0 {
		result = result.Add(cty.NumberIntVal(int64(offset)))
	}
	w := o.meter.weigh(result)
	if _, isCall := o.Expression.(*hclsyntax.FunctionCallExpr); isCall && !o.outermost {
		o.meter.spend(resultSteps * w.fresh)
	}
	if w.hasUnknown {
		result = o.meter.trace(result, o, operands)
	}
	if cacheable && (costly || w.large != nil) {
		o.meter.cache.put(key, result)
	}
	return result, nil
}

// charge counts the reading of the operands, and reports whether one is large.
func (o *operation) charge(operands []operand) (large bool) {
	_, isCondition := o.Expression.(*hclsyntax.ConditionalExpr)
	// The first iteration pays less, since the limits on values already bound it.
	again := o.meter.running && o.evaluation == o.meter.evaluations
	if o.meter.running {
		o.evaluation = o.meter.evaluations
	}
	for _, operand := range operands {
		w := o.meter.weigh(operand.value)
		switch large = large || w.large != nil; {
		case isCondition && operand.value.Type().IsCollectionType(): // it reads only the type
		case again:
			o.meter.spend(w.parts/readsPerStep + w.reading)
		default:
			o.meter.spend(w.parts / readsPerStep)
		}
	}
	return large
}

func (o *operation) cacheKey(ctx *hcl.EvalContext, operands []operand) (key cacheKey, cacheable bool) {
	var inputs []byte
	switch e := o.Expression.(type) {
	case *hclsyntax.FunctionCallExpr:
		if key.operation = functionIn(ctx, e.Name); e.ExpandFinal {
			inputs = append(inputs, "..."...)
		}
	case *hclsyntax.BinaryOpExpr:
		key.operation = e.Op
	case *hclsyntax.UnaryOpExpr:
		return key, false
	}
	for _, operand := range operands {
		if len(operand.diags) > 0 { // a condition drops those of the branch that it does not take
			inputs = append(inputs, '!')
		}
		if inputs, cacheable = o.meter.appendKey(inputs, operand.value); !cacheable {
			return key, false
		}
	}
	key.inputs = string(inputs)
	return key, cacheable
}

func functionIn(ctx *hcl.EvalContext, name string) function.Function {
	for ; ctx != nil; ctx = ctx.Parent() {
		if f, ok := ctx.Functions[name]; ok {
			return f
		}
	}
	return function.Function{}
}

// prepare edits the operands, so that HCL reaches the same result sooner. It returns the offset from Narrow.
func (o *operation) prepare(ctx *hcl.EvalContext, operands []operand) (offset int) {
	switch e := o.Expression.(type) {
	case *hclsyntax.ConditionalExpr:
		yes, no := &operands[1].value, &operands[2].value
		if o.meter.weigh(*yes).large != nil || o.meter.weigh(*no).large != nil {
			yesType, noType := yes.Type(), no.Type()
			*yes = o.meter.collect(*yes, values.Widened(yesType, noType))
			*no = o.meter.collect(*no, values.Widened(noType, yesType))
		}
	case *hclsyntax.FunctionCallExpr:
		f := functionIn(ctx, e.Name)
		if f == (function.Function{}) || e.ExpandFinal {
			return 0
		}
		args, params := make([]cty.Value, len(operands)), f.Params()
		for i := range operands {
			args[i] = operands[i].value
		}
		for i := range args {
			if large := o.meter.weigh(args[i]).large; large != nil {
				offset += large.Narrow(e.Name, args, i)
			}
		}
		for i, arg := range args {
			if i < len(params) {
				arg = o.meter.collect(arg, params[i].Type)
			} else if rest := f.VarParam(); rest != nil {
				arg = o.meter.collect(arg, rest.Type)
			}
			operands[i].value = arg
		}
	}
	return offset
}

// collect is values.Collect, done once for a large value.
func (m *Meter) collect(v cty.Value, want cty.Type) cty.Value {
	if want == cty.DynamicPseudoType || want.IsPrimitiveType() || m.weigh(v).large == nil {
		return v
	}
	inputs, _ := m.appendKey(nil, v)
	key := cacheKey{want.GoString(), string(inputs)}
	result, ok := m.cache.get(key)
	if !ok {
		result = values.Collect(v, want)
		m.cache.put(key, result)
	}
	return result
}

// apply has HCL evaluate a copy of the operation, with these operands.
func (o *operation) apply(ctx *hcl.EvalContext, operands []operand) (cty.Value, hcl.Diagnostics) {
	var again hclsyntax.Expression
	switch e := o.Expression.(type) {
	case *hclsyntax.FunctionCallExpr:
		call := *e
		call.Args, again = slices.Clone(e.Args), &call
	case *hclsyntax.TemplateExpr:
		again = &hclsyntax.TemplateExpr{Parts: slices.Clone(e.Parts), SrcRange: e.SrcRange}
	case *hclsyntax.ConditionalExpr:
		again = new(*e)
	case *hclsyntax.BinaryOpExpr:
		again = new(*e)
	case *hclsyntax.UnaryOpExpr:
		again = new(*e)
	}
	for i, part := range partsOf(again) {
		*part = &operands[i]
	}
	return again.Value(ctx)
}

// loop wraps a for, a splat, or a call of try or can. Its result is cached by the values of the names that it uses.
type loop struct {
	*hclsyntax.ParenthesesExpr
	meter *Meter
	names []hcl.Traversal
}

func (l *loop) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	// The function sensitive differs between tables of functions, so it identifies the table.
	key := cacheKey{operation: [2]any{l, functionIn(ctx, "sensitive")}}
	var inputs []byte
	costly := false
	for _, name := range l.names {
		value, diags := name.TraverseAbs(ctx)
		var cacheable bool
		if inputs, cacheable = l.meter.appendKey(inputs, value); !cacheable || len(diags) > 0 {
			return l.Expression.Value(ctx)
		}
		costly = costly || l.meter.weigh(value).large != nil
	}
	key.inputs = string(inputs)
	if result, ok := l.meter.cache.get(key); ok {
		return result, nil
	}
	result, diags := l.Expression.Value(ctx)
	if len(diags) == 0 && (l.meter.weigh(result).large != nil || costly) {
		l.meter.cache.put(key, result)
	}
	return result, diags
}

// Opaque is an expression whose value depends on more than the names that it uses, and so cannot be cached.
type Opaque interface{ Opaque() }

// intercept wraps an expression in an operation or a loop, if it is one.
func (m *Meter) intercept(e hclsyntax.Expression) hclsyntax.Expression {
	around := func() *hclsyntax.ParenthesesExpr {
		return &hclsyntax.ParenthesesExpr{Expression: e, SrcRange: e.Range()}
	}
	switch e := e.(type) {
	case *hclsyntax.FunctionCallExpr:
		if !isAttempt(e) {
			return &operation{ParenthesesExpr: around(), meter: m}
		}
	case *hclsyntax.TemplateExpr:
		if e.IsStringLiteral() {
			return e
		}
		return &operation{ParenthesesExpr: around(), meter: m}
	case *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr, *hclsyntax.UnaryOpExpr:
		return &operation{ParenthesesExpr: around(), meter: m}
	case *hclsyntax.SplatExpr:
		if holds[*hclsyntax.AnonSymbolExpr](e.Source) { // it may be the element of a splat further out
			return e
		}
	case *hclsyntax.ForExpr:
	default:
		return e
	}
	if holds[Opaque](e) {
		return e
	}
	return &loop{around(), m, e.Variables()}
}

// isAttempt reports whether a function evaluates its own arguments.
func isAttempt(call *hclsyntax.FunctionCallExpr) bool {
	return call.Name == "try" || call.Name == "can"
}

func holds[T any](e hclsyntax.Expression) (found bool) {
	_ = hclsyntax.VisitAll(e, func(node hclsyntax.Node) hcl.Diagnostics { // it reports nothing
		_, is := node.(T)
		found = found || is
		return nil
	})
	return found
}

// partsOf returns pointers to the expressions directly within a node. For an operation, those are its operands.
func partsOf(node hclsyntax.Node) (parts []*hclsyntax.Expression) {
	var list []hclsyntax.Expression
	switch e := node.(type) {
	case *hclsyntax.FunctionCallExpr:
		list = e.Args
	case *hclsyntax.TemplateExpr:
		list = e.Parts
	case *hclsyntax.TupleConsExpr:
		list = e.Exprs
	case *hclsyntax.ConditionalExpr:
		return append(parts, &e.Condition, &e.TrueResult, &e.FalseResult)
	case *hclsyntax.BinaryOpExpr:
		return append(parts, &e.LHS, &e.RHS)
	case *hclsyntax.UnaryOpExpr:
		return append(parts, &e.Val)
	case *hclsyntax.ForExpr:
		return append(parts, &e.CollExpr, &e.KeyExpr, &e.ValExpr, &e.CondExpr)
	case *hclsyntax.IndexExpr:
		return append(parts, &e.Collection, &e.Key)
	case *hclsyntax.RelativeTraversalExpr:
		return append(parts, &e.Source)
	case *hclsyntax.SplatExpr:
		return append(parts, &e.Source)
	case *hclsyntax.ParenthesesExpr:
		return append(parts, &e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return append(parts, &e.Wrapped)
	case *hclsyntax.ObjectConsKeyExpr:
		return append(parts, &e.Wrapped)
	case *hclsyntax.ObjectConsExpr:
		for i := range e.Items {
			parts = append(parts, &e.Items[i].ValueExpr)
		}
	}
	for i := range list {
		parts = append(parts, &list[i])
	}
	return parts
}
