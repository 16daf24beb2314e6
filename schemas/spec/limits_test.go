package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/spec"
)

// numbered repeats a format, with 1 to n as its first argument and the number before as its second.
func numbered(format string, n int) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, format, i+1, i)
	}
	return out.String()
}

func TestASpecPastALimitGetsOneErrorThatNamesIt(t *testing.T) {
	if testing.Short() {
		t.Skip("it loads large inputs")
	}
	t.Parallel()
	const (
		deep, large, long = "more than 100 levels", "a value has more than 1,000,000 parts", "more than 3,000,000 steps"
		aliases, many     = "aliases stand for more than 250,000", "more than 50,000 resources"
		locals            = "locals {\nr = range(1000)\ns = format(\"%100000s\", \"\")\nkeys = { for i in local.r : " +
			"\"k${i}\" => i }\n}\n"
	)
	repeat := strings.Repeat
	// Each test has the file m to read.
	value := func(expression, m string) files {
		return files{"a.hcl": base + locals + `output "o" { value = ` + expression + " }\n", "m": m}
	}
	blocks := func(text string) files { return files{"a.hcl": base + locals + text} }
	manifest := func(m string) files { return files{"a.hcl": base + `manifest "m" { files = ["m"] }`, "m": m} }
	laughs := "a0: &a0 [x, x]\n" + numbered("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n", 40)
	for name, c := range map[string]struct {
		files
		want string
	}{
		"file":           {manifest(repeat("#", 32<<20+1)), "m is larger than 32 MiB"},
		"brackets":       {value(repeat("[", 1e6), ""), "a.hcl:13:1: error: this is nested " + deep},
		"interpolations": {value(repeat(`"${`, 1e6), ""), deep},
		"directives": {
			value(`templatefile("m", {})`, "\n"+repeat("%{ if true }", 101)), "m:2: this is nested " + deep,
		},
		"operators":       {value(repeat("!", 1e6)+"true", ""), "more than 1,000 operators"},
		"tokens":          {value("["+repeat("1,", 1e6)+"]", ""), "more than 2,000,000 tokens"},
		"blocks":          {blocks(repeat("locals {}\n", 50_000)), "more than 50,000 blocks"},
		"wrapping locals": {blocks("locals {\nl0 = 1\n" + numbered("l%d = [local.l%d]\n", 101) + "}"), deep},
		"doubling locals": {
			blocks("locals {\nl0 = local.s\n" + numbered("l%d = [local.l%[2]d, local.l%[2]d]\n", 60) + "}"), large,
		},
		"many values": {
			blocks("locals {\n" + numbered("l%d_%d = local.s\n", 700) + "}"), "more than 4,000,000 parts",
		},
		"loops under try": {
			value("try([for a in local.r : [for b in local.r : [for c in local.r : {}]]], 1)", ""), long,
		},
		"template loops": {
			value(`templatefile("m", { r = local.r, s = local.s })`,
				"%{ for a in r }%{ for b in r }x${s}%{ endfor }%{ endfor }"), long,
		},
		"setproduct":       {value("setproduct(local.r, local.r, local.r)", ""), large},
		"split":            {value(`split("", join("", [for i in range(11) : local.s]))`, ""), large},
		"format":           {value(`format("%99999999999s", "")`, ""), large},
		"formatlist":       {value(`formatlist("%s%s", local.s, local.r)`, ""), large},
		"indent":           {value(`indent(99999999999, "a\nb")`, ""), large},
		"join":             {value("join(local.s, local.r)", ""), large},
		"replace":          {value(`replace(local.s, " ", local.s)`, ""), large},
		"replace, pattern": {value(`replace(local.s, "/./", local.s)`, ""), large},
		"number":           {value(`"n${1e99999999}"`, ""), "more than 1,000 digits"},
		"jsondecode":       {value(`jsondecode(file("m"))`, repeat("[", 1e6)), deep},
		"yamldecode":       {value(`yamldecode(file("m"))`, laughs), aliases},
		"for_each":         {blocks(numbered("instance \"i%d_%d\" { for_each = local.keys }\n", 51)), many},
		"dynamic": {
			blocks("firewall \"f\" {\ndynamic \"allow\" {\nfor_each = split(\"\", local.s)\n" +
				"content { protocol = \"tcp\" }\n}\n}"), "more than 75,000 nested blocks",
		},
		"many rows": {
			manifest(configMap + "rows:\n" + repeat("- a: 1\n", 250_000)), "m, document 1, line 1666",
		},
		"many rows in all": {
			manifest(repeat(configMap+"rows: ["+repeat("1,", 400_000)+"]\n---\n", 3)),
			"the documents have more than 1,000,000 values",
		},
		"rows of JSON": {
			manifest(`{"a": [` + repeat("{},", 250_000) + "{}]}"), "this document has more than 500,000 values",
		},
		"a key twice": {
			value(`yamldecode(file("m"))`, "kind: A\nkind: B\n"), "line 2 has a key that its map has already",
		},
		"rows to decode": {
			value(`yamldecode(file("m"))`, repeat("- a: 1\n", 250_001)), "this document has more than 500,000 values",
		},
		"reading on each turn": {value(`[for s in [toset(local.r)] : [for i in local.r : s == [i]]]`, ""), long},
		"aliases":              {manifest(laughs), aliases},
		"long aliases": {
			manifest("a: &a " + repeat("x", 1e6) + "\nb: [*a, *a, *a, *a, *a]"), "m, document 1, line 2: " + aliases,
		},
		"deep YAML":   {manifest(configMap + "data: " + repeat("[", 100) + repeat("]", 100)), deep},
		"deeper JSON": {manifest(repeat(`{"a":`, 1e6)), deep},
		"documents":   {manifest(repeat(configMap+"---\n", 50_001)), "more than 50,000 documents"},
		"items":       {manifest(`{"kind": "List", "items": [` + repeat("{},", 50_000) + "{}]}"), many},
		"variable file": {
			files{"a.hcl": base, "vars": `{"v": ` + repeat("[", 1e6)}, "vars:1:1: error: this is nested " + deep,
		},
	} {
		t.Run(name, func(t *testing.T) {
			options := spec.Options{Dir: write(t, c.files)}
			if c.files["vars"] != "" {
				options.Vars = []spec.Var{{File: "vars"}}
			}
			if _, diags := spec.Load(t.Context(), options); len(diags.List) != 1 ||
				!strings.Contains(printed(diags), c.want) {
				t.Errorf("want only %q, got\n%.2000s", c.want, printed(diags))
			}
		})
	}
}

func TestALargeSpecIsWithinTheLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("it loads large inputs")
	}
	t.Parallel()
	s := mustLoad(t, spec.Options{Dir: write(t, files{"a.hcl": cluster + `
locals {
  rules = {
    for p in setproduct(range(15), range(1000)) :
    format("r%d-%d", p[0], p[1]) => {
      port = 1000 + p[1]
      from = cidrsubnet("10.0.0.0/8", 16, p[0] * 1000 + p[1])
      text = "rule ${p[1]}, ${p[1] / -2}"
    }
  }
}
firewall "f" {
  for_each      = local.rules
  source_ranges = [each.value.from]
  description   = each.value.text
  allow {
    protocol = "TCP"
    ports    = [each.value.port]
  }
}`})})
	same(t, len(s.Firewalls), 15_000)
	same(t, s.Firewalls[1].Description, "rule 1, -0.5")
	same(t, s.Firewalls[1].Allow, []spec.Traffic{{Protocol: "tcp", Ports: []string{"1001"}}})
}

// FuzzLoad checks that any text gives a spec or an error, and never both or neither.
func FuzzLoad(f *testing.F) {
	for _, seed := range []string{
		everyBlock, yamlManifest(configMap),
		`output "o" { value = [for k, v in { a = [1] } : "${k}%{ for n in v[*] }${n}%{ endfor }" if can(v[0])] }`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, diags := spec.Load(t.Context(), spec.Options{Dir: write(t, files{"a.hcl": base, "b.hcl": text})})
		if out := printed(diags); (s == nil) != diags.HasErrors() {
			t.Errorf("%q gives\n%s", text, out)
		}
	})
}
