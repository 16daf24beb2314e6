package lang_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/slipway-dev/slipway/schemas"
)

// numbered repeats a format, with 1 to n as its first argument and the number before as its second.
func numbered(format string, n int) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, format, i+1, i)
	}
	return out.String()
}

// allocated returns the bytes that some work takes. Unlike time, they do not depend on what else the machine is doing.
func allocated(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

// collections declares n names as a list, a tuple, a set, a map and a tuple of objects.
func collections(n int) string {
	return `locals {
l = split(" ", "` + strings.TrimSpace(numbered("k%[2]d ", n)) + `")
t = [for x in local.l : x]
s = toset(local.l)
m = { for x in local.l : x => x }
o = [for x in local.l : { name = x }]
}
`
}

const allow = "\nallow { protocol = \"tcp\" }\n"

func TestAnIterationCostsTheSameWithACollectionOfAnySize(t *testing.T) {
	if testing.Short() {
		t.Skip("it loads large inputs")
	}
	inLoop := func(e string) string { return `output "o" { value = [for i, x in local.l : ` + e + "] }" }
	for _, text := range []string{
		`output "o" { value = [distinct(local.l), distinct(local.o)] }`,
		inLoop(`contains(local.l, x) && !contains(local.s, "n${x}") && contains(local.o, { name = x })`),
		inLoop(
			`contains(keys(local.m), x) && contains(local.o[*].name, x) && contains([for y in local.o : y.name], x)`),
		inLoop(`[index(local.t, x), can(index(local.t, i)), element(local.t, i + 1)]`),
		inLoop(`[slice(local.l, i, i + 1), lookup(local.m, x)]`),
		inLoop(`[length(local.s), setintersection(local.s, [x]), setsubtract([x], local.t)]`),
		inLoop(`[local.l == local.t, try(local.m, {})[x]]`),
		inLoop(`[length(i % 2 == 0 ? local.t : [x]), length(i % 2 == 0 ? {} : local.m)]`),
		inLoop(`[contains(i > 3 ? local.s : [x], x)]`),
		"rule \"f\" {\nfor_each = local.m\ndisabled = contains(local.t, each.key)\n" +
			"priority = index(keys(local.m), each.key)" + allow + "}",
	} {
		cost := func(n int) float64 { return allocated(func() { load(t, collections(n)+text) }) }
		if ratio := cost(1000) / cost(100); ratio > 12 {
			t.Errorf("ten times the names cost %.1f times as much in %s", ratio, text)
		}
	}
}

func TestALateValueFromAnyLargeLocalCostsTheSame(t *testing.T) {
	if testing.Short() {
		t.Skip("it loads large inputs")
	}
	const place = "index(local.l, each.key)"
	for _, c := range [][2]string{
		{`{ for v in host.v : v.name => "${v.ip}/32" }`, `local.ips["v-${each.key}"]`},
		{`{ for v in host.v : v.name => v.ip }`, `try(local.ips["v-${each.key}"], "10.0.0.1")`},
		{`[for k in local.l : format("%s/32", host.v[k].ip)]`, `element(local.ips, ` + place + `)`},
		{`zipmap(keys(host.v), values(host.v)[*].ip)`, `lookup(local.ips, each.key)`},
		{`tomap(merge({ for k, v in host.v : k => v.ip }, { z = "10.0.0.1" }))`, `local.ips[each.key]`},
		{`flatten([for k in local.l : [{ ip = host.v[k].ip }]])`, `local.ips[` + place + `].ip`},
	} {
		cost := func(n int) float64 {
			return allocated(func() {
				m := load(t, collections(n)+"host \"v\" { for_each = local.m }\nlocals { ips = "+c[0]+" }\n"+
					"rule \"f\" {\nfor_each = local.m\nsources = ["+c[1]+"]"+allow+"}")
				for i, rule := range m.Node("rule.f").Blocks {
					m.Formulas.Define(fmt.Sprintf("host.v[%q].ip", rule.Key), fmt.Sprintf("10.40.%d.%d", i/10, i%10))
				}
				for i, rule := range m.Node("rule.f").Blocks {
					got, err := schemas.Resolve(m.Formulas.Link(schemas.String(rule.Texts("sources")[0])), nil)
					if err != nil ||
						strings.TrimSuffix(fmt.Sprint(got), "/32") != fmt.Sprintf("10.40.%d.%d", i/10, i%10) {
						t.Fatalf("%s at %s: %v, %v", c[0], rule.Key, got, err)
					}
				}
			})
		}
		if ratio := cost(400) / cost(40); ratio > 12 {
			t.Errorf("ten times the machines cost %.1f times as much with %s", ratio, c[0])
		}
	}
}

func TestLargeCollectionsGiveWhatTheLibraryGives(t *testing.T) {
	if testing.Short() {
		t.Skip("it loads large inputs")
	}
	functions := map[string]function.Function{
		"contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc,
		"slice":           stdlib.SliceFunc,
		"setintersection": stdlib.SetIntersectionFunc, "setsubtract": stdlib.SetSubtractFunc,
		"setproduct": stdlib.SetProductFunc,
		"concat":     stdlib.ConcatFunc, "range": stdlib.RangeFunc, "jsonencode": stdlib.JSONEncodeFunc,
		"join":   stdlib.JoinFunc,
		"toset":  stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"tomap":  stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
	}
	larges := []string{
		`range(30)`, `toset(range(30))`, `[for i in range(30) : "${i % 7}x"]`,
		`concat([for i in range(30) : i], ["1", null, 0.5, true])`,
		`[for i in range(30) : { a = i % 3 }]`, `[for i in range(30) : [i % 2]]`,
		`{ for i in range(30) : "k${i}" => i }`,
	}
	for _, use := range []string{
		`contains(c, x)`, `distinct(concat(c, [x]))`, `element(c, -31)`, `slice(c, 3, 5)`, `slice(c, 3, 99)`,
		`setintersection([x], c)`,
		`setsubtract([x], c)`, `setsubtract(c, [x])`, `x == 1 ? c : [x]`, `x != 1 ? [] : c`,
		`x == 1 ? { a = c } : { a = { k = x } }`,
		`x == 1 ? c : { k = x }`, `toset(c)`, `tolist(c)`, `tomap(c)`, `setproduct(c, [x])`, `join(",", c)`,
	} {
		var all []string
		var want schemas.List
		for _, large := range larges {
			for _, x := range []string{`1`, `"1"`, `"1x"`, `0.5`, `null`, `{ a = 1 }`, `[1]`} {
				text := "jsonencode([for c in [" + large + "] : [for x in [" + x + ", " + x + "] : " + use + "]])"
				e, _ := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
				result, diags := e.Value(&hcl.EvalContext{Functions: functions})
				if diags.HasErrors() {
					result = cty.StringVal("error")
				} else if !result.IsKnown() { // as for a null of no type
					continue
				}
				all, want = append(all, `try(`+text+`, "error")`), append(want, schemas.String(result.AsString()))
			}
		}
		t.Run(use, func(t *testing.T) {
			same(t, load(t, `output "o" { value = [`+strings.Join(all, ",\n")+"] }").Outputs[0].Value,
				schemas.Value(want))
		})
	}
}

func TestALargeCollectionKeepsItsSecretsAndItsUnknowns(t *testing.T) {
	m := load(t, collections(40)+`host "a" {}
output "o" { value = [
  index(local.l, "k7"), issensitive(contains(sensitive(local.l), "k1")), issensitive(contains(local.l, "k1")),
  issensitive(index(local.l, sensitive("k2"))), issensitive(contains(concat(local.t, [sensitive("a")]), "b")),
  issensitive(lookup(sensitive(local.m), "k1")), issensitive(element(sensitive(local.t), 1)),
] }
output "p" { value = contains(concat(local.t, [host.a.ip]), "10.0.0.1") }`)
	same(t, output(m), "[7 true false true true true true]")
	same(t, show(m.Formulas, m.Outputs[1].Value), "late(host.a.ip)")
}

func TestALateValueCostsTheSameAmongAnyNumberOfOthers(t *testing.T) {
	if testing.Short() {
		t.Skip("it loads large inputs")
	}
	const (
		fleet = "host \"m\" { for_each = local.keys }\n"
		rules = fleet + "rule \"f\" {" + allow
	)
	for name, c := range map[string]struct{ once, repeated string }{
		"by index":       {once: rules + "for_each = local.keys\nsources = [host.m[each.value].ip]\n}"},
		"over the block": {once: rules + "for_each = host.m\nsources = [each.value.ip]\n}"},
		"through a local": {once: rules + "for_each = local.keys\nsources = [lookup(local.ips, each.key)]\n}\n" +
			"locals { ips = { for k, v in local.keys : k => host.m[v].ip } }"},
		"by written key": {fleet, "rule \"f%[1]d\" { # %[2]d" + allow + "sources = [host.m[\"k%[1]d\"].ip]\n}\n"},
		"in a chain":     {`host "i0" {}`, "host \"i%[2]d\" { metadata = { a = host.i%[1]d.ip } }\n"},
	} {
		cost := func(n int) float64 {
			var keys, blocks strings.Builder
			for i := range n {
				if fmt.Fprintf(&keys, "k%d = \"k%[1]d\"\n", i); c.repeated != "" {
					fmt.Fprintf(&blocks, c.repeated, i, i+1)
				}
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			m := load(t, "locals {\nkeys = {\n"+keys.String()+"}\n}\n"+c.once+"\n"+blocks.String())
			same(t, len(m.Formulas), n)
			for _, formula := range m.Formulas {
				if value, err := formula.Compute([]string{"10.40.0.9"}); err != nil ||
					!strings.HasPrefix(fmt.Sprint(value), "10.40.0.9") {
					t.Fatalf("%s: %v, %v", name, value, err)
				}
			}
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		if ratio := cost(500) / cost(50); ratio > 14 {
			t.Errorf("%s: ten times the resources cost %.1f times as much", name, ratio)
		}
	}
}
