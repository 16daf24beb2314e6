package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestTerraformsSpellingsWork(t *testing.T) {
	p := unbooted(t, "not the spec that is meant")
	p.Write("prod/main.hcl", cluster("demo")+"\n"+strings.Replace(webRule, `"443"`, "var.port", 1)+`
variable "port" { type = number }
output "port" { value = var.port }`)
	p.Write("prod/prod.tfvars", "port = 8443")

	p.Run("-chdir=prod", "validate", "-no-color", "-var", "port=1")
	p.Run("-chdir=prod", "plan", "-json", "-var=port=80", "-target=gce_network.main", "-input=false").
		Plan().Only("create gce_network.main")
	p.Run("-chdir=prod", "apply", "-auto-approve", "-var-file=prod.tfvars", "-parallelism=1", "-no-color")
	equal(t, "output", p.Run("-C", "prod", "output", "-raw", "port").Stdout, "8443")
	p.Try("-chdir=prod", "plan", "-detailed-exitcode", "-refresh=false", "-var-file", "prod.tfvars", "-var",
		"port=80").Exits(2)
	p.Run("-chdir=prod", "plan", "-json", "-var=port=8443", "-replace=gce_firewall.web").
		Plan().Only("delete,create gce_firewall.web")
	p.Run("-chdir=prod", "plan", "-json", "-destroy").Plan().Only("delete gce_firewall.web", "delete gce_network.main")
	p.Destroy("-chdir=prod")
}

func TestExitCodesTellChangesFromErrors(t *testing.T) {
	p := unbooted(t, webRule)
	p.WritesNothing(func() {
		p.Run("plan")
		p.Try("plan", "--detailed-exitcode").Exits(2)
		p.Try("plan", "--detailed-exitcode", "--format=json").Exits(2).Plan().Has("create gce_firewall.web")
		p.Fails("apply").Says("--auto-approve")
		for _, mistake := range []string{
			"plna", "plan --nonsense", "plan extra", "plan --format=xml", "plan --var=nobody=1",
			"plan --target=firewall.nope",
			"apply --auto-approve --parallelism=0", "-C nowhere plan", "output nope", "state nope",
			"state show gce_firewall.web",
			"kubeconfig", "graph --format=png",
		} {
			if result := p.Fails(strings.Fields(mistake)...); result.Stdout != "" || result.Stderr == "" {
				t.Errorf("want an error on standard error alone:\n%s", result)
			}
		}
	})
	p.Apply()
	p.Run("plan", "--detailed-exitcode").Says("No changes")
	p.Write("output.hcl", `output "name" { value = cluster.name }`)
	p.Try("plan", "--detailed-exitcode").Exits(2)
	p.Edit("source_ranges", "source_range")
	p.Fails("plan", "--detailed-exitcode")
}

func TestValidateReportsEveryErrorOffline(t *testing.T) {
	p := unbooted(t, strings.Replace(webRule, "source_ranges", "source_range", 1),
		`network { pod_cidr = "10.40.0.0/14" }`,
		controlPlane, `node_pool "`+strings.Repeat("x", 60)+`" { size = 1 }`)
	requests := p.Requests(func() {
		p.Fails("validate").
			Says("cluster.hcl:8", `source_range = ["198.51.100.0/24"]`, "source_ranges", "overlaps", "shorten it by")
	})
	equal(t, "requests", len(requests), 0)
}

func TestOutputsAreForPeopleAndForScripts(t *testing.T) {
	p := unbooted(t, bastion, `
variable "password" { sensitive = true }
output "address" { value = instance.bastion.internal_ip }
output "zones" { value = cluster.zones }
output "login" {
  value     = "${var.password}@${instance.bastion.internal_ip}"
  sensitive = true
}`)
	p.Env = append(p.Env, "SLIPWAY_VAR_password=hunter2")
	p.Converge().Omits("hunter2")
	address := p.Cloud.Instances()[0].InternalIP.String()

	p.Run("output").Says(address, "us-central1-a", "login").Omits("hunter2")
	equal(t, "address", p.Run("output", "--raw", "address").Stdout, address)
	equal(t, "login", p.Run("output", "--raw", "login").Stdout, "hunter2@"+address)
	p.Fails("output", "--raw", "zones").Says("--json")
	var all struct {
		Zones struct{ Value []string }
		Login struct{ Sensitive bool }
	}
	harness.Must(t, json.Unmarshal([]byte(p.Run("output", "--json").Stdout), &all))
	equal(t, "zones", all.Zones.Value, []string{"us-central1-a"})
	equal(t, "login is sensitive", all.Login.Sensitive, true)

	p.Destroy()
	equal(t, "outputs after destroy", p.Run("output").Stdout, "")
}

func TestStateAndGraphCanBeReadWithoutTheCloud(t *testing.T) {
	p := unbooted(t, webRule)
	equal(t, "state before any apply", p.Run("state", "list").Stdout, "")
	p.Apply()
	requests := p.Requests(func() {
		equal(t, "addresses", p.Run("state", "list").Stdout, "gce_firewall.web\ngce_network.main\n")
		p.Run("state", "show", "gce_firewall.web").Says("demo-web", "198.51.100.0/24").Omits("REGIONAL")
		var pulled struct{ Records []struct{ ID string } }
		harness.Must(t, json.Unmarshal([]byte(p.Run("state", "pull").Stdout), &pulled))
		var ids []string
		for _, record := range pulled.Records {
			ids = append(ids, record.ID)
		}
		equal(t, "objects", ids, p.Cloud.Inventory(""))

		p.Run("graph").Says("digraph", `"gce_firewall.web" -> "gce_network.main"`)
		p.Run("graph", "--format=mermaid").Says("flowchart", "gce_firewall.web", "-->")
	})
	equal(t, "requests", len(requests), 0)
}

func TestChdirGovernsEveryPathOnTheCommandLine(t *testing.T) {
	p := unbooted(t)
	p.Write("clusters/prod/cluster.hcl", harness.Cluster+"\n"+strings.Replace(webRule, " = ", "   =   ", 1))
	harness.Must(t, os.Symlink("clusters/prod", filepath.Join(p.Dir, "link")))
	in := func(command string) harness.Result { return p.Run(strings.Fields("-C link " + command)...) }

	in("fmt cluster.hcl").Says("cluster.hcl")
	in("plan --out ../plan.json") // as after a chdir, .. is the parent of where the link leads
	p.Run("show", "clusters/plan.json").Says("gce_firewall.web")
	in("apply ../plan.json")
	in("drift --format json --out drift.json")
	if report := p.Read("clusters/prod/drift.json"); !strings.Contains(report, `"findings"`) {
		t.Errorf("the report is %q", report)
	}
	p.Fails("-C", "link", "plan", "--out", ".slipway/demo-project/demo/state.json").Says("is where state is kept")
}
