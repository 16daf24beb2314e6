package spec_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/spec"
)

// refused fails unless some files, beside a cluster and a control plane, have an error that shows no password.
func refused(t *testing.T, content files, want string) {
	t.Helper()
	content["base.hcl"] = base
	s, diags := spec.Load(t.Context(), spec.Options{Dir: write(t, content)})
	if got := printed(diags); s != nil || !strings.Contains(got, want) || strings.Contains(got, "hunter2") ||
		strings.Contains(got, `\x00`) {
		t.Errorf("want an error with %q, not:\n%s", want, got)
	}
}

func TestEachInstanceOfAModuleHasItsOwnBlocks(t *testing.T) {
	s := mustLoad(t, spec.Options{Dir: write(t, files{
		"main.hcl": `
module "whole" { source = "./cluster" }
module "shop" {
  source   = "./rule"
  for_each = { a = 80, b = 81 }
  port     = each.value
}
module "next" {
  source     = "./rule"
  port       = module.shop["b"].port + sum([for shop in module.shop : shop.port])
  depends_on = [module.shop]
}`,
		"cluster/main.hcl": base,
		"rule/protocol":    "udp",
		"rule/main.hcl": `
variable "port" { type = number }
output "port" { value = var.port }
firewall "in" {
  name          = "${cluster.name}-${file("${path.module}/protocol")}-${var.port}"` + open + `}`,
	})})
	got := map[string]string{}
	for _, rule := range s.Firewalls {
		got[rule.Path()] = rule.Name
	}
	same(t, got, map[string]string{
		`module.shop["a"].firewall.in`: "demo-udp-80", `module.shop["b"].firewall.in`: "demo-udp-81",
		"module.next.firewall.in": "demo-udp-242",
	})
}

func TestARootHasAClusterAndNoCaller(t *testing.T) {
	roots, err := spec.FindRoots(write(t, files{
		".git/HEAD": "", ".hidden/main.hcl": cluster, "packer/image.hcl": `source "x" "y" {}`,
		"plain/main.hcl": cluster, "shared/main.hcl": cluster, "broken/main.hcl": `cluster "a" {`,
		"envs/a/main.hcl": `module "all" { source = "../../shared" }`, "modules/unused/main.hcl": cluster,
		"loop/main.hcl":      cluster + `module "a" { source = "./back" }`,
		"loop/back/main.hcl": `module "a" { source = "../" }`,
	}))
	if err != nil {
		t.Fatal(err)
	}
	same(t, roots, []string{"broken", "envs/a", "loop", "loop/back", "plain"})
}

func TestErrorsNameTheCall(t *testing.T) {
	const call = "module \"a\" {\n source = \"./m\"\n"
	for name, test := range map[string]struct{ root, module, want string }{
		"inside":             {call + "}", `output "x" { value = var.nope }`, "in: module.a, called at main.hcl:1"},
		"no argument":        {call + "}", `variable "size" {}`, "module.a needs size"},
		"a misspelt one":     {call + "siz = 1\n}", `variable "size" { default = 1 }`, `did you mean "size"?`},
		"the wrong type":     {call + "size = \"x\"\n}", `variable "size" { type = number }`, "type for module.a"},
		"no output":          {call + "}\nlocals { x = module.a.nope }", "", `module.a has no output "nope"`},
		"a parent's name":    {call + "}\nlocals { x = 1 }", `output "y" { value = local.x }`, "pass its value in"},
		"a cycle of folders": {call + "}", `module "b" { source = "../m" }`, "which is calling it"},
		"a cycle of values": {
			call + "x = module.a.y\n}", "variable \"x\" {}\noutput \"y\" { value = var.x }", "reference cycle",
		},
		"a remote source": {`module "a" { source = "git::https://example.com/m" }`, "", "starts with ./ or ../"},
		"outside":         {`module "a" { source = "../" }`, "", "lies outside"},
		"a bare path":     {call + "}", `output "x" { value = file("main.tpl") }`, "${path.module}/NAME"},
		"two networks":    {call + "for_each = toset([])\n}", "network {}", "only one network"},
		"an import":       {call + "}", "import {\n to = firewall.a\n id = \"a\"\n}", "cannot hold an import"},
		"a validation": {
			call + "n = 0\n}",
			"variable \"n\" {\n validation {\n condition = var.n > 0\n error_message = \"more\"\n}\n}",
			"in: module.a",
		},
		"a secret": {
			call + "x = \"hunter2\"\n}\noutput \"o\" { value = module.a.y }",
			"variable \"x\" { sensitive = true }\noutput \"y\" { value = upper(var.x) }", "holds a sensitive value",
		},
	} {
		t.Run(name, func(t *testing.T) {
			refused(t, files{"main.hcl": test.root, "m/main.hcl": test.module}, test.want)
		})
	}
}
