package review

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const office = "198.51.100.0/24"

func TestShowGivesWhatPlanGave(t *testing.T) {
	p := smallCluster(t)
	elsewhere := p.Neighbour()
	for _, format := range []string{"text", "json", "markdown"} {
		planned := p.Run("plan", "-out=plan.json", "--format", format).Stdout
		var shown string
		requests := p.Requests(func() {
			shown = elsewhere.Run("show", filepath.Join(p.Dir, "plan.json"), "--format", format).Stdout
		})
		if shown != planned || len(requests) > 0 {
			t.Errorf("after %d requests show gave\n%s\nand plan gave\n%s", len(requests), shown, planned)
		}
	}
	p.Fails("plan", "--out", harness.SpecFile).Says("part of a spec")
	p.Fails("show", harness.SpecFile).Says("is not a saved plan")
}

func TestAnOldBranchCannotRevertMergedWork(t *testing.T) {
	p := project(t, rule("web", office, "443"), rule("ssh", office, "22"))
	p.Apply()
	branch := func(web, ssh string) { p.Spec(harness.Cluster, rule("web", office, web), rule("ssh", office, ssh)) }
	branch("443", "2222")
	p.Run("plan", "--out", "b.json")
	branch("8443", "22")
	p.Run("plan", "--out", "a.json")
	p.Run("apply", "a.json")

	branch("443", "2222")
	refused(t, p, "b.json").Says("gce_firewall.web: the saved plan would leave it alone, " +
		"but a new plan would update it").Omits("gce_firewall.ssh")
	p.Run("plan").Says(`ports: ["8443"], protocol: tcp}] -> [{ports: ["443"]`)

	// With both changes in the spec, what is left to do is what was reviewed.
	branch("8443", "2222")
	p.Run("apply", "b.json")
	p.NoChanges()
}

func TestAHandEditAfterReviewStopsTheApply(t *testing.T) {
	p := project(t, rule("web", office, "443"))
	p.Apply()
	p.Spec(harness.Cluster, rule("web", office, "8443"), rule("ssh", office, "22"))
	p.Run("plan", "--out", "plan.json", "--refresh=false")
	p.REST(http.MethodPatch, harness.Compute+"/global/firewalls/demo-web", `{"sourceRanges": ["0.0.0.0/0"]}`)
	refused(t, p, "plan.json").Says("gce_firewall.web: source_ranges is now [0.0.0.0/0], but was [" + office + "]")
}

func TestAPlanCarriesItsOptionsAndVariables(t *testing.T) {
	p := project(t, `variable "port" {}`, `variable "sources" { type = set(string) }`, `variable "note" {}`,
		rule("ssh", office, "22"),
		"variable \"token\" {\n default = \"\"\n sensitive = true\n}", `firewall "web" {
  description   = var.note
  source_ranges = var.sources
  allow {
    protocol = "tcp"
    ports    = [var.port]
  }
}`)
	p.Write("v.tfvars", `sources = ["`+office+`"]`)
	p.Run("plan", "--out=plan.json", "--target=firewall.web", "--var=port=443", "--var-file=v.tfvars",
		"--var=note=${a}", "--var=token=hunter2")
	p.Remove("v.tfvars")
	if strings.Contains(p.Read("plan.json"), "hunter2") {
		t.Error("the file holds the sensitive variable")
	}
	p.Fails("apply", "plan.json").Says(`give the variable "token" again`)
	p.Env = append(p.Env, "SLIPWAY_VAR_token=hunter3")
	p.Fails("apply", "plan.json", "--var=port=80").Says(`another value of the variable "port"`)
	p.Fails("apply", "plan.json", "--target=firewall.ssh").Says("--target contradicts")
	p.Fails("apply", "plan.json", "--destroy").Says("--destroy contradicts")
	p.Edit(`cluster "demo"`, `cluster "other"`)
	p.Fails("apply", "plan.json").Says(`is for cluster "demo"`)
	p.Edit(`cluster "other"`, `cluster "demo"`)
	p.Run("apply", "plan.json", "--var=port=443").Says("${a}")
	if rules := p.Cloud.Firewalls(); len(rules) != 1 {
		t.Errorf("got %v", rules)
	}
}

// killAt applies the saved plan, and kills it once the sandbox has carried out such a request.
func killAt(p *harness.Project, method, path string) {
	p.KillAt(cloud.Fault{Method: method, Path: path}, "apply", "plan.json")
}

func TestAKilledApplyResumes(t *testing.T) {
	p := project(t, `instance "a" { machine_type = "e2-small" }`, rule("web", "${instance.a.internal_ip}/32", "443"))
	p.Run("plan", "--out", "plan.json")
	killAt(p, http.MethodPost, "/instances$")
	killAt(p, http.MethodPost, "/firewalls$")
	p.Run("apply", "plan.json")
	p.NoChanges()

	p.Edit("443", "8443")
	p.Run("plan", "--out", "plan.json", "--replace", "gce_instance.a")
	killAt(p, http.MethodDelete, "/instances/")
	killAt(p, http.MethodPost, "/instances$")
	killAt(p, http.MethodPut, "/firewalls/")
	writes := p.Writes(func() { p.Run("apply", "plan.json") })
	if strings.Contains(strings.Join(writes, " "), "instances") {
		t.Errorf("the machine was replaced again: %v", writes)
	}
	p.NoChanges()

	p.Edit("e2-small", "e2-medium")
	p.Edit(`firewall "web" {`, "firewall \"web\" {\n name = \"renamed\"")
	p.Run("plan", "--out", "plan.json")
	killAt(p, http.MethodPost, "/stop$")
	killAt(p, http.MethodDelete, "/firewalls/")
	p.Run("apply", "plan.json")
	p.NoChanges()

	p.Run("plan", "--out", "plan.json", "--destroy", "--target", "firewall.web", "--target", "instance.a")
	killAt(p, http.MethodDelete, "/instances/")
	p.Run("apply", "plan.json")
	p.Run("apply", "plan.json").Says("No changes")
}

func TestANewClustersPlanHoldsOnceItsAddressesAndKeysAreKnown(t *testing.T) {
	p := smallCluster(t)
	p.Run("plan", "--out", "plan.json")
	killAt(p, http.MethodPost, "/addresses$")
	killAt(p, http.MethodPost, "/instances$")
	// No machine boots here, so the furthest that an apply gets is the wait for one.
	for range 2 {
		p.Fails("apply", "plan.json", "--boot-timeout=1ms").
			Says("could not create kubernetes_control_plane").Omits("nothing was changed")
	}
	p.Edit(`"general"`, `"other"`)
	refused(t, p, "plan.json").Says("gce_instance_template.workers: metadata.")
}

func TestApplyWritesTheCurrentSensitiveValues(t *testing.T) {
	p := project(t)
	p.StartAPIServer()
	p.Spec(`cluster "theirs" { kubeconfig = "admin.conf" }`, `variable "marked" { sensitive = true }`,
		`variable "unmarked" {}`, `manifest "s" {
  object = {
    apiVersion = "v1", kind = "Secret", metadata = { name = "s", namespace = "default" }
    stringData = { a = var.marked, b = var.unmarked }
  }
}`)
	p.Env = append(p.Env, "SLIPWAY_VAR_unmarked=hunter0")
	for _, values := range [][3]string{{"hunter1", "hunter2", "aHVudGVyMg=="}, {"hunter1", "hunter3", "aHVudGVyMw=="}} {
		p.Run("plan", "--out=plan.json", "--var=marked="+values[0])
		p.Run("apply", "plan.json", "--var=marked="+values[1]).
			Says("current sensitive values", "Secret/default/s").Omits("hunter")
		file, live := p.Read("plan.json"), p.Kubectl("get", "secret", "s", "-n", "default", "-o", "jsonpath={.data.a}")
		if live != values[2] || strings.Contains(file, "hunter") || strings.Contains(file, "aHVudGVy") {
			t.Errorf("the Secret has %s, and the file is %s", live, file)
		}
	}
	p.Run("plan", "--out=plan.json", "--var=marked=hunter3").Says("No changes")
	p.Fails("apply", "plan.json", "--var=marked=hunter4").Says("another sensitive value")
}
