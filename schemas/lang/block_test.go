package lang_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/lang"
)

func TestABlockHasTypedValuesAndDefaults(t *testing.T) {
	m := load(t, `host "h" {
  for_each = { b = "Two", a = "One" }
  name     = each.value
  public   = "true"
  size     = null
  tags     = [each.key, 7]
  metadata = { kept = 1, dropped = null }
  disk "fixed" {}
  dynamic "disk" {
    for_each = [10, 20]
    iterator = d
    labels   = ["${each.key}${d.key}"]
    content { size = d.value }
  }
}
output "o" { value = [host.h.a.disk[2].size, host.h.a.boot, host.h.b.tag] }`)
	b := m.Node("host.h").Blocks[1]
	same(t, fmt.Sprintln(b.Address(), b.Text("name"), b.Bool("public"), b.Int("size")), "host.h[\"b\"] two true 2\n")
	same(t, b.Texts("tags"), []string{"b", "7"})
	same(t, b.Map("metadata"), map[string]string{"kept": "1"})
	same(t, []bool{b.Has("name"), b.Has("size"), b.Has("disk"), b.Has("boot")}, []bool{true, false, true, false})
	var disks []string
	for _, disk := range b.Nested("disk") {
		disks = append(disks, fmt.Sprint(disk.Label, ":", disk.Int("size")))
	}
	same(t, disks, []string{"fixed:0", "b0:10", "b1:20"})
	same(t, output(m), "[20 <nil> two]")

	var places []string
	for _, at := range []hcl.Range{b.At("size"), b.At("disk"), b.AtIndex("tags", 1), b.AtKey("metadata", "dropped")} {
		places = append(places, fmt.Sprint(at.Start.Line, ":", at.Start.Column))
	}
	same(t, places, []string{"1:1", "8:3", "6:25", "7:26"})
}

func TestReferencesGiveDependencies(t *testing.T) {
	for setting, want := range map[string][]string{
		`sources = [host.a.name]`:                   {"host.a"},
		`sources = [local.name]`:                    {"host.m"},
		`depends_on = [host.m["x"], site, host.no]`: {"host.m", "site"},
		`for_each = host.m`:                         {"host.m"},
		`sources = [for h in host.m : h.size]`:      {"host.m"},
		`sources = [host.a.tag, host.m["x"].ip]`:    nil,
		`sources = [for h in host.m : h.tag]`:       nil,
		`sources = [for k in ["x"] : host.m[k].ip]`: nil,
	} {
		m := load(t, hosts+`host "no" { for_each = {} }
locals { name = host.m["x"].name }
rule "r" { `+setting+` }`)
		if got := m.Node("rule.r").Blocks[0].DependsOn; !slices.Equal(got, want) {
			t.Errorf("%s depends on %v, want %v", setting, got, want)
		}
	}
}

func TestStatementsAndRawBlocksAreLeftToTheCaller(t *testing.T) {
	m := load(t, `locals { n = 10 }
host "a" {
  note { anything = goes }
}
moved {
  for_each = [1, 2]
  from     = host.a["k"]
  id       = local.n + each.value
}`)
	same(t, []bool{m.Declares("host"), m.Declares("site")}, []bool{true, false})
	attrs := m.Root.Statements[0].Body.Attributes
	steps, _ := lang.Steps(attrs["from"].Expr)
	same(t, steps, []string{"host", "a", "k"})
	var ids []string
	for _, each := range m.Iterate(attrs["for_each"]) {
		id, _ := m.Primitive(attrs["id"], cty.String, each)
		ids = append(ids, id)
	}
	same(t, ids, []string{"11", "12"})
	same(t, m.CheckShape(m.Node("host.a").Syntax.Body.Blocks[0], hcl.BodySchema{}, "leave it empty"), false)
	same(t, m.List[0].Detail, "leave it empty")
}

func TestVariablesAreFoundThroughLocalsAndChosenBlocks(t *testing.T) {
	m := evaluate(t, files{"main.hcl": `variable "a" {}
variable "b" {}
variable "c" {}
locals { l = [var["b"], local.l, host.h] }
host "h" { name = var.c }
output "o" { value = [var.a, local.l, var.none] }`})
	body := m.Node("output.o").Syntax.Body
	same(t, m.VariablesIn(m.Root, body), []string{"a", "b"})
	same(t, m.VariablesIn(m.Root, body, "host"), []string{"a", "b", "c"})
}

func TestASchemaDescribesItself(t *testing.T) {
	d := toy.Blocks[1].Describe("toy.")
	same(t, []string{d.Path, d.Header, d.Blocks[0].Path}, []string{"toy.host", `host "NAME"`, "toy.host.disk"})
	same(t, d.Meta, []string{"depends_on", "for_each", "note"})
	same(t, d.Settings[1], lang.Setting{Name: "size", Type: "number", Default: "2"})
	same(t, d.Settings[4], lang.Setting{Name: "metadata", Type: "map(string)", Late: true})
}

func TestFormatKeepsATextThatHasErrors(t *testing.T) {
	for text, want := range map[string]string{
		"a=1\nbb=2\n":            "a  = 1\nbb = 2\n",
		"a=\n":                   "a=\nf:1:3: error: Invalid expression",
		strings.Repeat("[", 200): strings.Repeat("[", 200) + "f:1:1: error: this is nested",
	} {
		formatted, diags := lang.Format("f", text)
		if got := formatted + printed(diags); !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
