package spec

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec/internal/funcs"
	"github.com/slipway-dev/slipway/schemas/spec/internal/values"
)

// lateMark is on the unknown value of a late attribute, and so on whatever is computed from it. It holds the symbol.
type lateMark string

// lateLeaf says where, in the value of an expression converted to a type, an unknown lies.
type lateLeaf struct {
	expr  *expression
	scope *scope
	typ   cty.Type
	path  cty.Path
	first cty.Value // what the first world has there, if that is at hand
}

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
		return shorten(strings.Join(symbols, ", "))
	}
	return "a late attribute"
}

// standIns returns a plausible value for each symbol. The two variants, 0 and 1, differ in every part that could.
func standIns(symbols []string, variant int) map[string]string {
	known := make(map[string]string, len(symbols))
	for i, symbol := range symbols {
		// No two symbols are alike either, or a set of them would shrink.
		ip := [2]string{fmt.Sprintf("10.1.%d.%d", i/99%99, i%99+1), fmt.Sprintf("198.118.%d.%d", i/99%99+100, i%99+101)}[variant]
		switch attr := symbol[strings.LastIndexByte(symbol, '.')+1:]; {
		case strings.HasSuffix(attr, "endpoint"):
			known[symbol] = "https://" + ip + [2]string{":6443", ":443"}[variant]
		case strings.HasSuffix(attr, "_pem"):
			known[symbol] = "-----BEGIN CERTIFICATE-----\n" + ip + "\n-----END CERTIFICATE-----\n"
		case attr == "not_after":
			known[symbol] = [2]string{"2031-01-02T03:04:05Z", "2142-11-23T14:25:36Z"}[variant]
		case attr == "secret_version":
			known[symbol] = fmt.Sprintf("projects/p%[1]d/secrets/s%[1]d/versions/%[1]d", 2*i+variant+1)
		default:
			known[symbol] = ip
		}
	}
	return known
}

// pick evaluates a leaf in this world. It is unknown after an error.
func (w *evaluator) pick(leaf lateLeaf) (cty.Value, error) {
	if leaf.first != cty.NilVal && !leaf.expr.sensitive { // a derivation drops marks
		if value, ok := w.derivation.Of(leaf.first, leaf.expr); ok {
			return value, nil
		}
	}
	value, err := w.recompute(leaf.expr, leaf.scope)
	if err == nil {
		value, err = values.Convert(value, leaf.typ)
	}
	if err != nil {
		return cty.DynamicVal, err
	}
	value, diags := hcl.ApplyPath(value, leaf.path, nil)
	if diags.HasErrors() {
		return cty.DynamicVal, errors.New("the value has another shape than the plan foresaw")
	}
	return value, nil
}

// inputsOf returns the symbols that an unknown leaf waits for. Its marks name them, unless evaluation stopped short
// at one unknown before it met another, so a trial with stand-ins makes sure.
func (l *loader) inputsOf(leaf lateLeaf) []string {
	symbols := symbolsOn(leaf.first)
	for leaf.expr.indirect || len(symbols) == 0 {
		signature := strings.Join(symbols, "\n")
		if l.trials[signature] == nil {
			l.trials[signature] = l.knowing(standIns(symbols, 0))
		}
		value, err := l.trials[signature].pick(leaf)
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

// reachableSymbols returns every late attribute that an expression could use: those of the blocks that it leads to,
// and of these only the ones that it names, unless it takes a block whole.
func reachableSymbols(start *expression) []string {
	symbols, seen := map[string]bool{}, map[*expression]bool{nil: true}
	var visit func(e *expression)
	visit = func(e *expression) {
		if seen[e] || !e.late {
			return
		}
		seen[e] = true
		for _, over := range e.iterators {
			visit(over)
		}
		for _, n := range e.refs {
			visit(n.local)
		}
		for _, use := range e.uses {
			for _, b := range use.node.bodies {
				if use.key != "" && use.key != b.Key {
					continue
				}
				for _, attr := range use.node.schema.late {
					if _, fixed := b.derived[attr]; !fixed && (use.attr == "" || use.attr == attr) {
						symbols[b.Symbol(attr)] = true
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

// formula returns the placeholder of a value that compute gives once the symbols are known.
func (l *loader) formula(at hcl.Range, symbols []string, compute func(known map[string]string) (schemas.Value, error)) string {
	inputs := make([]string, len(symbols))
	for i, symbol := range symbols {
		inputs[i] = schemas.Symbol(symbol)
	}
	sketch := sync.OnceValue(func() schemas.Sketch { return sketchOf(symbols, compute) })
	return l.spec.Formulas.Add(schemas.Formula{Inputs: inputs, Sketch: sketch, Compute: func(values []string) (schemas.Value, error) {
		known := make(map[string]string, len(symbols))
		for i, symbol := range symbols {
			known[symbol] = values[i]
		}
		value, err := compute(known)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place(at), err)
		}
		return value, nil
	}})
}

// sketchOf tries a formula with both variants of the stand-ins. What the two results share is known text.
func sketchOf(symbols []string, compute func(known map[string]string) (schemas.Value, error)) (sketch schemas.Sketch) {
	var previews [2]string
	for variant := range previews {
		known := standIns(symbols, variant)
		value, err := compute(known)
		sketch.Samples += fmt.Sprintln(value, err)
		// The longest go first, since one address may begin with another.
		var gaps []string
		for _, text := range slices.SortedFunc(maps.Values(known), func(a, b string) int { return len(b) - len(a) }) {
			gaps = append(gaps, text, schemas.Gap)
		}
		text := schemas.Text(value)
		previews[variant] = strings.NewReplacer(gaps...).Replace(text)
	}
	if previews[0] == previews[1] && strings.Contains(previews[0], schemas.Gap) && previews[0] != schemas.Gap {
		sketch.Preview = schemas.WithGaps(previews[0])
	}
	return sketch
}

// postpone returns the placeholder of an unknown leaf. Finish checks and converts its eventual value.
func (l *loader) postpone(leaf lateLeaf, finish func(cty.Value) (schemas.Value, error)) string {
	first := l.evaluator
	return l.formula(leaf.expr.Range(), l.inputsOf(leaf), func(known map[string]string) (schemas.Value, error) {
		value, err := first.knowing(known).pick(leaf)
		if err != nil {
			return nil, err
		}
		if !value.IsWhollyKnown() {
			return nil, errors.New("the expression fails with the values that apply gave; check the locals that it uses")
		}
		return finish(value)
	})
}

// treeMaker turns a cty value into a tree, in which a sensitive part is a Secret.
type treeMaker struct {
	dropNulls bool
	unknown   func(path cty.Path, v cty.Value) schemas.Value
	err       error
}

// freeTree returns the tree of a field that may hold anything.
func (l *loader) freeTree(b *body, name string, dropNulls bool) (schemas.Value, bool) {
	f := b.fields[name]
	if f.bad || f.expr.failed && !f.value.IsWhollyKnown() {
		return nil, false
	}
	maker := treeMaker{dropNulls: dropNulls, unknown: func(path cty.Path, v cty.Value) schemas.Value {
		return schemas.String(l.postpone(lateLeaf{f.expr, b.scope, freeTree, path, v}, func(v cty.Value) (schemas.Value, error) {
			maker := treeMaker{dropNulls: dropNulls}
			tree := maker.make(v, nil)
			return tree, maker.err
		}))
	}}
	tree := maker.make(f.value, nil)
	if p, ok := errors.AsType[*problem](maker.err); ok {
		l.errorf(b.at(name), "%s: %s", name, p.what).fix("%s", p.fix)
	}
	return tree, maker.err == nil
}

func (m *treeMaker) make(marked cty.Value, path cty.Path) schemas.Value {
	v, marks := marked.Unmark()
	if marked.HasMark(funcs.Sensitive) {
		marks = maps.Clone(marks)
		delete(marks, funcs.Sensitive)
		return schemas.NewSecret(m.make(v.WithMarks(marks), path))
	}
	switch t := v.Type(); {
	case !v.IsKnown() || t.IsSetType() && !v.IsWhollyKnown():
		return m.unknown(path, marked)
	case v.IsNull():
		return nil
	case t == cty.Bool:
		return schemas.Bool(v.True())
	case t == cty.String:
		if schemas.HasPlaceholder(v.AsString()) {
			m.err = nulProblem()
		}
		return schemas.String(v.AsString())
	case t == cty.Number:
		if n, accuracy := v.AsBigFloat().Int64(); accuracy == big.Exact {
			return schemas.Int(n)
		}
		n, _ := v.AsBigFloat().Float64()
		if math.IsInf(n, 0) {
			m.err = problemf("use a finite number", "a number is infinite")
		}
		return schemas.Float(n)
	case t.IsMapType() || t.IsObjectType():
		out := make(schemas.Map, v.LengthInt())
		for key, element := range v.Elements() {
			if !m.dropNulls || !element.IsNull() {
				out[key.AsString()] = m.make(element.WithMarks(marks), path.Index(key))
			}
		}
		return out
	}
	out := make(schemas.List, 0, v.LengthInt())
	for key, element := range v.Elements() {
		out = append(out, m.make(element.WithMarks(marks), path.Index(key)))
	}
	return out
}
