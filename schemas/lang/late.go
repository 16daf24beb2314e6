package lang

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

// lateMark is the cty mark on the unknown value of a late attribute, and so on whatever is computed from it. It holds
// the attribute's symbol, which is its full address.
type lateMark string

// lateLeaf locates an unknown: evaluate expr, convert the result to typ, and follow path.
type lateLeaf struct {
	expr      *expression
	iteration *Iteration
	typ       cty.Type
	path      cty.Path
	base      cty.Value // its value in the base context, or cty.NilVal
}

// symbolsOn returns the symbols in a value's marks.
func symbolsOn(v cty.Value) []string {
	var symbols []string
	_, marks := v.UnmarkDeep()
	for mark := range marks {
		if symbol, ok := mark.(lateMark); ok {
			symbols = append(symbols, string(symbol))
		}
	}
	slices.Sort(symbols)
	return symbols
}

func lateNames(v cty.Value) string {
	if symbols := symbolsOn(v); len(symbols) > 0 {
		return Shorten(strings.Join(symbols, ", "))
	}
	return "a late attribute"
}

// WaitsFor names, for a message, the late attributes that an attribute depends on. It is "" if the value is known.
func (b *Block) WaitsFor(name string) string {
	if value := b.fields[name].value; !value.IsWhollyKnown() {
		return lateNames(value)
	}
	return ""
}

// sampleValues returns a plausible value for each symbol. The variant is 0 or 1.
func (l *Language) sampleValues(symbols []string, variant int) map[string]string {
	known := make(map[string]string, len(symbols))
	for i, symbol := range symbols {
		known[symbol] = l.Sample(symbol[strings.LastIndexByte(symbol, '.')+1:], i, variant)
	}
	return known
}

// leafValue evaluates a leaf in this context. After an error the value is unknown.
func (c *evalContext) leafValue(leaf lateLeaf) (cty.Value, error) {
	if leaf.base != cty.NilVal && !leaf.expr.sensitive { // a derivation would drop the sensitive mark
		if value, ok := c.derivation.Of(leaf.base, leaf.expr); ok {
			return value, nil
		}
	}
	value, diags := c.evaluate(leaf.expr, leaf.iteration)
	if diags.HasErrors() {
		summary, _ := explain(diags[0], leaf.expr.sensitive)
		return cty.DynamicVal, errors.New(summary)
	}
	value, err := values.Convert(value, leaf.typ)
	if err != nil {
		return cty.DynamicVal, err
	}
	if value, diags = hcl.ApplyPath(value, leaf.path, nil); diags.HasErrors() {
		return cty.DynamicVal, errors.New("the value has another shape than the plan foresaw")
	}
	return value, nil
}

// inputsOf returns the symbols that an unknown leaf waits for. Its marks name them, but HCL may stop at one unknown
// before it meets the next. Where that can happen, the leaf is evaluated with sample values until it is known.
func inputsOf(m *Module, leaf lateLeaf) []string {
	symbols := symbolsOn(leaf.base)
	for leaf.expr.mayLoseMarks || len(symbols) == 0 {
		signature := strings.Join(symbols, "\n")
		if m.trials[signature] == nil {
			m.trials[signature] = m.base.withKnown(m.language.sampleValues(symbols, 0))
		}
		value, err := m.trials[signature].leafValue(leaf)
		if err == nil && value.IsWhollyKnown() {
			break
		}
		more := slices.Compact(slices.Sorted(slices.Values(append(symbolsOn(value), symbols...))))
		if len(more) == len(symbols) {
			return reachableSymbols(leaf.expr)
		}
		symbols = more
	}
	return symbols
}

// reachableSymbols follows an expression's references, and returns every late attribute that they name. A reference
// to a whole block names all of that block's.
func reachableSymbols(start *expression) []string {
	symbols, seen := map[string]bool{}, map[*expression]bool{nil: true}
	var visit func(e *expression)
	visit = func(e *expression) {
		if seen[e] || !e.late {
			return
		}
		seen[e] = true
		for _, forEach := range e.iterators {
			visit(forEach)
		}
		for _, n := range e.refs {
			visit(n.local)
		}
		for _, use := range e.uses {
			for _, b := range use.node.Blocks {
				if use.key != "" && use.key != b.Key {
					continue
				}
				for _, attr := range use.node.Schema.Late {
					if _, fixed := b.derived[attr]; !fixed && (use.attr == "" || use.attr == attr) {
						symbols[b.symbol(attr)] = true
					}
				}
				for name, f := range b.fields {
					if use.attr == "" || use.attr == name {
						visit(f.expr)
					}
				}
			}
		}
	}
	visit(start)
	return slices.Sorted(maps.Keys(symbols))
}

// Compute gives a late value from the values of the symbols that it waits for. It must be pure.
type Compute func(known map[string]string) (schemas.Value, error)

// addFormula returns the placeholder of a value that compute gives once the symbols are known.
func addFormula(m *Module, at hcl.Range, symbols []string, compute Compute) string {
	inputs := make([]string, len(symbols))
	for i, symbol := range symbols {
		inputs[i] = schemas.Symbol(symbol)
	}
	language := m.language
	return m.Formulas.Add(schemas.Formula{
		Inputs: inputs,
		Sketch: sync.OnceValue(func() schemas.Sketch { return sketchOf(language, symbols, compute) }),
		Compute: func(texts []string) (schemas.Value, error) {
			known := make(map[string]string, len(symbols))
			for i, symbol := range symbols {
				known[symbol] = texts[i]
			}
			value, err := compute(known)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", Place(at), err)
			}
			return value, nil
		},
	})
}

// sketchOf computes a formula with both variants of the sample values. If the results differ only where the samples
// stand, a plan can show the text around them.
func sketchOf(language *Language, symbols []string, compute Compute) (sketch schemas.Sketch) {
	var previews [2]string
	for variant := range previews {
		known := language.sampleValues(symbols, variant)
		value, err := compute(known)
		sketch.Samples += fmt.Sprintln(value, err)
		// Replace the longest first, since one address may begin with another.
		var gaps []string
		for _, text := range slices.SortedFunc(maps.Values(known), func(a, b string) int { return len(b) - len(a) }) {
			gaps = append(gaps, text, schemas.Gap)
		}
		previews[variant] = strings.NewReplacer(gaps...).Replace(schemas.Text(value))
	}
	if previews[0] == previews[1] && strings.Contains(previews[0], schemas.Gap) && previews[0] != schemas.Gap {
		sketch.Preview = schemas.WithGaps(previews[0])
	}
	return sketch
}

// postpone returns the placeholder of an unknown leaf. At apply, finish checks and converts the leaf's value.
func postpone(m *Module, leaf lateLeaf, finish func(cty.Value) (schemas.Value, error)) string {
	base := m.base
	return addFormula(m, leaf.expr.Range(), inputsOf(m, leaf), func(known map[string]string) (schemas.Value, error) {
		value, err := base.withKnown(known).leafValue(leaf)
		if err != nil {
			return nil, err
		}
		if !value.IsWhollyKnown() {
			return nil, errors.New(
				"the expression fails with the values that apply gave; check the locals that it uses")
		}
		return finish(value)
	})
}
