// Package modules tests modules, and many clusters in one repository.
package modules

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func newProject(t *testing.T) *harness.Project {
	t.Helper()
	t.Parallel()
	return harness.New(t, harness.Options{})
}

const service = `
variable "port" { type = number }
variable "callers" {
  type    = list(string)
  default = ["10.0.0.0/8"]
}

instance "vm" { startup_script = file("${path.module}/start.sh") }

firewall "in" {
  source_ranges = var.callers
  target_tags   = [instance.vm.tag]
  allow {
    protocol = "tcp"
    ports    = [var.port]
  }
}

output "address" { value = instance.vm.internal_ip }
output "cluster" { value = cluster.name }
`

func writeService(p *harness.Project) {
	p.Write("service/main.hcl", service)
	p.Write("service/start.sh", "echo started")
}

func TestModulesFeedEachOtherLateValues(t *testing.T) {
	p := newProject(t)
	writeService(p)
	p.Write("pair/main.hcl", `
module "front" {
  source  = "../service"
  port    = 80
  callers = ["${module.back.address}/32"]
}
module "back" {
  source  = "../service"
  port    = 5432
  callers = [module.front.address]
}
output "addresses" { value = [module.front.address, module.back.address] }`)
	p.Spec(harness.Cluster, `
module "shop" {
  source   = "./pair"
  for_each = toset(["a", "b"])
}
module "late" {
  source     = "./service"
  port       = 22
  depends_on = [module.shop]
}
output "all" { value = { for key, shop in module.shop : key => shop.addresses[0] } }
output "one" { value = module.shop["a"].addresses[1] }`)

	const back = `module.shop["a"].module.back`
	var plan struct {
		Changes []struct {
			Address, Type, Name string
			Module              string `json:"module_address"`
		} `json:"resource_changes"`
		Planned struct {
			Root struct {
				Children []struct{ Address string } `json:"child_modules"`
			} `json:"root_module"`
		} `json:"planned_values"`
	}
	harness.Must(t, json.Unmarshal([]byte(p.Run("plan", "--json").Stdout), &plan))
	var found []string
	for _, c := range plan.Changes {
		found = append(found, c.Address+" "+c.Module+" "+c.Type+" "+c.Name)
	}
	if !slices.Contains(found, back+".gce_firewall.in "+back+" gce_firewall in") ||
		!slices.Contains(found, "gce_network.main  gce_network main") || len(plan.Planned.Root.Children) != 3 {
		t.Errorf("the plan has %q in %v", found, plan.Planned.Root.Children)
	}

	p.Run("plan", "--target=module.shop[b]").Says("demo-shop-b-front-vm").Omits("demo-shop-a", "demo-late")
	p.Run("plan", "--target=module.late.firewall.in").Says("demo-shop-a-back-in")
	p.Converge()
	address := p.Run("output", "--raw", "one").Stdout
	p.Run("state", "show", `module.shop["a"].module.front.gce_firewall.in`).Says(address)
	p.Run("drift")

	p.Edit(`["a", "b"]`, `["a"]`)
	p.Converge().Says("4 to delete")
	p.Destroy()
}

func TestMovedCarriesObjectsIntoModules(t *testing.T) {
	p := newProject(t)
	writeService(p)
	p.Write("start.sh", "echo started")
	p.Spec(harness.Cluster, service)
	p.Apply("--var=port=80")
	moves := func(steps ...string) {
		t.Helper()
		before := p.Cloud.Inventory("")
		p.Spec(append([]string{harness.Cluster}, steps...)...)
		p.Converge().Says("0 to create, 0 to update, 0 to replace, 0 to delete", "moved from")
		if !slices.Equal(before, p.Cloud.Inventory("")) {
			t.Error("Google's objects have changed")
		}
	}
	move := func(from, to string) string { return "moved {\n from = " + from + "\n to = " + to + "\n}" }
	call := func(label, more string) string {
		return "module \"" + label + "\" {\n source = \"./service\"\n port = 80\n" + more + "\n}"
	}
	into := []string{move("instance.vm", "module.a.instance.vm"), move("firewall.in", "module.a.firewall.in")}
	moves(append(into, call("a", ""))...)
	moves(append(into, move("module.a", `module.a["x"]`), call("a", `for_each = toset(["x"])`))...)

	p.EditFile("service/main.hcl", `firewall "in"`, move("firewall.in", "firewall.ingress")+"\n"+`firewall "ingress"`)
	moves(move("module.a", "module.b"), call("b", `for_each = toset(["x"])`))
	p.Run("state", "list").Says(`module.b["x"].gce_firewall.ingress`)

	p.Spec(harness.Cluster, "removed {\n from = module.b\n lifecycle { destroy = false }\n}")
	p.Converge().Says("2 objects will be forgotten").Omits("Risks")
}

func TestRemovedKeepsMachinesInModules(t *testing.T) {
	const removed = "removed {\n from = %s\n lifecycle { destroy = false }\n}\n"
	const call = "module %q {\n source = \"./m\"\n for_each = toset([\"x\", \"y\"])\n}\n"
	const moved = "moved {\n from = module.a\n to = module.b\n}\n"
	for name, test := range map[string]struct{ root, module string }{
		"under every key": {fmt.Sprintf(call+removed, "a", "module.a.instance.vm"), ""},
		"in a moved call": {fmt.Sprintf(call+moved, "b"), fmt.Sprintf(removed, "instance.vm")},
		"a moved call":    {fmt.Sprintf(moved+removed, "module.b"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.Write("m/main.hcl", `instance "vm" {}`)
			p.Spec(harness.Cluster, fmt.Sprintf(call, "a"))
			p.Apply()
			p.Write("m/main.hcl", test.module)
			p.Spec(harness.Cluster, test.root)
			p.Converge().Says("2 objects will be forgotten")

			p.Write("m/main.hcl", `instance "vm" {}`)
			p.Spec(harness.Cluster, fmt.Sprintf(call, "c"), `import {
  for_each = toset(["x", "y"])
  to       = module.c[each.key].instance.vm
  id       = "demo-a-${each.key}-vm"
}`)
			p.Converge().Says("0 to replace", "imported")
		})
	}
}

func TestNamesStayWhenTheClusterBlockMoves(t *testing.T) {
	p := newProject(t)
	const call, machine = `module "a" { source = "./m" }`, `instance "vm" {}`
	p.Write("m/main.hcl", harness.Cluster+"\n"+machine)
	p.Spec(call)
	p.Apply()
	p.Write("m/main.hcl", machine)
	p.Spec(harness.Cluster, call)
	p.NoChanges()
}

func TestASavedPlanLacksWhatAModuleCallsSensitive(t *testing.T) {
	p := newProject(t)
	p.Write("m/main.hcl", `variable "password" { sensitive = true }`)
	p.Spec(harness.Cluster, `variable "given" {}`,
		"module \"a\" {\n source = \"./m\"\n for_each = {}\n password = var.given\n}")
	if p.Run("plan", "--var=given=hunter2", "--out=plan.json"); strings.Contains(p.Read("plan.json"), "hunter2") {
		t.Error("the saved plan has the password")
	}
}

func TestProtectionHoldsInsideAModule(t *testing.T) {
	p := newProject(t)
	writeService(p)
	p.EditFile("service/main.hcl", `firewall "in" {`, "firewall \"in\" {\n lifecycle { prevent_destroy = true }")
	p.Spec(harness.Cluster, "module \"a\" {\n source = \"./service\"\n port = 80\n}")
	p.Converge()
	p.Fails("destroy", "--auto-approve").Says("module.a.firewall.in")
}
