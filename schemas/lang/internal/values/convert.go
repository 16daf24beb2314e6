package values

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Convert gives the same result as cty's convert.Convert in linear time. To make a list or a map, cty compares the type
// of each element with that of every other.
func Convert(v cty.Value, want cty.Type) (cty.Value, error) {
	return convert.Convert(Collect(v, want), want)
}

// Collect turns tuples into lists and objects into maps, wherever a conversion to want would. It leaves what does not
// fit, so that cty words the error.
func Collect(marked cty.Value, want cty.Type) cty.Value {
	v, marks := marked.Unmark()
	switch t := v.Type(); {
	case !Present(v) || !v.CanIterateElements() || v.LengthInt() == 0:
	case t.IsObjectType() && want.IsObjectType():
		attributes := v.AsValueMap()
		for name, typ := range want.AttributeTypes() {
			if attribute, ok := attributes[name]; ok {
				attributes[name] = Collect(attribute, typ)
			}
		}
		return cty.ObjectVal(attributes).WithMarks(marks)
	case t.IsTupleType() && want.IsTupleType() && t.Length() == want.Length():
		elements := v.AsValueSlice()
		for i, typ := range want.TupleElementTypes() {
			elements[i] = Collect(elements[i], typ)
		}
		return cty.TupleVal(elements).WithMarks(marks)
	case t.IsTupleType() && (want.IsListType() || want.IsSetType()):
		if elements := v.AsValueSlice(); convertEach(elements, want.ElementType()) {
			return cty.ListVal(elements).WithMarks(marks)
		}
	case t.IsObjectType() && want.IsMapType():
		var keys []string
		var elements []cty.Value
		for key, element := range v.Elements() {
			keys, elements = append(keys, key.AsString()), append(elements, element)
		}
		if convertEach(elements, want.ElementType()) {
			entries := make(map[string]cty.Value, len(keys))
			for i, key := range keys {
				entries[key] = elements[i]
			}
			return cty.MapVal(entries).WithMarks(marks)
		}
	}
	return marked
}

// convertEach reports whether it could give all the elements one type.
func convertEach(elements []cty.Value, want cty.Type) bool {
	if want == cty.DynamicPseudoType {
		want = commonType(elements)
	}
	if want == cty.NilType || want == cty.DynamicPseudoType {
		return false
	}
	for i, element := range elements {
		var err error
		if element.Type().Equals(want) {
			continue
		}
		if elements[i], err = Convert(element, want); err != nil {
			return false
		}
	}
	return !slices.ContainsFunc(elements, func(element cty.Value) bool {
		return !element.Type().Equals(elements[0].Type())
	})
}

// commonType unifies the elements' types, and passes each type to cty only once.
func commonType(elements []cty.Value) cty.Type {
	var types []cty.Type
	seen := map[string]bool{}
	for _, element := range elements {
		t := element.Type()
		if t == cty.DynamicPseudoType { // cty's result then depends on more than the types
			return cty.NilType
		}
		if len(types) > 0 && t.Equals(types[0]) {
			continue
		}
		if name := t.GoString(); !seen[name] {
			seen[name], types = true, append(types, t)
		}
	}
	if len(types) == 1 {
		return types[0]
	}
	common, _ := convert.UnifyUnsafe(types)
	return common
}

// Widened returns the kind of collection that one branch of a condition is converted to, given the other branch. It is
// DynamicPseudoType if the branch keeps its kind.
func Widened(branch, other cty.Type) cty.Type {
	const few = 16 // the most children to search for a large collection
	switch {
	case branch.IsTupleType() && (other.IsListType() || other.IsTupleType() && other.Length() != branch.Length()):
		return cty.List(cty.DynamicPseudoType)
	case branch.IsObjectType() && (other.IsMapType() || other.IsObjectType() && !sameAttributes(branch, other)):
		return cty.Map(cty.DynamicPseudoType)
	case branch.IsObjectType() && other.IsObjectType() && len(branch.AttributeTypes()) <= few:
		attributes := map[string]cty.Type{}
		for name, t := range branch.AttributeTypes() {
			attributes[name] = Widened(t, other.AttributeType(name))
		}
		return cty.Object(attributes)
	case branch.IsTupleType() && other.IsTupleType() && branch.Length() <= few:
		elements := make([]cty.Type, branch.Length())
		for i, t := range branch.TupleElementTypes() {
			elements[i] = Widened(t, other.TupleElementType(i))
		}
		return cty.Tuple(elements)
	}
	return cty.DynamicPseudoType
}

func sameAttributes(a, b cty.Type) bool {
	for name := range b.AttributeTypes() {
		if !a.HasAttribute(name) {
			return false
		}
	}
	return len(a.AttributeTypes()) == len(b.AttributeTypes())
}
