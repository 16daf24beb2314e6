//go:build e2e

package manual

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/minors"
	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// notRun has the commands that cannot be run here. A test that a reason names must exist.
var notRun = map[string]string{
	`slipway apply --replace 'gce_disk.etcd["1"]' --allow-data-loss`: "needs three members; " +
		"TestAMemberWithDamagedDataIsFoundAndRefilled runs it",
	"slipway-sandbox run --bucket acme-prod-state --bucket acme-prod-etcd -- " +
		"slipway -C examples/production apply --auto-approve": "too slow to do twice; " +
		"TestTheProductionExampleFromApplyToDestroy applies it with these buckets",
	"sudo slipway-sandbox tools --boot machine": "needs root and the network; make e2e starts with it",
	"sudo slipway-sandbox run --boot machine -- slipway apply --auto-approve": "needs root; " +
		"TestCtrlCLeavesNothingBehind runs it until a pod starts",
	"sudo slipway-sandbox run --boot machine -- make acceptance PROJECT=any-project": "needs root, and rebuilds " +
		"the checkout; it is the way to run TestAcceptance by hand",
}

// placeholders has the words that a reader would replace.
var placeholders = map[string]func(*reader) string{
	"YOUR_PUBLIC_ADDRESS": func(*reader) string { return "203.0.113.10" },
	"demo-workers-x7k2":   func(r *reader) string { return r.find(`(demo-workers-[\w-]+)`, r.Run("status").Stdout) },
	"demo-20270105T090000Z.db": func(r *reader) string {
		return r.find(`(demo-\S+\.db)`, r.Run("backup", "--list").Stdout)
	},
	"LOCK_ID": func(r *reader) string {
		return r.find(`force-unlock ([-0-9a-f]+)`, r.Fails("apply", "--auto-approve").Stderr)
	},
	"42": func(r *reader) string { return r.find(`"serial": *(\d+)`, r.Read("backup.json")) },
}

const firewall = `firewall "web" {
  source_ranges = ["198.51.100.0/24"]
  allow { protocol = "tcp" }
}`

// preparations has what the docs take for granted before a command.
var preparations = map[string]func(*reader){
	"slipway plan": func(r *reader) {
		r.Edit(minors.Newest.Version, tools.DefaultKubernetesVersion)
		r.Edit("replicas = 1", `backup { bucket = "acme-etcd" }`)
		r.Write("web.hcl", firewall)
	},
	"slipway init": func(r *reader) {
		r.leave()
		r.answers = "\nmy-project\n\n\n203.0.113.10\n"
	},
	"slipway drift": func(r *reader) {
		r.REST("PATCH", "/compute/v1/projects/my-project/global/firewalls/demo-web", `{"sourceRanges": ["0.0.0.0/0"]}`)
	},
	"slipway lock": func(r *reader) {
		r.leave()
		r.Write("index.yaml", "{apiVersion: v1, entries: {gateway: [{version: 1.0.0, urls: [gateway.tgz]}]}}")
		r.Write("gateway/Chart.yaml", "{apiVersion: v2, name: gateway, version: 1.0.0}")
		harness.Must(r.t, exec.Command("tar", "-C", r.Dir, "-czf", r.Dir+"/gateway.tgz", "gateway").Run())
		charts := httptest.NewServer(http.FileServer(http.Dir(r.Dir)))
		r.t.Cleanup(charts.Close)
		r.Spec(harness.Cluster, "control_plane { api_access = [] }", `chart "gateway" {`,
			`repository = "`+charts.URL+`"`, `name = "gateway"`, `version = "1.0.0"`, "}")
	},
	"slipway convert prod.env > cluster.hcl": func(r *reader) {
		r.leave()
		r.Write("prod.env", "PROJECT=my-project\nKUBE_GCE_ZONE=us-central1-a\nNUM_NODES=3\n")
		r.Write("master-kube-env.yaml", "PROJECT_ID: 'my-project'\nZONE: 'us-central1-a'\nKUBERNETES_MASTER: 'true'\n")
		r.Write("node-kube-env.yaml", "KUBERNETES_MASTER: 'false'\nNODE_LABELS: 'team=web'\n")
	},
	"slipway validate --recursive": func(r *reader) {
		r.leave()
		for _, name := range []string{"staging", "production"} {
			r.Write("environments/"+name+"/main.hcl", strings.ReplaceAll(harness.Cluster, "demo", name)+"\n"+firewall)
		}
	},
	// The spec is one plain machine, since each command on this page would boot a cluster anew.
	"slipway-sandbox tools": func(r *reader) {
		r.leave()
		r.Spec(harness.Cluster, `instance "db" {}`)
	},
	"slipway state migrate": func(r *reader) { r.Write("state.hcl", `state "gcs" { bucket = "acme-state" }`) },
	"slipway force-unlock LOCK_ID": func(r *reader) {
		r.EditFile("web.hcl", "tcp", "udp")
		r.KillAt(cloud.Fault{Method: http.MethodPut, Path: "/firewalls/demo-web$"}, "apply", "--auto-approve")
	},
	"slipway state pull > backup.json": func(r *reader) { r.Apply() }, // finishes the killed one
}

// leave moves to an empty folder and an empty cloud, for the rest of the page.
func (r *reader) leave() { r.Project = harness.New(r.t, harness.Options{}) }

func (r *reader) find(pattern, text string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		r.t.Fatalf("want %s in:\n%s", pattern, text)
	}
	return match[1]
}

// github returns the environment of a job on a pull request that has no comments.
func github(t *testing.T) []string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, map[string]string{
			"GET /user": `{"login": "ci"}`, "GET /repos/a/b/issues/7/comments": "[]",
			"POST /repos/a/b/issues/7/comments": "{}",
		}[r.Method+" "+r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return []string{
		"GITHUB_ACTIONS=true", "GITHUB_API_URL=" + server.URL, "GITHUB_REPOSITORY=a/b", "GITHUB_REF=refs/pull/7/merge",
		"GITHUB_TOKEN=t",
	}
}
