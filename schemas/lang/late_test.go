package lang_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
)

const hosts = `host "a" {}
host "m" { for_each = toset(["x", "y"]) }
`

var known = map[string]string{
	"site.endpoint": "https://site", "host.a.ip": "10.40.0.2",
	`host.m["x"].ip`: "10.40.0.3", `host.m["y"].ip`: "10.40.0.4",
}

func TestLateValuesWaitForJustWhatTheyUse(t *testing.T) {
	const declarations = hosts + `locals {
  both    = { ip = host.a.ip, url = site.endpoint }
  ips     = { for k, m in host.m : k => "${m.ip}/32" }
  byName  = { for m in host.m : m.name => m.ip }
  other   = { x = "y", y = "x" }
  swapped = { for k, v in local.other : k => host.m[v].ip }
  texts   = tomap({ a = "x", b = "y" })
}
host "b" { metadata = { peer = local.both.ip } }
`
	symbols := strings.NewReplacer("A", "host.a.ip", "X", `host.m["x"].ip`, "Y", `host.m["y"].ip`)
	for _, c := range []struct{ expr, plan, final string }{
		{`"${host.a.ip}/32"`, "late(A)", "10.40.0.2/32"},
		{`local.both.ip`, "late(A)", "10.40.0.2"},
		{`[host.a.name, local.both.url]`, "[a late(site.endpoint)]", "[a https://site]"},
		{`[for i in host.m : i.ip]`, "[late(X) late(Y)]", "[10.40.0.3 10.40.0.4]"},
		{`values(host.m)[*].ip`, "[late(X) late(Y)]", "[10.40.0.3 10.40.0.4]"},
		{`merge(local.both, { url = 1 })`, "map[ip:late(A) url:1]", "map[ip:10.40.0.2 url:1]"},
		{`length(split(".", host.a.ip))`, "late(A)", "4"},
		{`try(host.a.ip, "none")`, "late(A)", "10.40.0.2"},
		{`toset([host.m["y"].ip, host.m["x"].ip])`, "late(X Y)", "[10.40.0.3 10.40.0.4]"},
		{`[for part in split("0.0", host.a.ip) : "${part}${host.m["x"].ip}"][1]`, "late(A X)", ".210.40.0.3"},
		{`split("40", host.a.ip)[1]`, "late(A)", ".0.2"}, // it fails with the sample values
		{`host.b.metadata.peer`, "late(A)", "10.40.0.2"},
		{`host.m[lower("Y")].ip`, "late(Y)", "10.40.0.4"},
		{`"${host.m[lower("Y")].ip} of ${length(host.m)}"`, "late(Y)", "10.40.0.4 of 2"},
		{`host.m[host.a.ip == "" ? "x" : "y"].name`, "late(A)", "m-y"},
		{`[for host in [{ m = { x = 1 } }] : host.m[lower("X")]]`, "[1]", "[1]"},
		{`"${local.ips[lower("X")]} ${local.ips.y}"`, "late(X Y)", "10.40.0.3/32 10.40.0.4/32"},
		{`try(local.ips[lower("Z")], local.ips.x)`, "late(X)", "10.40.0.3/32"},
		{`try(local.byName["m-y"], "none")`, "late(Y)", "10.40.0.4"},
		{`[lookup(local.ips, "x", ""), lookup(local.ips, "z", "none")]`, "[late(X) none]", "[10.40.0.3/32 none]"},
		{`local.swapped[lower("X")]`, "late(Y)", "10.40.0.4"},
		{`[lookup(local.texts, "a"), lookup(local.texts, "z", 2)]`, "[x 2]", "[x 2]"},
	} {
		t.Run(c.expr, func(t *testing.T) {
			m := load(t, declarations+`output "o" { value = `+c.expr+` }`)
			same(t, output(m), symbols.Replace(c.plan))
			same(t, applied(m.Formulas, m.Outputs[0].Value, known), c.final)
		})
	}
}

func TestALateElementIsCheckedOnceKnown(t *testing.T) {
	m := load(t, hosts+`rule "r" {
  for_each = host.m
  sources  = ["Fixed", try(each.value.ip, "none"), "A ${site.endpoint}"]
}`)
	sources := schemas.Strings(m.Node("rule.r").Blocks[1].Texts("sources")...)
	same(t, show(m.Formulas, sources), `[fixed late(host.m["y"].ip) late(site.endpoint)]`)
	same(t, applied(m.Formulas, sources[1], known), "10.40.0.4")
	same(t, applied(m.Formulas, sources[2], known), `main.hcl:5: sources: "A https://site" has a space; remove it`)
}

func TestASetOfLateValuesIsInTheOrderOfThoseValues(t *testing.T) {
	m := load(t, hosts+`output "o" { value = [for ip in toset(values(host.m)[*].ip) : "${ip}"] }`)
	for _, ips := range [][2]string{{"10.0.0.1", "10.0.0.2"}, {"10.0.0.2", "10.0.0.1"}} {
		known := map[string]string{`host.m["x"].ip`: ips[0], `host.m["y"].ip`: ips[1]}
		same(t, applied(m.Formulas, m.Outputs[0].Value, known), "[10.0.0.1 10.0.0.2]")
	}
}

func TestAPreviewHasOnlyTextThatNoLateValueChanges(t *testing.T) {
	for expr, want := range map[string][]string{
		`"from ${host.a.ip} to ${site.endpoint}."`: {"from ", " to ", "."},
		`"sum ${md5(host.a.ip)}"`:                  nil,
		`host.a.ip`:                                nil,
	} {
		m := load(t, hosts+`output "o" { value = `+expr+` }`)
		same(t, m.Formulas["#0"].Sketch().Preview.Known, want)
	}
}

func TestSensitiveValuesBecomeSecrets(t *testing.T) {
	for settings, want := range map[string]string{
		"sensitive = true\nvalue = [1, var.pw]":   "secret([1 hunter2])",
		"value = nonsensitive(length(var.pw))":    "7",
		"value = null":                            "<nil>",
		"value = { a = null, b = 1.5, c = true }": "map[a:<nil> b:1.5 c:true]",
	} {
		same(t, output(load(t, secretVar+"output \"o\" {\n"+settings+"\n}")), want)
	}
	m := load(t, secretVar+`host "a" { extra = { a = var.pw, b = 1, c = null } }`)
	tree, _ := m.Node("host.a").Blocks[0].Tree("extra", lang.DropNulls)
	same(t, show(nil, tree), "map[a:secret(hunter2) b:1]")
}

func TestATemplateRendersWithOtherValues(t *testing.T) {
	m := load(t, hosts+secretVar+`locals { n = sensitive([1, true]) }
host "b" { extra = "${host.a.ip} ${var.pw} ${local.n[0]} ${local.n[1]}" }
host "c" { extra = [] }`)
	template, _ := m.Node("host.b").Blocks[0].Template("extra")
	same(t, template.Symbols, []string{"host.a.ip"})
	same(t, fmt.Sprintln(template.Render(known, "")), "10.40.0.2 hunter2 1 true true <nil>\n")
	same(t, fmt.Sprintln(template.Render(template.SampleValues(1), "fake")), "11.0.0.100 fake 5 false true <nil>\n")
	_, isText := m.Node("host.c").Blocks[0].Template("extra")
	same(t, isText, false)
}
