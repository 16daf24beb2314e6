package objects

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestChecksBeforeTheClusterExists(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Example("small")
	plan := p.Run("plan").Says("--full", "allows tcp:6443", "allows tcp:80,443")
	if strings.Count(plan.Stdout, "\n") > 100 {
		t.Errorf("the first plan has %d lines", strings.Count(plan.Stdout, "\n"))
	}
	for _, c := range []struct{ yaml, settings, says string }{
		{definition + widget("a", "sise: 1"), "", "sise: unknown field"},
		{widget("a", ""), "", "no kind Widget in example.com/v1"},
		{
			deployment("a", "a", "hostnetwork: true"), "",
			"app.yaml, document 1, line 1): spec.template.spec.hostnetwork: unknown field",
		},
		{deployment("a", "a", ""), `namespace = "nowhere"`, `"nowhere", which does not exist`},
		{deployment("a", "a", "hostNetwork: true"), "", "pod-security.kubernetes.io/enforce: privileged"},
		{
			"{apiVersion: v1, kind: Secret, metadata: {name: a}, stringdata: {a: walnut}}", "",
			"stringdata: unknown field",
		},
		{"{apiVersion: v1, kind: Secret, metadata: {name: a}, walnut@db: a}", "", "unknown field (it is hidden"},
		{
			"{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {password:walnut}}}", "",
			"annotations is not valid",
		},
	} {
		declare(p, "app", c.yaml, c.settings)
		p.Fails("plan").Says(c.says).Omits("walnut")
	}
	declare(p, "app", deployment("a", "a", "hostnetwork: true"), "")
	p.Fails("validate").Says("hostnetwork")
	p.Run("plan", "--ignore-preflight-errors=object-valid").Says("warns", "hostnetwork")
}

func TestWrites(t *testing.T) {
	p := onOwnAPIServer(t)

	p.Step("what only the server refuses stops the apply before any write", func(t *testing.T, p *harness.Project) {
		declare(p, "app", configMap("settings")+deployment("web", "web", "dnsPolicy: Wrong"), "")
		p.Fails("apply", "--auto-approve").Says("nothing was changed", "dry run", "dnsPolicy")
		if exists(p, "configmap/settings") {
			t.Error("the ConfigMap was written")
		}
		p.Remove("app.hcl")
	})

	p.Step("a label that leaves a Namespace warns of the pods that it let in", func(_ *testing.T, p *harness.Project) {
		const level = "pod-security.kubernetes.io/enforce: "
		declare(p, "agent", namespace("agents", level+"privileged")+deployment("agent", "agent", "hostNetwork: true"),
			`namespace = "agents"`)
		p.Converge()
		p.EditFile("agent.yaml", "privileged", "baseline")
		p.Run("plan").Says("pod-security warns", "Deployment/agents/agent")
		p.EditFile("agent.yaml", "baseline", "privileged")
	})

	p.Step("what depends on a Job waits until one has completed", func(t *testing.T, p *harness.Project) {
		job := func(exitCode int) string {
			return fmt.Sprintf(
				`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {backoffLimit: 0, template: {
  metadata: {annotations: {sandbox.slipway.dev/run-for: 1s, sandbox.slipway.dev/exit-code: "%d",
      sandbox.slipway.dev/log: "no such table"}},
  spec: {restartPolicy: Never, containers: [{name: main, image: "migrate:1"}]}}}}`, exitCode)
		}
		declare(p, "migrate", job(1), "")
		declare(p, "release", configMap("release"), "depends_on = [manifest.migrate]")
		for range 2 {
			p.Fails("apply", "--auto-approve").Says("the Job failed", "no such table")
			if exists(p, "configmap/release") {
				t.Fatal("the release did not wait")
			}
			// The manifest has the log's text once, as an annotation.
			if _, facts, _ := strings.Cut(p.Run("state", "pull").Stdout, `"failures"`); facts == "" ||
				strings.Contains(facts, "no such table") {
				t.Errorf("state has the failures %q", facts)
			}
		}
		declare(p, "migrate", job(0), "")
		p.Converge()
		p.Kubectl("delete", "job/migrate")
		p.NoChanges()
		p.Run("drift")
		if p.Converge(`--replace=kubernetes_object.migrate["Job/default/migrate"]`); !exists(p, "job/migrate") {
			t.Error("--replace did not run it again")
		}
	})

	p.Step("what an earlier release recorded of a Secret leaves state", func(t *testing.T, p *harness.Project) {
		declare(p, "login", "{apiVersion: v1, kind: Secret, metadata: {name: login, annotations: {copy: walnut}}, "+
			"stringData: {a: walnut}}", "")
		p.Converge()
		for name, text := range p.StateFiles() {
			if strings.Contains(text, "walnut") {
				t.Fatalf("%s holds the value", name)
			}
			if strings.HasSuffix(name, "/state.json") {
				p.Write(name,
					regexp.MustCompile(`"format": 2,\s+"checksum": "\w+"`).ReplaceAllString(text, `"format": 1`))
				p.EditFile(name, `"copy": "(sensitive value)"`, `"copy": "walnut"`)
				p.Run("plan", "--json").Omits("walnut")
				if p.Converge(); strings.Contains(p.Read(name), "walnut") {
					t.Error("state still holds the value")
				}
			}
		}
	})
}
