package schemas

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Expr is a value that depends on other resources, and so may be unknown until apply: a Ref, a *Concat or a *Call.
type Expr interface {
	Value
	eval(Lookup) (Value, error)
}

// Lookup returns an attribute of a resource: nil if it is empty, and an Unknown if it is not known yet.
type Lookup func(Ref) Value

// IDAttr is the attribute that every resource has: its Kind.ID.
const IDAttr = "id"

// Ref is an attribute of another resource. Each Ref is an edge of the graph.
type Ref struct {
	Address Address
	Attr    string
}

// Concat joins its parts as text.
type Concat struct{ Parts List }

// Call applies a formula to its arguments.
type Call struct {
	Formula
	Args List
}

func (Ref) isValue()     {}
func (*Concat) isValue() {}
func (*Call) isValue()   {}

// Resolve returns a tree with its expressions evaluated.
func Resolve(v Value, lookup Lookup) (Value, error) {
	if !HasExpr(v) {
		return v, nil
	}
	var failure error
	out := MapLeaves(v, func(leaf Value) Value {
		resolved, err := resolveLeaf(leaf, lookup)
		if failure == nil {
			failure = err
		}
		return resolved
	})
	return out, failure
}

// HasExpr reports whether a tree holds an expression, in its secrets too.
func HasExpr(v Value) bool { return anyRevealedLeaf(v, Is[Expr]) }

func anyRevealedLeaf(v Value, test func(Value) bool) bool {
	return AnyLeaf(v, func(leaf Value) bool {
		if secret, ok := leaf.(Secret); ok && !secret.Redacted() {
			return anyRevealedLeaf(secret.reveal(), test)
		}
		return test(leaf)
	})
}

func resolveLeaf(leaf Value, lookup Lookup) (Value, error) {
	if secret, ok := leaf.(Secret); ok && !secret.Redacted() {
		inner, err := Resolve(secret.reveal(), lookup)
		if HasUnknown(inner) {
			return Unknown{}, err
		}
		return NewSecret(inner), err
	}
	expr, ok := leaf.(Expr)
	if !ok {
		return leaf, nil
	}
	value, err := expr.eval(lookup)
	if value == nil {
		value = String("")
	}
	return value, err
}

func (r Ref) eval(lookup Lookup) (Value, error) { return lookup(r), nil }

func (c *Concat) eval(lookup Lookup) (Value, error) {
	var out strings.Builder
	var unknown, secret bool
	for _, part := range c.Parts {
		value, err := resolveLeaf(part, lookup)
		if err != nil {
			return nil, err
		}
		unknown, secret = unknown || HasUnknown(value), secret || HasSecret(value)
		out.WriteString(textWithGaps(Reveal(value)))
	}
	switch {
	case unknown && secret:
		return Unknown{}, nil
	case unknown:
		return WithGaps(out.String()), nil
	case secret:
		return NewSecret(String(out.String())), nil
	}
	return String(out.String()), nil
}

func (c *Call) eval(lookup Lookup) (Value, error) {
	inputs := make([]string, len(c.Args))
	unknown := false
	for i, arg := range c.Args {
		value, err := resolveLeaf(arg, lookup)
		if err != nil {
			return nil, err
		}
		if HasSecret(value) {
			return nil, errors.New("a sensitive value cannot be used here")
		}
		unknown = unknown || HasUnknown(value)
		inputs[i] = textWithGaps(value)
	}
	switch {
	case !unknown:
		return c.Compute(inputs)
	case c.Sketch != nil:
		return c.Sketch().Preview, nil
	case c.Previews:
		if preview, _ := c.Compute(inputs); Text(preview) != "" { // a preview that fails is left out
			return WithGaps(Text(preview)), nil
		}
	}
	return Unknown{}, nil
}

func textWithGaps(v Value) string {
	if unknown, ok := v.(Unknown); ok {
		return unknown.Text()
	}
	return fmt.Sprint(v)
}

// References calls visit for each Ref that a tree depends on.
func References(v Value, visit func(Ref)) {
	anyRevealedLeaf(v, func(leaf Value) bool {
		switch leaf := leaf.(type) {
		case Ref:
			visit(leaf)
		case *Concat:
			References(leaf.Parts, visit)
		case *Call:
			References(leaf.Args, visit)
		}
		return false
	})
}

// Digest sums up how the spec computes the late parts of a tree, leaving out its secrets. It is empty if there are
// none. Saved plans hold it, so its form must not change.
func Digest(v Value) string {
	if sketches := sketches("", v); sketches != nil {
		slices.Sort(sketches)
		return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", sketches)))
	}
	return ""
}

func sketches(path string, v Value) (found []string) {
	var operands List
	switch v := v.(type) {
	case Map:
		for key, item := range v {
			found = append(found, sketches(path+"."+key, item)...)
		}
	case List:
		for i, item := range v {
			found = append(found, sketches(path+"."+strconv.Itoa(i), item)...)
		}
	case *Concat:
		operands = v.Parts
	case *Call:
		if v.Sketch != nil {
			return []string{fmt.Sprint(path, v.Inputs, v.Sketch().Samples)}
		}
		operands = v.Args
	}
	for _, operand := range operands {
		found = append(found, sketches(path, operand)...)
	}
	return found
}

// StateLookup reads attributes from records. Those that an unfinished create has not yet recorded are unknown.
func StateLookup(get func(RecordKey) (Record, bool)) Lookup {
	return func(ref Ref) Value {
		record, ok := get(RecordKey{Address: ref.Address})
		switch {
		case !ok, record.Pending != nil && ref.Attr != IDAttr && record.Attrs[ref.Attr] == nil:
			return Unknown{}
		case ref.Attr == IDAttr:
			return String(record.ID)
		}
		return record.Attrs[ref.Attr]
	}
}
