package spec_test

import (
	"fmt"
	"maps"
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

func TestATurnCostsTheSameWithACollectionOfAnySize(t *testing.T) {
	inLoop := func(e string) string { return `output "o" { value = [for i, x in local.l : ` + e + "] }" }
	for _, text := range []string{
		`output "o" { value = [distinct(local.l), distinct(local.o)] }`,
		inLoop(`contains(local.l, x) && !contains(local.s, "n${x}") && contains(local.o, { name = x })`),
		inLoop(`contains(keys(local.m), x) && contains(local.o[*].name, x) && contains([for y in local.o : y.name], x)`),
		inLoop(`[index(local.t, x), can(index(local.t, i)), element(local.t, i + 1), slice(local.l, i, i + 1), lookup(local.m, x)]`),
		inLoop(`[length(local.s), setintersection(local.s, [x]), setsubtract([x], local.t), local.l == local.t, try(local.m, {})[x]]`),
		inLoop(`[length(i % 2 == 0 ? local.t : [x]), length(i % 2 == 0 ? {} : local.m), contains(i > 3 ? local.s : [x], x)]`),
		"firewall \"f\" {\nfor_each = local.m\ndisabled = contains(local.t, each.key)\npriority = index(keys(local.m), each.key)" + open + "}",
	} {
		cost := func(n int) float64 { return allocated(func() { load(t, collections(n)+text) }) }
		if ratio := cost(1000) / cost(100); ratio > 12 {
			t.Errorf("ten times the names cost %.1f times as much in %s", ratio, text)
		}
	}
}

func TestALateValueFromAnyLargeLocalCostsTheSame(t *testing.T) {
	const place = "index(local.l, each.key)"
	for _, c := range [][2]string{
		{`{ for v in instance.v : v.name => "${v.internal_ip}/32" }`, `local.ips["demo-v-${each.key}"]`},
		{`{ for v in instance.v : v.name => v.internal_ip }`, `try(local.ips["demo-v-${each.key}"], "10.0.0.1")`},
		{`[for k in local.l : format("%s/32", instance.v[k].internal_ip)]`, `element(local.ips, ` + place + `)`},
		{`zipmap(keys(instance.v), values(instance.v)[*].internal_ip)`, `lookup(local.ips, each.key)`},
		{`tomap(merge({ for k, v in instance.v : k => v.internal_ip }, { z = "10.0.0.1" }))`, `local.ips[each.key]`},
		{`flatten([for k in local.l : [{ ip = instance.v[k].internal_ip }]])`, `local.ips[` + place + `].ip`},
	} {
		cost := func(n int) float64 {
			return allocated(func() {
				s := load(t, collections(n)+"instance \"v\" { for_each = local.m }\nlocals { ips = "+c[0]+" }\n"+
					"firewall \"f\" {\nfor_each = local.m\nsource_ranges = ["+c[1]+"]"+allow+"}")
				for i, rule := range s.Firewalls {
					s.Formulas.Define(fmt.Sprintf("instance.v[%q].internal_ip", rule.Key), fmt.Sprintf("10.40.%d.%d", i/10, i%10))
				}
				for i, rule := range s.Firewalls {
					got, err := schemas.Resolve(s.Formulas.Link(schemas.String(rule.SourceRanges[0])), nil)
					if err != nil || strings.TrimSuffix(fmt.Sprint(got), "/32") != fmt.Sprintf("10.40.%d.%d", i/10, i%10) {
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

func TestASetOfLateValuesIsInTheOrderOfThoseValues(t *testing.T) {
	s := load(t, `instance "a" {}
instance "b" {}
output "o" { value = [for ip in toset([instance.a.internal_ip, instance.b.internal_ip]) : "${ip}"] }`)
	for _, ips := range [][2]string{{"10.0.0.1", "10.0.0.2"}, {"10.0.0.2", "10.0.0.1"}} {
		formulas := maps.Clone(s.Formulas)
		formulas.Define("instance.a.internal_ip", ips[0])
		formulas.Define("instance.b.internal_ip", ips[1])
		got, err := schemas.Resolve(formulas.Link(s.Outputs[0].Value), nil)
		same(t, fmt.Sprint(got, err), "[10.0.0.1 10.0.0.2] <nil>")
	}
}

func TestLargeCollectionsGiveWhatTheLibraryGives(t *testing.T) {
	functions := map[string]function.Function{
		"contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc, "slice": stdlib.SliceFunc,
		"setintersection": stdlib.SetIntersectionFunc, "setsubtract": stdlib.SetSubtractFunc, "setproduct": stdlib.SetProductFunc,
		"concat": stdlib.ConcatFunc, "range": stdlib.RangeFunc, "jsonencode": stdlib.JSONEncodeFunc, "join": stdlib.JoinFunc,
		"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)), "tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
	}
	larges := []string{
		`range(30)`, `toset(range(30))`, `[for i in range(30) : "${i % 7}x"]`, `concat([for i in range(30) : i], ["1", null, 0.5, true])`,
		`[for i in range(30) : { a = i % 3 }]`, `[for i in range(30) : [i % 2]]`, `{ for i in range(30) : "k${i}" => i }`,
	}
	for _, use := range []string{
		`contains(c, x)`, `distinct(concat(c, [x]))`, `element(c, -31)`, `slice(c, 3, 5)`, `slice(c, 3, 99)`, `setintersection([x], c)`,
		`setsubtract([x], c)`, `setsubtract(c, [x])`, `x == 1 ? c : [x]`, `x != 1 ? [] : c`, `x == 1 ? { a = c } : { a = { k = x } }`,
		`x == 1 ? c : { k = x }`, `toset(c)`, `tolist(c)`, `tomap(c)`, `setproduct(c, [x])`, `join(",", c)`,
	} {
		var all []string
		var want list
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
			same(t, load(t, `output "o" { value = [`+strings.Join(all, ",\n")+"] }").Outputs[0].Value, schemas.Value(want))
		})
	}
}

func TestALargeCollectionKeepsItsSecretsAndItsUnknowns(t *testing.T) {
	s := load(t, collections(40)+`instance "a" {}
output "o" { value = [
  index(local.l, "k7"), issensitive(contains(sensitive(local.l), "k1")), issensitive(contains(local.l, "k1")),
  issensitive(index(local.l, sensitive("k2"))), issensitive(contains(concat(local.t, [sensitive("a")]), "b")),
  issensitive(lookup(sensitive(local.m), "k1")), issensitive(element(sensitive(local.t), 1)),
] }
output "p" { value = contains(concat(local.t, [instance.a.internal_ip]), "10.0.0.1") }`)
	same(t, s.Outputs[0].Value, schemas.Value(list{schemas.Int(7), schemas.Bool(true), schemas.Bool(false), schemas.Bool(true), schemas.Bool(true), schemas.Bool(true), schemas.Bool(true)}))
	same(t, schemas.HasPlaceholder(fmt.Sprint(s.Outputs[1].Value)), true)
}
