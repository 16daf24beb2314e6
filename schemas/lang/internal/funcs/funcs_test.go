package funcs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/slipway-dev/slipway/schemas/lang/internal/funcs"
	"github.com/slipway-dev/slipway/schemas/lang/limits"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

var stored = map[string]string{
	"crlf":       "a\r\nb",
	"binary":     "\xff\x00",
	"greeting":   "hello ${upper(name)}",
	"nested":     `${templatefile("greeting", {})}`,
	"secret":     `kind: Secret ${walnut}`,
	"unfinished": "${",
	"deep":       strings.Repeat("%{ if true }", 101),
}

// evaluator returns a function that gives an expression's value as JSON, "late" for an unknown, or else the error.
func evaluator(t *testing.T) func(expr string) string {
	dir := t.TempDir()
	for name, text := range stored {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	tree, err := source.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return func(expr string) string {
		syntax, diags := hclsyntax.ParseExpression([]byte(expr), "", hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		meter := &limits.Meter{}
		value, diags := meter.Evaluate(meter.Watch(syntax), &hcl.EvalContext{
			Variables: map[string]cty.Value{"late": cty.UnknownVal(cty.String)},
			Functions: funcs.Table(tree, meter, func(v cty.Value) cty.Value { return v }),
		})
		if diags.HasErrors() {
			return diags.Error()
		}
		if !value.IsWhollyKnown() {
			return "late"
		}
		text, _ := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
		return string(text)
	}
}

func TestFunctionsMeanWhatTheyMeanInTerraform(t *testing.T) {
	evaluate := evaluator(t)
	for _, c := range [][2]string{
		{`[length("héé"), length({ a = 1 }), length(toset([1, 1]))]`, `[3,1,1]`},
		{`[replace("a.b", ".", "-"), replace("a12", "/(\\d)/", "$${1}.")]`, `["a-b","a1.2."]`},
		{`[lookup({ a = 1 }, "a"), lookup({}, "b", null), lookup(tomap({ a = "x" }), "b", 2)]`, `[1,null,"2"]`},
		{`[coalesce("", null, "a"), one([]), one(toset(["a"])), sum([1, 2.5])]`, `["a",null,"a",3.5]`},
		{`[alltrue([]), alltrue([true, false]), anytrue([]), anytrue([false, "true"])]`, `[true,false,false,true]`},
		{`[index(["a", "b"], "b"), transpose({ a = ["x"], b = ["x"] })]`, `[1,{"x":["a","b"]}]`},
		{`[distinct([2, 1, 2]), distinct([]), tolist([1, "a"]), transpose({})]`, `[[2,1],[],["1","a"],{}]`},
		{`[cidrhost("10.0.0.0/24", -2), cidrsubnet("10.0.0.0/8", 8, 2)]`, `["10.0.0.254","10.2.0.0/16"]`},
		{`cidrsubnets("10.1.0.0/16", 4, 4, 8, 4)`, `["10.1.0.0/20","10.1.16.0/20","10.1.32.0/24","10.1.48.0/20"]`},
		{`cidrnetmask("10.0.0.0/12")`, `"255.240.0.0"`},
		{`[substr(sha256("abc"), 0, 8), substr(md5("abc"), 0, 8)]`, `["ba7816bf","90015098"]`},
		{`[base64decode(base64encode("é")), timecmp("2001-01-01T00:00:00Z", "2002-01-01T00:00:00Z")]`, `["é",-1]`},
		{
			`[try({}.a, 1), can(regex("a", "b")), yamldecode("a: [1]"), startswith("ab", "a")]`,
			`[1,false,{"a":[1]},true]`,
		},
		{
			`[concat([1], [2]), join("-", ["a", "b"]), indent(1, "a\nb"), split(",", "a,b")]`,
			`[[1,2],"a-b","a\n b",["a","b"]]`,
		},
		{`[formatlist("%2s", ["a"]), regexall("a", "aa"), csvdecode("a\n1")]`, `[[" a"],["a","a"],[{"a":"1"}]]`},
		{`[issensitive(sensitive(1)), issensitive(nonsensitive(sensitive(1)))]`, `[true,false]`},
		{
			`[fileset(".", "*i*y"), fileset(".", "no"), fileexists("crlf"), fileexists("no/such")]`,
			`[["binary"],[],true,false]`,
		},
		{`[file("crlf"), templatefile("greeting", { name = "a" })]`, `["a\nb","hello A"]`},
		// These take the bytes as they are stored.
		{
			`[filebase64("crlf"), filebase64("binary"), filesha256("crlf") == sha256("a\r\nb")]`,
			`["YQ0KYg==","/wA=",true]`,
		},
		{`try(late, "none")`, "late"},
		{`index([late, "a"], "a")`, "late"},
		{`distinct([late, "a"])`, "late"},
		{`[anytrue([late == "", true]), length([late])]`, `[true,1]`},
	} {
		if got := evaluate(c[0]); got != c[1] {
			t.Errorf("%s is %s, want %s", c[0], got, c[1])
		}
	}
}

func TestBadCallsAreRefused(t *testing.T) {
	const tooLarge = "a value has more than 1,000,000 parts"
	evaluate := evaluator(t)
	for _, c := range [][2]string{
		{`length(null)`, "null has no length"},
		{`length(1)`, "only text and collections"},
		{`lookup({}, "a")`, `no key "a"`},
		{`lookup([], "a")`, "must be a map"},
		{`coalesce("", null)`, "every argument is null or empty"},
		{`index([], 1)`, "does not hold"},
		{`one([1, 2])`, "at most one"},
		{`sum([])`, "no sum"},
		{`try({}.a)`, "no expression succeeded"},
		{`base64decode("/wA=")`, "not UTF-8"},
		{`cidrsubnet("10.0.0.0/8", 30, 0)`, "0 to 24 bits"},
		{`cidrsubnets("10.0.0.0/8", 1, 1, 1)`, "no room left"},
		{`cidrnetmask("::/0")`, "only an IPv4 range"},
		{`cidrhost("10.0.0.0/8", 0.5)`, "whole number"},
		{`yamldecode("a: 1\na: 2")`, "line 2 has a key that its map has already"},
		{`file("binary")`, "neither UTF-8"},
		{`templatefile("greeting", [])`, "must be a map"},
		{`templatefile("nested", {})`, `no function named "templatefile"`},
		{`templatefile("secret", {})`, "no variable named (hidden)"},
		{`templatefile("unfinished", {})`, "unfinished:1"},
		{`templatefile("deep", {})`, "deep:1: this is nested"},
		{`setproduct(range(1000), range(1000))`, tooLarge},
		{`format("%99999999999s", "")`, tooLarge},
		{`indent(99999999999, "a\nb")`, tooLarge},
		{`replace(format("%9000s", ""), "/./", format("%9000s", ""))`, tooLarge},
	} {
		if got := evaluate(c[0]); !strings.Contains(got, c[1]) {
			t.Errorf("%s gives %s, want %s", c[0], got, c[1])
		}
	}
}
