package lang_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/lang"
)

func TestALaterInputWins(t *testing.T) {
	m := evaluate(t, files{
		"terraform.tfvars":   "b = \"main\"\nd = \"main\"\ns = \"main\"",
		"a.auto.tfvars.json": `{"d": "auto"}`,
		"my.vars":            "c = \"file\"\nkept = null\no = { name = \"x\" }",
		"main.hcl": `variable "a" { default = "default" }
variable "b" {}
variable "c" {}
variable "d" {}
variable "s" {}
variable "l" { type = list(number) }
variable "o" { type = object({ name = string, size = optional(number, 2) }) }
variable "kept" {
  default  = "default"
  nullable = false
}
output "o" { value = [var.a, var.b, var.c, var.d, var.s, var.l, var.o, var.kept] }
` + secretVar,
	}, func(in *lang.Inputs) {
		in.ReadSaved(map[string]json.RawMessage{"s": []byte(`"saved"`)})
		in.ReadEnviron([]string{"SLIPWAY_VAR_a=env", "SLIPWAY_VAR_b=env", "SLIPWAY_VAR_pw=x", "SLIPWAY_VAR_other=1"})
		in.ReadAutomaticFiles()
		in.ReadFile("my.vars", nil)
		in.Assign("c=x=y")
		in.Assign(`l=[1, "2"]`)
	})
	same(t, printed(m.Diagnostics), "")
	same(t, output(m), "[env main x=y auto saved [1 2] map[name:x size:2] default]")
	given, _ := json.Marshal(m.Inputs.Given())
	same(t, string(given), `{"a":"env","b":null,"c":"x=y","d":null,"kept":"default","l":[1,2],`+
		`"o":{"name":"x","size":2},"pw":null,"s":"saved"}`)
}

func TestABadInputGetsOneErrorThatQuotesNoSecret(t *testing.T) {
	const declaration = "variable \"v\" {\ntype = list(number)\nsensitive = true\ndefault = []\n}"
	for _, c := range []struct{ assignment, file, want string }{
		{assignment: secret, want: "error: a --var has no equals sign"},
		{assignment: "w=" + secret, want: `error: --var sets "w", which the spec does not declare`},
		{assignment: "v=" + secret, want: `main.hcl:1:1: error: the value of "v" from --var cannot be read`},
		{assignment: "v=" + strings.Repeat("[", 200), want: `main.hcl:1:1: error: the value of "v" from --var`},
		{file: "v = " + secret, want: "a.vars:1:5: error"},
		{file: `v = "` + secret + `"`, want: `a.vars:1:5: error: the value of "v" from a.vars has the wrong type`},
		{file: `v = "` + secret, want: "a.vars:1:"},
		{file: `{"v": ` + secret + "}", want: "a.vars:1:"},
		{file: `{"v": ` + strings.Repeat("[", 200), want: "a.vars:1:1: error: this is nested"},
		{file: `w = "` + secret + `"`, want: `a.vars:1:1: warning: the spec does not declare the variable "w"`},
		{file: "\xff", want: "error: the variable file a.vars is neither UTF-8"},
	} {
		m := evaluate(t, files{"main.hcl": declaration, "a.vars": c.file}, func(in *lang.Inputs) {
			if in.ReadFile("a.vars", nil); c.assignment != "" {
				in.Assign(c.assignment)
			}
		})
		if out := printed(m.Diagnostics); len(m.List) != 1 ||
			!strings.HasPrefix(out, c.want) || strings.Contains(out, secret) {
			t.Errorf("%s%s gives\n%s", c.assignment, c.file, out)
		}
	}
}
