package funcs

import (
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

func isSequence(t cty.Type) bool { return t.IsListType() || t.IsTupleType() || t.IsSetType() }

var length = define(cty.Number, func(args []cty.Value) (cty.Value, error) {
	v, marks := args[0].Unmark()
	switch t := v.Type(); {
	case v.IsNull():
		return cty.NilVal, errors.New("null has no length")
	case t == cty.DynamicPseudoType:
		return cty.UnknownVal(cty.Number).WithMarks(marks), nil
	case t == cty.String:
		return stdlib.Strlen(args[0])
	case t.IsObjectType():
		return cty.NumberIntVal(int64(len(t.AttributeTypes()))).WithMarks(marks), nil
	case isSequence(t) || t.IsMapType():
		return v.Length().WithMarks(marks), nil
	}
	return cty.NilVal, errors.New("only text and collections have a length")
}, anyParam("value"))

// lookup accepts a default that is null or left out, unlike stdlib's.
var lookup = function.New(&function.Spec{
	Params:   []function.Parameter{anyParam("map"), param("key", cty.String)},
	VarParam: new(anyParam("default")),
	Type:     function.StaticReturnType(cty.DynamicPseudoType),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		v, marks := args[0].Unmark()
		switch t, key := v.Type(), args[1].AsString(); {
		case len(args) > 3:
			return cty.NilVal, errors.New("it takes a map, a key and at most one default")
		case !v.IsKnown():
			return cty.DynamicVal.WithMarks(marks), nil
		case v.IsNull() || !t.IsObjectType() && !t.IsMapType():
			return cty.NilVal, errors.New("the first argument must be a map")
		case t.IsObjectType() && t.HasAttribute(key):
			return v.GetAttr(key).WithMarks(marks), nil
		case t.IsMapType() && v.HasIndex(args[1]).True():
			return v.Index(args[1]).WithMarks(marks), nil
		case len(args) < 3:
			return cty.NilVal, fmt.Errorf("the map has no key %q", key)
		case t.IsMapType():
			fallback, err := convert.Convert(args[2], t.ElementType())
			if err != nil {
				return cty.NilVal, errors.New("the default must have the type of the map's elements")
			}
			return fallback.WithMarks(marks), nil
		}
		return args[2].WithMarks(marks), nil
	},
})

// coalesce skips empty text as well as null.
var coalesce = function.New(&function.Spec{
	VarParam: &function.Parameter{
		Name: "values", Type: cty.DynamicPseudoType, AllowUnknown: true, AllowNull: true, AllowDynamicType: true,
	},
	Type: stdlib.CoalesceFunc.ReturnTypeForValues,
	Impl: func(args []cty.Value, t cty.Type) (cty.Value, error) {
		for _, arg := range args {
			v, err := convert.Convert(arg, t)
			if err != nil || !v.IsNull() && !v.RawEquals(cty.StringVal("")) {
				return v, err
			}
		}
		return cty.NilVal, errors.New("every argument is null or empty")
	},
})

// distinct takes linear time. stdlib's compares each element with every other.
var distinct = function.New(&function.Spec{
	Params:       stdlib.DistinctFunc.Params(),
	Type:         stdlib.DistinctFunc.ReturnTypeForValues,
	RefineResult: (*cty.RefinementBuilder).NotNull,
	Impl: func(args []cty.Value, t cty.Type) (cty.Value, error) {
		if !args[0].IsWhollyKnown() {
			return cty.UnknownVal(t), nil
		}
		var firsts []cty.Value
		seen := map[string]bool{}
		for _, element := range args[0].Elements() {
			if key := string(values.Fingerprint(nil, element)); !seen[key] {
				seen[key], firsts = true, append(firsts, element)
			}
		}
		if firsts == nil {
			return args[0], nil
		}
		return cty.ListVal(firsts), nil
	},
})

var index = define(cty.Number, func(args []cty.Value) (cty.Value, error) {
	if t := args[0].Type(); !t.IsListType() && !t.IsTupleType() {
		return cty.NilVal, errors.New("the first argument must be a list")
	}
	for i, element := range args[0].Elements() {
		if equal := element.Equals(args[1]); !equal.IsKnown() {
			return cty.UnknownVal(cty.Number), nil
		} else if equal.True() {
			return i, nil
		}
	}
	return cty.NilVal, errors.New("the list does not hold the value")
}, param("list", cty.DynamicPseudoType), param("value", cty.DynamicPseudoType))

var one = define(cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
	switch list := args[0]; {
	case isSequence(list.Type()) && !list.Length().IsKnown():
		return cty.DynamicVal, nil
	case !isSequence(list.Type()) || list.LengthInt() > 1:
		return cty.NilVal, errors.New("it takes a list or set with at most one element")
	case list.LengthInt() == 0:
		return cty.NullVal(cty.DynamicPseudoType), nil
	default:
		return list.AsValueSlice()[0], nil
	}
}, param("list", cty.DynamicPseudoType))

var sum = define(cty.Number, func(args []cty.Value) (cty.Value, error) {
	if args[0].LengthInt() == 0 {
		return cty.NilVal, errors.New("an empty list has no sum")
	}
	total := cty.Zero
	for _, n := range args[0].Elements() {
		if n.IsNull() {
			return cty.NilVal, errors.New("the list holds null")
		}
		total = total.Add(n)
	}
	return total, nil
}, param("list", cty.List(cty.Number)))

// quantifier makes alltrue and anytrue. The result is decisive if any element is, and its opposite otherwise.
func quantifier(decisive bool) function.Function {
	return define(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		result := cty.BoolVal(!decisive)
		for _, v := range args[0].Elements() {
			if !v.IsKnown() {
				result = cty.UnknownVal(cty.Bool)
			} else if v.RawEquals(cty.True) == decisive {
				return cty.BoolVal(decisive), nil
			}
		}
		return result, nil
	}, param("list", cty.List(cty.Bool)))
}

var mapOfLists = cty.Map(cty.List(cty.String))

var transpose = define(mapOfLists, func(args []cty.Value) (cty.Value, error) {
	if !args[0].IsWhollyKnown() {
		return cty.UnknownVal(mapOfLists), nil
	}
	keys := map[string][]cty.Value{}
	for key, list := range args[0].Elements() {
		if list.IsNull() {
			return cty.NilVal, errors.New("the map holds null")
		}
		for _, v := range list.Elements() {
			if v.IsNull() {
				return cty.NilVal, errors.New("a list holds null")
			}
			keys[v.AsString()] = append(keys[v.AsString()], key)
		}
	}
	if len(keys) == 0 {
		return cty.MapValEmpty(cty.List(cty.String)), nil
	}
	out := make(map[string]cty.Value, len(keys))
	for key, list := range keys {
		out[key] = cty.ListVal(list)
	}
	return cty.MapVal(out), nil
}, param("map", mapOfLists))
