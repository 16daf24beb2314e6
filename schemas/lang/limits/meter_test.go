package limits_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
)

func parse(t *testing.T, expr string) hclsyntax.Expression {
	t.Helper()
	syntax, diags := hclsyntax.ParseExpression([]byte(expr), "", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return syntax
}

func scope() *hcl.EvalContext {
	return &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: map[string]function.Function{
		"range": stdlib.RangeFunc, "contains": stdlib.ContainsFunc, "join": stdlib.JoinFunc, "upper": stdlib.UpperFunc,
		"format": stdlib.FormatFunc, "length": stdlib.LengthFunc, "try": tryfunc.TryFunc,
		"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	}}
}

func TestAWatchedExpressionKeepsItsValue(t *testing.T) {
	for _, expr := range []string{
		`[for i in range(30) : contains(range(0, 60, 2), i)]`,
		`[for l in [[for i in range(30) : "${i}x"]] : [for i in range(2) : join("-", l)]]`,
		`{ for i in range(30) : "k${i}" => -i + 0.5 if i % 2 == 0 }`,
		`[for i in range(3) : i == 1 ? [for j in range(30) : j] : []]`,
		`[for i in range(3) : try({ a = [{ b = i }] }.a[*].b[i], (i))]`,
		`["${0.5} ${-1} ${1e20}", length(toset(range(30))), format("%d%d", [1, 2]...)]`,
	} {
		var meter limits.Meter
		got, diags := meter.Evaluate(meter.Watch(parse(t, expr)), scope())
		if want, _ := parse(t, expr).Value(scope()); diags.HasErrors() || !got.RawEquals(want) {
			t.Errorf("%s is %#v (%v), want %#v", expr, got, diags, want)
		}
	}
}

func TestAnOperationOnALargeValueRunsOnce(t *testing.T) {
	ctx, calls := scope(), 0
	ctx.Functions["count"] = function.New(&function.Spec{
		Params: []function.Parameter{{Type: cty.List(cty.Number)}},
		Type:   function.StaticReturnType(cty.Number),
		Impl: func([]cty.Value, cty.Type) (cty.Value, error) {
			calls++
			return cty.Zero, nil
		},
	})
	var meter limits.Meter
	_, diags := meter.Evaluate(meter.Watch(parse(t, `[for i in range(10) : count(range(100))]`)), ctx)
	if diags.HasErrors() || calls != 1 {
		t.Errorf("it ran %d times: %v", calls, diags)
	}
}

func TestTheMeterEndsAnExpressionThatExceedsALimit(t *testing.T) {
	for expr, want := range map[string]string{
		`try([for i in range(1000) : "x${text}"], 1)`:       "more than 3,000,000 steps",
		`[for i in range(1000) : text]`:                     "more than 1,000,000 parts",
		`1e2000`:                                            "more than 1,000 digits",
		strings.Repeat("[", 101) + strings.Repeat("]", 101): "more than 100 levels",
	} {
		var meter limits.Meter
		ctx := scope()
		ctx.Variables["text"] = cty.StringVal(strings.Repeat("x", 100_000))
		_, diags := meter.Evaluate(meter.Watch(parse(t, expr)), ctx)
		if len(diags) != 1 || diags[0] != meter.Refusal() || !strings.Contains(diags[0].Summary, want) {
			t.Errorf("%.50s gives %v, want %s", expr, diags, want)
		}
	}
}

func TestAnUnknownIsDerivedFromItsOrigin(t *testing.T) {
	for expr, want := range map[string]cty.Value{
		`[upper("${a}/32"), "${b}"][0]`: cty.StringVal("X/32"),
		`"${a}${b}"`:                    cty.NilVal, // b has no value
		`toset([a, "y"])`:               cty.NilVal, // the value of a decides the order
	} {
		var meter limits.Meter
		ctx, syntax := scope(), meter.Watch(parse(t, expr))
		ctx.Variables["a"], ctx.Variables["b"] = meter.Late("a"), meter.Late("b")
		unknown, _ := meter.Evaluate(syntax, ctx)
		meter.Finish()
		got, ok := meter.Derivation(map[string]string{"a": "x"}, ctx).Of(unknown, syntax)
		if ok != (want != cty.NilVal) || ok && !got.RawEquals(want) {
			t.Errorf("%s is %#v, %t", expr, got, ok)
		}
	}
}

func TestTextsAreMeasuredBeforeTheyAreParsed(t *testing.T) {
	const deep = "nested more than 100 levels"
	doubling := "a0: &a0 [x, x]\n"
	for i := range 30 {
		doubling += fmt.Sprintf("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n", i+1, i)
	}
	var nested schemas.Value
	for range 51 {
		nested = schemas.List{schemas.Map{"a": nested}}
	}
	for i, c := range []struct {
		err  *limits.Error
		want string
	}{
		{limits.JSON(`{"a": ["[[[\"[[", 1]}`), ""},
		{limits.JSON("\n" + strings.Repeat("[", 101)), "2: this is " + deep},
		{limits.JSON(strings.Repeat(",", 1_000_001)), "more than 1,000,000 parts"},
		{new(limits.YAML).Aliases("a: &a 1\nb: *a"), ""},
		{new(limits.YAML).Aliases(doubling), "aliases stand for more than 250,000 values"},
		{new(limits.YAML).Count(strings.Repeat("- a: 1\n", 250_000)), "more than 500,000 values"},
		{new(limits.Syntax).Config(strings.Repeat("!", 1001)), "more than 1,000 operators"},
		{new(limits.Syntax).Config(strings.Repeat("a {}\n", 50_001)), "50001: the spec has more than 50,000 blocks"},
		{new(limits.Syntax).Template(strings.Repeat("%{ if a }", 101)), deep},
		{limits.Parsed(nested, nil), deep},
		{limits.Value(1, 16_000_000), "more than 1,000,000 parts"},
	} {
		var got string
		if c.err != nil {
			got = fmt.Sprint(c.err.Line, ": ", c.err)
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("case %d gives %q, want %q", i, got, c.want)
		}
	}
}
