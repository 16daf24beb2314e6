package lang

import (
	"maps"
	"math"
	"math/big"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/internal/funcs"
)

// Nulls says what becomes of the null entries of a map.
type Nulls bool

// The choices for Block.Tree.
const (
	KeepNulls Nulls = false
	DropNulls Nulls = true
)

// Tree returns an attribute of type Any. A sensitive part is a schemas.Secret, and a late part is a placeholder. It
// reports false if the attribute has no value, or has an error.
func (b *Block) Tree(name string, nulls Nulls) (schemas.Value, bool) {
	f := b.fields[name]
	if f == nil || f.invalid || f.expr.failed && !f.value.IsWhollyKnown() {
		return nil, false
	}
	atApply := func(v cty.Value) (schemas.Value, error) {
		converter := treeConverter{nulls: nulls}
		tree := converter.convert(v, nil)
		if converter.problem != nil {
			return tree, converter.problem
		}
		return tree, nil
	}
	converter := treeConverter{nulls: nulls, unknown: func(path cty.Path, v cty.Value) schemas.Value {
		return schemas.String(postpone(b.Module, lateLeaf{f.expr, b.iteration, Any, path, v}, atApply))
	}}
	tree := converter.convert(f.value, nil)
	if p := converter.problem; p != nil {
		b.Errorf(b.At(name), "%s: %s", name, p.What).Fix("%s", p.Fix)
	}
	return tree, converter.problem == nil
}

// treeConverter turns a cty value into a schemas.Value.
type treeConverter struct {
	nulls   Nulls
	unknown func(path cty.Path, v cty.Value) schemas.Value
	problem *Problem
}

func (c *treeConverter) convert(marked cty.Value, path cty.Path) schemas.Value {
	v, marks := marked.Unmark()
	if marked.HasMark(funcs.Sensitive) {
		marks = maps.Clone(marks)
		delete(marks, funcs.Sensitive)
		return schemas.NewSecret(c.convert(v.WithMarks(marks), path))
	}
	switch t := v.Type(); {
	case !v.IsKnown() || t.IsSetType() && !v.IsWhollyKnown():
		return c.unknown(path, marked)
	case v.IsNull():
		return nil
	case t == cty.Bool:
		return schemas.Bool(v.True())
	case t == cty.String:
		if schemas.HasPlaceholder(v.AsString()) {
			c.problem = NULProblem()
		}
		return schemas.String(v.AsString())
	case t == cty.Number:
		if n, accuracy := v.AsBigFloat().Int64(); accuracy == big.Exact {
			return schemas.Int(n)
		}
		n, _ := v.AsBigFloat().Float64()
		if math.IsInf(n, 0) {
			c.problem = Problemf("use a finite number", "a number is infinite")
		}
		return schemas.Float(n)
	case t.IsMapType() || t.IsObjectType():
		out := make(schemas.Map, v.LengthInt())
		for key, element := range v.Elements() {
			if c.nulls == KeepNulls || !element.IsNull() {
				out[key.AsString()] = c.convert(element.WithMarks(marks), path.Index(key))
			}
		}
		return out
	}
	out := make(schemas.List, 0, v.LengthInt())
	for key, element := range v.Elements() {
		out = append(out, c.convert(element.WithMarks(marks), path.Index(key)))
	}
	return out
}
