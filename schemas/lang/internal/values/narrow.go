package values

import (
	"math"
	"math/big"
	"sync"

	"github.com/zclconf/go-cty/cty"
)

// cty reads all of a function's arguments before it calls the function. So a function that needs little of a large
// collection is passed only that part.

// Collection is an unmarked collection with an index of its elements.
type Collection struct {
	of    cty.Value
	index func() *index
}

// index is nil for a collection that holds a mark or an unknown, since those affect every result.
type index struct {
	elements []cty.Value
	places   map[string][]int // by fingerprint: the position of the first such element of each type
	uniform  bool             // the elements have one type
}

// NewCollection builds the index only when it is first needed.
func NewCollection(of cty.Value) *Collection {
	return &Collection{of, sync.OnceValue(func() *index {
		if !of.CanIterateElements() || keyed(of.Type()) || of.LengthInt() == 0 {
			return nil
		}
		x := &index{elements: of.AsValueSlice(), places: map[string][]int{}, uniform: true}
		for i, element := range x.elements {
			if !plain(element) {
				return nil
			}
			x.uniform = x.uniform && element.Type().Equals(x.elements[0].Type())
			if _, found := x.find(element); !found {
				key := string(Fingerprint(nil, element))
				x.places[key] = append(x.places[key], i)
			}
		}
		return x
	})}
}

func plain(v cty.Value) bool { return !v.ContainsMarked() && v.IsWhollyKnown() }

// find returns the first position of a known, unmarked value.
func (x *index) find(v cty.Value) (int, bool) {
	for _, i := range x.places[string(Fingerprint(nil, v))] {
		if equal := x.elements[i].Equals(v); equal.IsKnown() && equal.True() {
			return i, true
		}
	}
	return 0, false
}

// Narrow replaces args[at], which is this collection, with a smaller one that gives the call the same result. For a
// call of index, the caller must add the offset to the result.
func (c *Collection) Narrow(function string, args []cty.Value, at int) (offset int) {
	if len(args) < 2 || at > 1 {
		return 0
	}
	other, _ := args[1-at].UnmarkDeep()
	part, t := cty.NilVal, c.of.Type()
	switch {
	case !other.IsWhollyKnown():
	case function == "setintersection" && len(args) == 2, function == "setsubtract" && at == 1:
		part = c.shared(other)
	case at != 0:
	case function == "contains", function == "index" && ordered(t):
		if x := c.index(); x != nil {
			part = cty.EmptyTupleVal
			if i, found := x.find(other); found {
				part, offset = cty.TupleVal(x.elements[i:i+1]), i
			}
		}
	case function == "lookup" && keyed(t):
		part = c.entry(other)
	case function == "element" && ordered(t):
		if i, ok := small(other); ok {
			n := c.of.LengthInt()
			part = c.span((i%n+n)%n, 1)
		}
	case function == "slice" && ordered(t) && len(args) == 3:
		from, okFrom := small(args[1])
		if to, okTo := small(args[2]); okFrom && okTo && 0 <= from && from < to && to <= c.of.LengthInt() {
			part, args[1], args[2] = c.span(from, to-from), cty.Zero, cty.NumberIntVal(int64(to-from))
		}
	}
	if part != cty.NilVal {
		args[at] = part.WithSameMarks(args[at])
	}
	if function != "index" {
		return 0
	}
	return offset
}

func small(v cty.Value) (int, bool) {
	if v.IsMarked() || !Present(v) || v.Type() != cty.Number {
		return 0, false
	}
	n, accuracy := v.AsBigFloat().Int64()
	return int(n), accuracy == big.Exact && max(n, -n) < math.MaxInt32
}

func (c *Collection) span(from, length int) cty.Value {
	elements := make([]cty.Value, length)
	for i := range elements {
		elements[i] = c.of.Index(cty.NumberIntVal(int64(from + i)))
	}
	if c.of.Type().IsListType() {
		return cty.ListVal(elements)
	}
	return cty.TupleVal(elements)
}

func (c *Collection) entry(key cty.Value) cty.Value {
	key, err := Convert(key, cty.String)
	switch t := c.of.Type(); {
	case err != nil || key.IsNull():
		return cty.NilVal
	case t.IsObjectType() && t.HasAttribute(key.AsString()):
		return cty.ObjectVal(map[string]cty.Value{key.AsString(): c.of.GetAttr(key.AsString())})
	case t.IsObjectType():
		return cty.EmptyObjectVal
	case c.of.HasIndex(key).True():
		return cty.MapVal(map[string]cty.Value{key.AsString(): c.of.Index(key)})
	default:
		return cty.MapValEmpty(t.ElementType())
	}
}

// shared returns the elements that a shorter collection has too, unless their types would have to be converted.
func (c *Collection) shared(other cty.Value) cty.Value {
	if other.IsNull() || !other.CanIterateElements() || keyed(other.Type()) || other.LengthInt() >= c.of.LengthInt() {
		return cty.NilVal
	}
	x := c.index()
	if x == nil || !x.uniform {
		return cty.NilVal
	}
	t := x.elements[0].Type()
	if other.Type().IsCollectionType() && !other.Type().ElementType().Equals(t) {
		return cty.NilVal
	}
	var both []cty.Value
	for _, element := range other.Elements() {
		if !element.Type().Equals(t) {
			return cty.NilVal
		}
		if _, found := x.find(element); found {
			both = append(both, element)
		}
	}
	if both == nil {
		return cty.SetValEmpty(t)
	}
	return cty.SetVal(both)
}
