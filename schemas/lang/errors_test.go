package lang_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas/lang"
)

const (
	secret    = "hunter2"
	secretVar = "variable \"pw\" {\nsensitive = true\ndefault = \"" + secret + "\"\n}\n"
)

func TestEachMistakeGetsOneErrorWithAPlaceAndAFix(t *testing.T) {
	value := func(expr string) string { return `output "o" { value = ` + expr + " }" }
	host := func(body string) string { return "host \"a\" {\n" + body + "\n}\n" }
	variable := func(body string) string { return "variable \"v\" {\n" + body + "\n}\n" }
	dynamic := func(body string) string { return host("dynamic \"disk\" {\n" + body + "\n}") }
	const content = "for_each = [1]\ncontent {}\n"
	// The error is at the mark ».
	for _, c := range []struct{ text, summary, fix string }{
		// Declarations
		{"»hots \"a\" {}\n" + value("host.a.name"), `no block type "hots"`, `did you mean "host"?`},
		{`»zebra {}`, `no block type "zebra"`, "use one of host, module, output, rule, site, variable, moved, locals"},
		{"host \"a\" {}\n»host \"a\" {}", "already declared at main.hcl:1", "rename or remove"},
		{"site {}\n»site {}", "already declared", "keep one site"},
		{"locals { a = 1 }\nlocals { »a = 2 }", "already declared", "rename or remove"},
		{"locals {\n»a {}\n}", "holds no blocks", "a = { ... }"},
		{`locals »"a" {}`, "takes no label", "locals {"},
		{`host »"1a" {}`, "not a valid label", "start with a letter"},
		{`»host {}`, "takes one label", `host "NAME"`},
		{`site »"a" {}`, "takes no label", "site {"},
		{host("name = \"a\"\n»name = \"b\""), "redefined", "remove one"},
		{value("host.b.name") + "\nhost \"a\" { name = »}\nhost \"b\" {}", "invalid expression", "syntax"},
		{"locals {\na = »<<-EOT \nb\nEOT\n}", "invalid expression", "remove the space at the end of this line"},
		{"»pw = \"" + secret + "\"", "outside any block", "does not end in .hcl"},
		{"»\xff", "neither UTF-8", "save it as UTF-8"},

		// Settings
		{host("»sise = 1"), `no attribute "sise"`, `did you mean "size"?`},
		{host("»bot {}"), `no block "bot"`, `did you mean "boot"?`},
		{host("for_each = {}\n»tag = []"), "tag", `did you mean "tags"?`},
		{host("»count = 2"), "count", "use for_each"},
		{host("»floppy = true"), "is gone", "use disk"},
		{host("»boot = {}"), "is a block", "without ="},
		{host("»metadata {}"), "is an attribute", "metadata = "},
		{host("boot {}\n»boot {}"), "more than one boot", "keep one"},
		{host(`»boot "a" {}`), "takes no label", `remove "a"`},
		{host("»disk {}"), "takes one label", `disk "NAME"`},
		{"rule \"a\" {\n»allow {}\n}", "allow needs protocol", "such as tcp"},
		{"rule \"a\" {\nallow { »protokol = 1 }\n}", "no attribute", `"protocol"`},
		{host(`tags = »"x"`), "wrong type", `list(string), as in ["a", "b"]`},
		{host(`tags = ["a", »"b c"]`), `tags: "b c" has a space`, "remove it"},
		{host(`tags = [»null]`), "holds null", "no nulls"},
		{host(`tags = »[1, 2, 3]`), "has 3 elements", "remove some"},
		{host(`metadata = { »"a b" = 1 }`), `metadata: "a b" has a space`, "remove it"},
		{host(`name = »"\u0000"`), "NUL", "base64encode"},
		{value(`»"\u0000<@key pki.ca\u0000>"`), "NUL", "base64encode"},

		// for_each and dynamic
		{host(`for_each = »["x"]`), "is a list", "toset()"},
		{host(`for_each = »1`), "not a collection", "map or a set"},
		{host(`for_each = »toset([1])`), "not text", "strings"},
		{host("»dynamic {}"), "takes one label", `dynamic "BLOCK"`},
		{host("»dynamic \"boot\" { for_each = [] }"), "exactly one content block", "for_each"},
		{dynamic(content + "labels = []\niterator = »\"i\""), "not a name", "without quotes"},
		{dynamic(content + "»labels = []"), "takes one label", "labels = [NAME]"},

		// References
		{variable("default = 1") + value("»var.w"), "var.w is not declared", "did you mean var.v?"},
		{value("site».endpiont"), `no attribute "endpiont"`, `did you mean "endpoint"?`},
		{value("»sit.name"), "nothing named", `did you mean "site"?`},
		{value("»host"), "as a whole", "host.NAME"},
		{value("»each.key"), "each is not available", "for_each"},
		{value(`»uper("a")`), "no function", `did you mean "upper"?`},
		{value("»timestamp()"), "no function", "time"},
		{value("[1]»[2]"), "invalid index", "try()"},
		{value(`»file("../../../../../../../etc/passwd")`), "outside the spec's repository", "move the file"},
		{host(`for_each = { x = 1 }`) + value("host.a».name"), "needs a key", `host.a["KEY"].name`},
		{"locals { l = »host.a.name }\n" + host("name = local.l"), "host.a -> local.l -> host.a", "remove one"},
		{host("depends_on = [»host.a]"), "host.a -> host.a", "remove one"},
		{host(`depends_on = [»"site"]`), "not a block", "list blocks"},
		{host("depends_on = [»site.endpoint]"), "not a block", "write site"},
		{host("depends_on = »site"), "not a list", "list blocks"},

		// Variables
		{"»" + variable("") + host("size = var.v"), "has no value", "--var v=VALUE, set SLIPWAY_VAR_v"},
		{"»" + variable("default = null\nnullable = false"), "not nullable", "give it a value"},
		{variable(`type = »"string"`), "invalid type", "without quotes"},
		{variable("type = number\ndefault = »\"a\""), "wrong type", "number"},
		{
			variable("default = -1\nvalidation {\ncondition = »var.v > 0\nerror_message = \"Be positive.\"\n}"),
			"fails its validation", "Be positive.",
		},
		{variable("default = 1\nvalidation {\ncondition = »[]\nerror_message = 1\n}"), "true or false", "compare"},

		// Late values
		{host("for_each = »toset([site.endpoint])"), "not known until apply", "fixed keys"},
		{host("name = »lower(site.endpoint)"), "not known until apply", "site.endpoint"},
		{`rule "a" { sources = »split(",", site.endpoint) }`, "number of elements", "write out"},

		// Sensitive values
		{secretVar + host(`metadata = »{ pw = "x${var.pw}" }`), "sensitive", "no secrets"},
		{secretVar + host("for_each = »toset([var.pw])"), "sensitive", "nonsensitive"},
		{secretVar + value("»[var.pw]"), "sensitive", "sensitive = true"},
		{secretVar + "locals { a = var.pw }\n" + value("tonumber(»local.a)"), "hidden", "arguments"},
		{variable("sensitive = true\ntype = number\ndefault = »\"" + secret + "\""), "wrong type", "number"},
		{host(`name = »sensitive("` + secret + `")`), "sensitive", "no secrets"},
		{host(`extra = { kind = "Secret", data = { a = »` + secret + ` } }`), "nothing named", "quotes"},
		{host(`extra = { kind = "Secret", a = "` + secret + `", b = »var.none }`), "var.none", "declare it"},
	} {
		before, after, _ := strings.Cut(c.text, "»")
		line, column := strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n")
		m := evaluate(t, files{"main.hcl": before + after})
		out := printed(m.Diagnostics)
		if len(m.List) != 1 || !strings.HasPrefix(out, fmt.Sprintf("main.hcl:%d:%d: error: ", line, column)) ||
			!strings.Contains(m.List[0].Summary, c.summary) || !strings.Contains(m.List[0].Detail, c.fix) ||
			strings.Contains(out, secret) {
			t.Errorf("want only %q, with the fix %q, in\n%s\ngot\n%s", c.summary, c.fix, c.text, out)
		}
	}
}

func TestDamageSaysWhatErrorsHide(t *testing.T) {
	for text, want := range map[string]lang.Damage{
		"site {}":                   {},
		"\xff":                      {Incomplete: true, UnreadFile: true},
		"site {}\nbroken {":         {Incomplete: true, UnreadTexts: []string{"\nbroken {"}},
		"locals {\na = 1\na = 2\n}": {UnreadTexts: []string{""}, Ambiguous: []string{"locals"}},
	} {
		same(t, evaluate(t, files{"main.hcl": text}).Damage, want)
	}
}

func TestAFolderWithoutHCLIsAnError(t *testing.T) {
	dir := write(t, files{".hidden.hcl": "", "a.txt": ""})
	for dir, want := range map[string]string{dir: "there is no .hcl file in", dir + "/none": "cannot read the folder"} {
		if m, ok := lang.Open(dir, toy, toyBuilder{}); ok || !strings.Contains(printed(m.Diagnostics), want) {
			t.Errorf("%s gives %s", dir, printed(m.Diagnostics))
		}
	}
}

func TestDiagnosticsAreSortedAndSafeToPrint(t *testing.T) {
	m := evaluate(t, files{"main.hcl": "host \"a\" {\n\tfor_each = { a = 1, b = 2 }\n\tname = \"a b\" # \x1b[2J\n}"})
	m.Add(hcl.Diagnostics{{Severity: hcl.DiagWarning, Summary: "first"}})
	same(t, printed(m.Diagnostics), `warning: first

main.hcl:3:9: error: name: "a b" has a space
    3 |   name = "a b" # \x1b[2J
      |          ^^^^^
  fix: remove it
`)
}
