package schemas

import (
	"fmt"
	"strconv"
	"strings"
)

// While a spec becomes resources, an expression travels as a placeholder inside an ordinary string. It can then sit
// in a kind's string field, be joined to other text and pass through a JSON patch. Formulas.Link ends that stage by
// turning each placeholder into an Expr. A spec's own text cannot hold the marks, since it may not hold NUL.
const (
	openMark  = "\x00<"
	closeMark = "\x00>"
	refMark   = "@"
)

// Placeholder returns the text that stands for the reference.
func (r Ref) Placeholder() string { return Symbol(refMark + r.Attr + " " + r.Address.String()) }

// Symbol returns the placeholder of the formula with that name.
func Symbol(name string) string { return openMark + name + closeMark }

// HasPlaceholder reports whether text holds a placeholder.
func HasPlaceholder(text string) bool { return strings.Contains(text, openMark) }

// Formula computes a value from texts that hold placeholders.
type Formula struct {
	Inputs []string
	// Compute gets the inputs with their placeholders filled in. It is pure.
	Compute func(inputs []string) (Value, error)
	// Previews says that Compute also gives a useful text when the inputs hold Gap.
	Previews bool
	// Sketch, if set, describes an expression of the spec before its inputs are known.
	Sketch func() Sketch
}

// Sketch is what a formula gives for sample inputs.
type Sketch struct {
	// Preview has the text around the inputs, if the formula only inserts them.
	Preview Unknown
	// Samples change when the formula does. They hold no secret.
	Samples string
}

// Formulas are formulas by name.
type Formulas map[string]Formula

// Add keeps a formula and returns its placeholder.
func (f Formulas) Add(formula Formula) string {
	name := "#" + strconv.Itoa(len(f))
	f[name] = formula
	return Symbol(name)
}

// Define makes Symbol(name) stand for text.
func (f Formulas) Define(name, text string) {
	same := func(inputs []string) (Value, error) { return String(inputs[0]), nil }
	f[name] = Formula{Inputs: []string{text}, Previews: true, Compute: same}
}

// Link returns a tree with an Expr in the place of each string that holds a placeholder. A string that is just one
// placeholder takes the type of that value.
func (f Formulas) Link(v Value) Value {
	if !anyRevealedLeaf(v, func(leaf Value) bool { return HasPlaceholder(Text(leaf)) }) {
		return v
	}
	return MapLeaves(v, func(leaf Value) Value {
		if secret, ok := leaf.(Secret); ok && !secret.Redacted() {
			return NewSecret(f.Link(secret.reveal()))
		} else if HasPlaceholder(Text(leaf)) {
			return f.parse(Text(leaf))
		}
		return leaf
	})
}

func (f Formulas) parse(text string) Value {
	var parts List
	for text != "" {
		literal, tail, _ := strings.Cut(text, openMark)
		name, rest, closed := strings.Cut(tail, closeMark)
		if !closed || name == "" {
			parts = append(parts, String(text))
			break
		}
		if literal != "" {
			parts = append(parts, String(literal))
		}
		parts, text = append(parts, f.expr(name)), rest
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return &Concat{parts}
}

func (f Formulas) expr(name string) Expr {
	if ref, ok := strings.CutPrefix(name, refMark); ok {
		attr, text, _ := strings.Cut(ref, " ")
		if address, err := ParseAddress(text); err == nil {
			return Ref{address, attr}
		}
	}
	formula, ok := f[name]
	if !ok {
		formula.Compute = func([]string) (Value, error) { return nil, fmt.Errorf("nothing defines %q", name) }
	}
	return &Call{formula, f.Link(Strings(formula.Inputs...)).(List)}
}
