package limits

import (
	"math/big"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

// What the parts of an expression cost, in steps. They follow the time and memory that each takes.
const (
	iterationSteps = 2
	tokenSteps     = 4 // of a template file
	callSteps      = 6
	objectSteps    = 14
	digitSteps     = 64 // for the library to turn a number into text
	resultSteps    = 2  // for each part of what a function gives
	readsPerStep   = 8  // parts of an operand
)

// Meter counts the work that a module's expressions do, and the size of their values. It also caches the results of
// costly operations. After Finish, any goroutine may use it.
type Meter struct {
	steps, total, evaluations int
	running, finished         bool
	// refusal is the first limit that the module exceeded. at is the range of the expression that is running.
	refusal *hcl.Diagnostic
	at      hcl.Range
	cache   cache
	origins map[values.ID]origin
}

// Finish ends the counting, once the module has loaded.
func (m *Meter) Finish() { m.finished = true }

// Refusal returns the first limit that the module exceeded, or nil.
func (m *Meter) Refusal() *hcl.Diagnostic { return m.refusal }

// Refuse records an exceeded limit. Nothing is evaluated after that.
func (m *Meter) Refuse(at hcl.Range, err *Error) {
	if m.refusal == nil {
		m.refusal = &hcl.Diagnostic{Severity: hcl.DiagError, Summary: err.What, Detail: err.Fix, Subject: &at}
	}
}

// Evaluate evaluates an expression that Watch returned.
func (m *Meter) Evaluate(e hcl.Expression, ctx *hcl.EvalContext) (value cty.Value, diags hcl.Diagnostics) {
	if m.finished {
		return e.Value(ctx)
	}
	// HCL has no way to stop a loop, so a panic does. try and can swallow the panic, but the refusal stays recorded.
	defer func() {
		if m.running = false; m.refusal != nil {
			_ = recover()
			value, diags = cty.DynamicVal, hcl.Diagnostics{m.refusal}
		}
	}()
	m.running, m.steps, m.at, m.evaluations = true, 0, e.Range(), m.evaluations+1
	m.spend(0)
	value, diags = e.Value(ctx)
	if m.total += m.weigh(value).parts; m.total > maxTotal {
		m.Stop(Exceeded("the spec's values have more than %s parts", maxTotal,
			"make them smaller; every 16 bytes of text count as a part"))
	}
	return value, diags
}

// Stop ends the running evaluation with an error, and does not return. Outside an evaluation it does nothing.
func (m *Meter) Stop(err *Error) {
	if m.running {
		m.Refuse(m.at, err)
		panic(m.refusal)
	}
}

// Parsed charges the evaluation that is running for a template that it reads.
func (m *Meter) Parsed(s Syntax) { m.spend(tokenSteps * s.tokens) }

func (m *Meter) spend(steps int) {
	switch {
	case !m.running:
	case m.refusal != nil:
		panic(m.refusal)
	default:
		if m.steps += steps; m.steps > maxSteps {
			m.Stop(Exceeded("this expression takes more than %s steps", maxSteps,
				"loop over less, and pass no large collection to a function in a loop"))
		}
	}
}

// watched is a part of an expression that reports to a meter. It embeds parentheses so that HCL's walks still visit it.
type watched struct {
	*hclsyntax.ParenthesesExpr
	meter *Meter
	steps int
	use   use
}

// use says what is done with a part's value, which decides what its size costs.
type use int

const (
	passedOn     use = iota // unread, so its size does not matter yet
	tried                   // by try or can, which reads all of it
	interpolated            // into a text
)

func (w *watched) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	w.meter.spend(w.steps)
	value, diags := w.Expression.Value(ctx)
	if most := 16; len(diags) > most {
		diags = slices.Clone(diags[:most]) // a loop repeats its errors on every iteration
	}
	if !w.meter.running || w.use == passedOn {
		return value, diags
	}
	switch size := w.meter.weigh(value); {
	case w.use == tried:
		w.meter.spend(min(size.reading/2, 4*size.parts))
	case value.Type() == cty.Number:
		if text, ok := digits(value); ok {
			return text, diags
		}
		w.meter.spend(digitSteps)
	default:
		w.meter.spend(size.parts)
	}
	return value, diags
}

// digits formats a small natural number as cty does, in a fraction of the time.
func digits(marked cty.Value) (cty.Value, bool) {
	v, marks := marked.Unmark()
	if !v.IsKnown() || v.IsNull() || v.AsBigFloat().Signbit() {
		return marked, false
	}
	n, accuracy := v.AsBigFloat().Int64()
	return cty.StringVal(strconv.FormatInt(n, 10)).WithMarks(marks), accuracy == big.Exact && n < 1<<53
}

// Watch edits an expression, so that its loops, calls and templates report to the meter, and returns what to evaluate.
func (m *Meter) Watch(e hclsyntax.Expression) hclsyntax.Expression {
	_ = hclsyntax.Walk(e, &watcher{meter: m}) // it reports nothing
	e = m.intercept(e)
	if o, ok := e.(*operation); ok {
		o.outermost = true
	}
	return e
}

// watcher edits each node once its children are done.
type watcher struct {
	meter *Meter
	// steps is the cost of the nodes so far. before holds its value at the start of each node that is being visited.
	steps  int
	before []int
	costs  map[hclsyntax.Expression]int // of the parts of loops
}

func (w *watcher) Enter(hclsyntax.Node) hcl.Diagnostics {
	w.before = append(w.before, w.steps)
	return nil
}

func (w *watcher) Exit(node hclsyntax.Node) hcl.Diagnostics {
	before := w.before[len(w.before)-1]
	w.before, w.steps = w.before[:len(w.before)-1], w.steps+1
	for _, part := range partsOf(node) {
		_, nested := (*part).(*hclsyntax.ForExpr)
		if outer, ok := node.(*hclsyntax.ForExpr); ok && nested && part == &outer.ValExpr {
			continue // all of it ends up in the result, so caching would save nothing
		}
		was := *part
		if *part = w.meter.intercept(was); w.costs[was] > 0 {
			w.costs[*part] = w.costs[was]
		}
	}
	switch node := node.(type) {
	case *hclsyntax.ForExpr:
		w.wrap(&node.CollExpr, passedOn, 0)
		w.wrap(&node.CondExpr, passedOn, iterationSteps+w.costs[node.CondExpr])
		w.wrap(&node.KeyExpr, interpolated, w.costs[node.KeyExpr])
		w.wrap(&node.ValExpr, passedOn, iterationSteps+w.costs[node.ValExpr])
	case hclsyntax.ChildScope:
		// An iteration pays for all that it may evaluate. The loops inside it pay for their own iterations.
		if w.costs == nil {
			w.costs = map[hclsyntax.Expression]int{}
		}
		w.costs[node.Expr], w.steps = w.steps-before, before
	case *hclsyntax.SplatExpr:
		w.wrap(&node.Each, passedOn, w.steps-before)
	case *hclsyntax.FunctionCallExpr:
		w.steps += callSteps
		for i := range node.Args {
			if isAttempt(node) {
				w.wrap(&node.Args[i], tried, 0)
			}
		}
	case *hclsyntax.TemplateExpr:
		if node.IsStringLiteral() {
			w.steps += (node.SrcRange.End.Byte - node.SrcRange.Start.Byte) / bytesPerValue
			break
		}
		for i := range node.Parts {
			w.wrap(&node.Parts[i], interpolated, 0)
		}
	case *hclsyntax.BinaryOpExpr:
		w.steps += callSteps // an operator is a function
	case *hclsyntax.ObjectConsExpr:
		w.steps += objectSteps
	}
	return nil
}

func (w *watcher) wrap(part *hclsyntax.Expression, u use, steps int) {
	if _, done := (*part).(*watched); !done && *part != nil {
		*part = &watched{&hclsyntax.ParenthesesExpr{Expression: *part, SrcRange: (*part).Range()}, w.meter, steps, u}
	}
}
