package schemas

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A value that may not exist until apply travels as a placeholder inside an ordinary string, so a typed
// configuration can hold one anywhere that it holds text. Placeholders are also the graph's edges.
const (
	openMark  = "\x00<"
	closeMark = "\x00>"
	refMark   = "@"
)

// IDAttr is the attribute that every resource has: its Kind.ID.
const IDAttr = "id"

// Ref is a placeholder for an attribute of a resource.
func Ref(a Address, attr string) string { return Symbol(refMark + attr + " " + a.String()) }

// Symbol is a placeholder for the formula of that name.
func Symbol(name string) string { return openMark + name + closeMark }

// HasPlaceholder reports whether text holds a placeholder.
func HasPlaceholder(text string) bool { return strings.Contains(text, openMark) }

// Formula computes a value from text that holds placeholders.
type Formula struct {
	Inputs []string
	// Compute gets the inputs filled in. It is pure.
	Compute func(inputs []string) (Value, error)
	// Previews says that Compute also gives a useful text when the inputs hold UnknownText.
	Previews bool
	// Sketch, if set, tells what a formula of the spec does before its inputs are known.
	Sketch func() Sketch
}

// Sketch is what a formula gives for inputs that stand in for the real ones.
type Sketch struct {
	// Preview is the text around the inputs, if they are only put into it.
	Preview string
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
	f[name] = Formula{Inputs: []string{text}, Previews: true, Compute: func(in []string) (Value, error) { return in[0], nil }}
}

// Resolver fills in placeholders.
type Resolver struct {
	Formulas Formulas
	// Lookup returns an attribute of a resource: nil if it is empty, an Unknown if it is not known yet.
	Lookup func(a Address, attr string) Value
}

// Resolve returns a tree with its placeholders filled in. A string that is one placeholder and nothing
// else takes that value's type.
func (r Resolver) Resolve(v Value) (Value, error) {
	if !AnyLeaf(v, func(leaf Value) bool { text, _ := leaf.(string); return HasPlaceholder(text) || is[Secret](leaf) }) {
		return v, nil
	}
	var failure error
	out := MapLeaves(v, func(leaf Value) Value {
		resolved, err := r.leaf(leaf)
		if failure == nil {
			failure = err
		}
		return resolved
	})
	return out, failure
}

func (r Resolver) leaf(leaf Value) (Value, error) {
	if secret, ok := leaf.(Secret); ok && !secret.Redacted() {
		inner, err := r.Resolve(secret.reveal())
		if HasUnknown(inner) {
			return Unknown{}, err
		}
		return NewSecret(inner), err
	}
	text, ok := leaf.(string)
	if !ok || !HasPlaceholder(text) {
		return leaf, nil
	}
	var out strings.Builder
	var unknown, secret bool
	for text != "" {
		literal, name, rest := nextPlaceholder(text)
		out.WriteString(literal)
		if name == "" {
			break
		}
		value, err := r.symbol(name)
		if err != nil {
			return nil, err
		}
		if leaf == Symbol(name) && value != nil {
			return value, nil
		}
		unknown, secret = unknown || HasUnknown(value), secret || HasSecret(value)
		if value != nil {
			fmt.Fprint(&out, Reveal(value))
		}
		text = rest
	}
	switch {
	case unknown && secret:
		return Unknown{}, nil
	case unknown:
		return Unknown{Preview: out.String()}, nil
	case secret:
		return NewSecret(out.String()), nil
	}
	return out.String(), nil
}

func (r Resolver) symbol(name string) (Value, error) {
	if address, attr, ok := parseRef(name); ok {
		return r.Lookup(address, attr), nil
	}
	formula, ok := r.Formulas[name]
	if !ok {
		return nil, fmt.Errorf("nothing defines %q", name)
	}
	inputs := make([]string, len(formula.Inputs))
	unknown := false
	for i, input := range formula.Inputs {
		value, err := r.leaf(input)
		if err != nil {
			return nil, err
		}
		if HasSecret(value) {
			return nil, fmt.Errorf("a sensitive value cannot be used here")
		}
		unknown = unknown || HasUnknown(value)
		inputs[i] = fmt.Sprint(value)
	}
	if unknown && formula.Sketch != nil {
		return Unknown{Preview: formula.Sketch().Preview}, nil
	} else if unknown && !formula.Previews {
		return Unknown{}, nil
	}
	value, err := formula.Compute(inputs)
	if unknown {
		preview, _ := value.(string) // a preview that cannot be computed is left out
		return Unknown{Preview: preview}, nil
	}
	return value, err
}

// References calls visit for each attribute of a resource that a tree's placeholders lead to.
func (f Formulas) References(v Value, visit func(a Address, attr string)) {
	AnyLeaf(v, func(leaf Value) bool {
		if secret, ok := leaf.(Secret); ok && !secret.Redacted() {
			f.References(secret.reveal(), visit)
		}
		for text, _ := leaf.(string); text != ""; {
			var name string
			_, name, text = nextPlaceholder(text)
			if address, attr, ok := parseRef(name); ok {
				visit(address, attr)
			}
			for _, input := range f[name].Inputs {
				f.References(input, visit)
			}
		}
		return false
	})
}

// Digest sums up how the spec computes the late parts of a tree, leaving out its secrets. It is empty if there are none.
func (f Formulas) Digest(v Value) string {
	if sketches := f.sketches("", v); sketches != nil {
		slices.Sort(sketches)
		return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", sketches)))
	}
	return ""
}

func (f Formulas) sketches(path string, v Value) (found []string) {
	switch v := v.(type) {
	case Attrs:
		return f.sketches(path, map[string]Value(v))
	case map[string]Value:
		for key, item := range v {
			found = append(found, f.sketches(path+"."+key, item)...)
		}
	case []Value:
		for i, item := range v {
			found = append(found, f.sketches(path+"."+strconv.Itoa(i), item)...)
		}
	case string:
		for name := ""; v != ""; {
			if _, name, v = nextPlaceholder(v); f[name].Sketch != nil {
				found = append(found, fmt.Sprint(path, f[name].Inputs, f[name].Sketch().Samples))
				continue
			}
			for _, input := range f[name].Inputs {
				found = append(found, f.sketches(path, input)...)
			}
		}
	}
	return found
}

func nextPlaceholder(text string) (literal, name, rest string) {
	literal, tail, _ := strings.Cut(text, openMark)
	name, rest, closed := strings.Cut(tail, closeMark)
	if !closed || name == "" {
		return text, "", ""
	}
	return literal, name, rest
}

func parseRef(name string) (a Address, attr string, ok bool) {
	name, ok = strings.CutPrefix(name, refMark)
	if !ok {
		return Address{}, "", false
	}
	attr, address, _ := strings.Cut(name, " ")
	a, err := ParseAddress(address)
	return a, attr, err == nil
}

// StateResolver fills placeholders in from records. What an unfinished create has not yet told is unknown.
func StateResolver(formulas Formulas, get func(RecordKey) (Record, bool)) Resolver {
	return Resolver{Formulas: formulas, Lookup: func(a Address, attr string) Value {
		record, ok := get(RecordKey{Address: a})
		switch {
		case !ok, record.Pending != nil && attr != IDAttr && record.Attrs[attr] == nil:
			return Unknown{}
		case attr == IDAttr:
			return record.ID
		}
		return record.Attrs[attr]
	}}
}
