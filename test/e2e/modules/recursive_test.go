package modules

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestEveryClusterBelowIsVisited(t *testing.T) {
	p := newProject(t)
	p.Write(".git/HEAD", "")
	p.Write("packer/image.hcl", `source "x" "y" {}`)
	p.Write("shared/main.hcl", `variable "port" {}
firewall "in" {
  source_ranges = ["10.0.0.0/8"]
  allow {
    protocol = "tcp"
    ports    = [var.port]
  }
}`)
	for _, name := range []string{"a", "b", "c"} {
		p.Write("envs/"+name+"/main.hcl", strings.Replace(harness.Cluster, `"demo"`, `"`+name+`"`, 1)+
			"\nmodule \"rules\" {\n source = \"../../shared\"\n port = 80\n}\n")
	}
	p.Run("validate", "--recursive").Says("3 clusters", "envs/c  Valid")
	p.Try("plan", "--recursive", "--detailed-exitcode", "--out=plans.json").Exits(2).
		Says("=== envs/b ===", "b-rules-in")
	for _, name := range []string{"a", "b", "c"} {
		p.Run("-C", "envs/"+name, "apply", "../../plans.json")
	}
	p.NoChanges("--recursive")
	p.Run("drift", "--recursive")

	p.REST("DELETE", harness.Compute+"/global/firewalls/b-rules-in", "")
	p.Try("drift", "--recursive").Exits(2).Says("=== envs/b ===", "deleted").Omits("=== envs/a ===")

	p.EditFile("envs/a/main.hcl", "port = 80", "port = [")
	p.Fails("validate", "--recursive").Says("envs/a  Failed", "envs/b  Valid")
	p.Fails("plan", "--recursive", "--detailed-exitcode", "--out=plans.json").Says("envs/a  Failed", "1 to create")
	p.Run("show", "plans.json", "--format=markdown").Says("`envs/a` failed", "main.hcl:", "b-rules-in", "`envs/c`: No")
	p.Fails("-C", "envs/a", "apply", "../../plans.json").Says("the plan for envs/a failed")
	p.Fails("plan", "--recursive", "--out=envs/a/main.hcl")
	if !strings.Contains(p.Read("envs/a/main.hcl"), "port = [") {
		t.Error("--out has replaced a spec")
	}

	var report struct {
		Clusters []struct {
			Dir   string
			Drift struct{ Findings []struct{ Kind string } }
		}
	}
	harness.Must(t, json.Unmarshal([]byte(p.Fails("drift", "--recursive", "--json").Stdout), &report))
	if got := fmt.Sprint(report.Clusters); got != "[{envs/a {[{unreadable}]}} {envs/b {[{deleted}]}} {envs/c {[]}}]" {
		t.Errorf("the report has %s", got)
	}
	gauges := p.Fails("drift", "--recursive", "--format=prometheus").Says(`dir="envs/b"} 2`).Stdout
	if strings.Count(gauges, "# TYPE slipway_drift_exit_code") != 1 {
		t.Errorf("want each gauge declared once:\n%s", gauges)
	}
}
