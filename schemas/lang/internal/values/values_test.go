package values_test

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/slipway-dev/slipway/schemas/lang/internal/values"
)

func parse(t *testing.T, expr string) hclsyntax.Expression {
	t.Helper()
	syntax, diags := hclsyntax.ParseExpression([]byte(expr), "", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return syntax
}

var functions = map[string]function.Function{
	"contains": stdlib.ContainsFunc, "element": stdlib.ElementFunc, "slice": stdlib.SliceFunc,
	"lookup": stdlib.LookupFunc, "setintersection": stdlib.SetIntersectionFunc, "setsubtract": stdlib.SetSubtractFunc,
	"toset":  stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
	"tomap":  stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
}

func value(t *testing.T, expr string) cty.Value {
	t.Helper()
	v, diags := parse(t, expr).Value(&hcl.EvalContext{Functions: functions})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return v
}

func TestConvertGivesWhatCtyGives(t *testing.T) {
	for _, expr := range []string{
		`[]`, `[1, "a"]`, `[1, null]`, `[[1], ["a", 2]]`, `[1, []]`, `{ a = 1, b = "x" }`, `{ a = [1], b = [] }`, `1`,
	} {
		for _, typeExpr := range []string{
			"list(string)", "list(any)", "set(number)", "list(list(string))", "map(any)", "map(list(number))",
			"object({ a = list(string) })", "tuple([list(any), list(any)])",
		} {
			typ, _ := typeexpr.TypeConstraint(parse(t, typeExpr))
			got, gotErr := values.Convert(value(t, expr), typ)
			want, wantErr := convert.Convert(value(t, expr), typ)
			if (gotErr == nil) != (wantErr == nil) || gotErr == nil && !got.RawEquals(want) {
				t.Errorf("%s as %s is %#v (%v), want %#v (%v)", expr, typeExpr, got, gotErr, want, wantErr)
			}
		}
	}
}

func TestNarrowShrinksAnArgumentAndKeepsTheResult(t *testing.T) {
	for _, c := range []struct {
		function, args string
		at, length     int
	}{
		{"contains", `[1, 2, 3], 2`, 0, 1},
		{"contains", `[1, 2, 3], "2"`, 0, 0},
		{"contains", `[{ a = [0.5] }, { a = [true] }, null], { a = [true] }`, 0, 1},
		{"element", `[1, 2, 3], 4`, 0, 1},
		{"slice", `tolist([1, 2, 3]), 1, 3`, 0, 2},
		{"lookup", `{ a = 1, b = 2 }, "b", 0`, 0, 1},
		{"lookup", `{ a = 1, b = 2 }, "c", 0`, 0, 0},
		{"lookup", `tomap({ a = 1, b = 2 }), "b", 0`, 0, 1},
		{"lookup", `tomap({ a = 1, b = 2 }), "c", 0`, 0, 0},
		{"setintersection", `toset([1, 2, 3]), toset([2, 9])`, 0, 1},
		{"setintersection", `toset([1, 2, 3]), toset(["2"])`, 0, 3},
		{"setsubtract", `toset([9]), toset([1, 2, 3])`, 1, 0},
		{"setsubtract", `toset([1, 2, 3]), toset([2])`, 0, 3},
	} {
		args := value(t, "["+c.args+"]").AsValueSlice()
		want, _ := functions[c.function].Call(args)
		values.NewCollection(args[c.at]).Narrow(c.function, args, c.at)
		got, err := functions[c.function].Call(args)
		if length := args[c.at].LengthInt(); err != nil || !got.RawEquals(want) || length != c.length {
			t.Errorf("%s(%s) reads %d elements, and gives %#v (%v), want %#v", c.function, c.args, length,
				got, err, want)
		}
	}
}

func TestWidenedFollowsTheOtherBranch(t *testing.T) {
	for _, c := range [][3]string{
		{`[1]`, `[]`, "list(any)"},
		{`{ a = 1 }`, `{ b = 1 }`, "map(any)"},
		{`{ a = [1] }`, `{ a = [] }`, "object({a=list(any)})"},
		{`[{ a = 1 }]`, `[{}]`, "tuple([map(any)])"},
		{`[1]`, `1`, "any"},
	} {
		if got := typeexpr.TypeString(values.Widened(value(t, c[0]).Type(), value(t, c[1]).Type())); got != c[2] {
			t.Errorf("%s beside %s becomes %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

// Identity reads one of cty's private fields, so this also guards against a change in cty.
func TestIdentityTellsAValueFromAnEqualOne(t *testing.T) {
	for _, expr := range []string{`[1]`, `{ a = 1 }`, `toset([1])`, `"a${1}"`} {
		a, b := value(t, expr), value(t, expr)
		held := cty.TupleVal([]cty.Value{a}).Index(cty.Zero)
		if values.Identity(a) != values.Identity(held) || values.Identity(a) == values.Identity(b) {
			t.Errorf("%s has the IDs %v, %v and %v", expr, values.Identity(a), values.Identity(held),
				values.Identity(b))
		}
	}
}
