package lang

import (
	"maps"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang/internal/funcs"
)

// Iteration is one element of a for_each. Outside any for_each it is nil.
type Iteration struct {
	outer      *Iteration
	name       string // of the iterator
	forEach    *expression
	key, value cty.Value
}

// iterators maps each iterator that is in scope, such as each, to its for_each.
type iterators map[string]*expression

func (in iterators) with(name string, forEach *expression) iterators {
	out := iterators{}
	maps.Copy(out, in)
	out[name] = forEach
	return out
}

// expansion is the evaluated for_each of a top-level block.
type expansion struct {
	forEach    *expression
	iterations []*Iteration
	ok         bool
}

// expand evaluates the for_each of a top-level block, and keeps the result.
func expand(m *Module, forEach *hclsyntax.Attribute) expansion {
	e, done := m.expansions[forEach]
	if !done {
		e.forEach = analyse(m, forEach.Expr, nil)
		e.iterations, e.ok = iterate(m, e.forEach, "each", nil, true)
		m.expansions[forEach] = e
	}
	return e
}

// iterate returns the elements of a for_each. If they are to be resources, their keys must be names.
func iterate(m *Module, forEach *expression, name string, in *Iteration, resources bool) ([]*Iteration, bool) {
	marked, ok := evaluate(m, forEach, in)
	value, marks := marked.Unmark()
	t, at := value.Type(), forEach.Range()
	switch {
	case !ok:
		return nil, false
	case marked.HasMark(funcs.Sensitive):
		m.Errorf(at, "for_each is sensitive, and its keys would be shown").
			Fix("loop over nonsensitive(keys(...)), and look each value up")
		return nil, false
	case !value.IsKnown() || t.IsSetType() && !value.IsWhollyKnown():
		if !forEach.failed {
			m.Errorf(at, "the keys of for_each are not known until apply").
				Fix("use a map with fixed keys, and put the late values in its values")
		}
		return nil, false
	case value.IsNull() || !value.CanIterateElements():
		m.Errorf(at, "for_each is not a collection").Fix("give it a map or a set of strings; {} makes no block")
		return nil, false
	case resources && !t.IsMapType() && !t.IsObjectType() && !t.IsSetType():
		m.Errorf(at, "for_each is a list, which has no stable keys").Fix("wrap it in toset(), or make it a map")
		return nil, false
	}
	// Check the limit first, since the iterations take memory, and a large set takes long to sort.
	if resources && !m.AddResources(at, value.LengthInt()) {
		return nil, false
	}
	var iterations []*Iteration
	for key, element := range value.Elements() {
		if resources && (key.IsNull() || key.Type() != cty.String || key.AsString() == "") {
			m.Errorf(at, "a key of for_each is empty or is not text").Fix("use only strings that are not empty")
			return nil, false
		}
		iterations = append(iterations, &Iteration{in, name, forEach, key, element.WithMarks(marks)})
	}
	return iterations, true
}
