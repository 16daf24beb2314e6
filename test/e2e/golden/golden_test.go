package golden

import (
	"net/http"
	"os"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

func TestFirstPlansOfTheExamples(t *testing.T) {
	for _, name := range []string{"small", "production"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, harness.Options{Buckets: []string{"acme-prod-state", "acme-prod-etcd"}})
			p.Example(name)
			pinPlan(t, p, name+"/first")
			pin(t, p, name+"/first-full.txt", "plan", "--full")
			pinSavedPlan(t, p, name+"/first")
			pin(t, p, name+"/graph.dot", "graph")
		})
	}
}

// useSpec copies a file of testdata into the project, as its spec.
func useSpec(t *testing.T, p *harness.Project, name string) {
	t.Helper()
	spec, err := os.ReadFile("testdata/" + name)
	harness.Must(t, err)
	p.Spec(string(spec))
}

func TestGoogleObjects(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	useSpec(t, p, "google.hcl")
	pinPlan(t, p, "google/first", "--full")
	pinSavedPlan(t, p, "google/first")
	pin(t, p, "google/graph.mmd", "graph", "--format=mermaid")
	p.Apply()
	pin(t, p, "google/state.json", "state", "pull")
	pin(t, p, "google/outputs.txt", "output")
	pin(t, p, "google/outputs.json", "output", "--json")
	pin(t, p, "google/unchanged.txt", "plan")
	pinPlan(t, p, "google/destroy", "--destroy")

	applied := p.Read(harness.SpecFile)
	p.Edit(`["80", "443"]`, `["443", "8000-8080"]`)
	p.Edit(`"us-central1-a" # of db`, `"us-central1-b"`)
	p.Edit(`, osaka = "203.0.113.128/25"`, "")
	p.Edit(`firewall "ping"`, "moved {\n  from = firewall.ping\n  to   = firewall.icmp\n}\n"+`firewall "icmp"`)
	pinPlan(t, p, "google/edit")
	pinSavedPlan(t, p, "google/edit")
	p.Spec(applied)

	const firewalls = harness.Compute + "/global/firewalls"
	p.REST(http.MethodPatch, firewalls+"/demo-web", `{"sourceRanges": ["0.0.0.0/0"], "priority": 900}`)
	p.REST(http.MethodDelete, firewalls+"/demo-ssh-lisbon", "")
	p.REST(http.MethodPost, harness.Compute+"/zones/us-central1-a/instances/demo-app/stop", "")
	p.REST(http.MethodPost, firewalls, `{"name": "stranger", "network": "global/networks/demo",
		"sourceRanges": ["192.0.2.0/24"], "allowed": [{"IPProtocol": "tcp", "ports": ["22"]}]}`)
	pinDrift(t, p, "google/drift")
	pinPlan(t, p, "google/repair")
}

func TestKubernetesObjects(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.StartAPIServer(sandboxtest.WithNode)
	p.Write("terraform.tfvars", `password = "tulip-4711"`)
	useSpec(t, p, "kubernetes.hcl")
	pinPlan(t, p, "kubernetes/first", "--full")
	pinSavedPlan(t, p, "kubernetes/first")
	p.Apply()
	pin(t, p, "kubernetes/state.json", "state", "pull")
	pin(t, p, "kubernetes/unchanged.txt", "plan")

	applied := p.Read(harness.SpecFile)
	p.Edit(`colour = "blue"`, `shape = "round"`)
	p.Edit("app:1", "app:2")
	p.Edit("replicas: 2", "replicas: 3")
	pinPlan(t, p, "kubernetes/edit", "--var=password=daisy-0815")
	p.Spec(applied)

	p.Kubectl("patch", "configmap", "settings", `--patch={"data": {"colour": "red", "added": "by hand"}}`)
	p.Kubectl("set", "image", "deployment/web", "main=app:hotfix")
	p.Kubectl("patch", "secret", "db", `--patch={"stringData": {"password": "guessed"}}`)
	pinDrift(t, p, "kubernetes/drift")
	pinPlan(t, p, "kubernetes/repair")
}
