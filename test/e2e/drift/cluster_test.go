package drift_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const clusterSpec = `
state "gcs" { bucket = "demo-state" }

control_plane {
  api_access = ["203.0.113.0/24"]
  readers    = ["user:reader@example.com"]
}

node_pool "scaled" {
  kube_env = { ROUND = "one" }
  autoscaling {
    min = 2
    max = 10
  }
}

node_pool "fixed" { size = 1 }

manifest "app" {
  wait = false
  yaml = <<-EOT
    {apiVersion: v1, kind: Namespace, metadata: {name: app}}
    ---
    {apiVersion: v1, kind: Secret, metadata: {name: password, namespace: app}, stringData: {value: hunter2-first}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: app}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: web, image: "web:1"}]}
  EOT
}`

// documentedRoles reads an identity's roles from the manual.
func documentedRoles(t *testing.T, identity string) (roles []string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs/reference/permissions.md"))
	harness.Must(t, err)
	rows := regexp.MustCompile("(?m)^\\| (Any spec|`control_plane`|`state .*?`|`drift`.*?) \\|.*")
	for _, row := range rows.FindAllString(string(page), -1) {
		cell := strings.Split(row, "|")[map[string]int{"Reader": 4, "Operator": 5}[identity]]
		roles = append(roles, regexp.MustCompile(`roles/[\w.]+`).FindAllString(cell, -1)...)
	}
	return roles
}

// as returns the project as seen by an IAM principal who has the roles, and that principal's endpoint.
func as(t *testing.T, p *harness.Project, principal string, roles ...string) (*harness.Project, string) {
	t.Helper()
	url, err := p.Sandbox.As(principal, roles...)
	harness.Must(t, err)
	p = p.With(t)
	p.Env = append(p.Env, sandbox.EndpointVariable+"="+url)
	return p, url
}

func call(t *testing.T, method, url string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	harness.Must(t, err)
	response, err := http.DefaultTransport.RoundTrip(request)
	harness.Must(t, err)
	harness.Must(t, response.Body.Close())
	return response.StatusCode
}

func TestAReaderWatchesWhatAnOperatorBuilt(t *testing.T) {
	t.Parallel()
	owner := harness.New(t, harness.Options{Boot: sandbox.BootProcess, Buckets: []string{"demo-state"}})
	owner.Spec(harness.Cluster, webRule, clusterSpec)
	p, _ := as(t, owner, "user:operator@example.com", documentedRoles(t, "Operator")...)
	readOnly, readerURL := as(t, owner, "user:reader@example.com", documentedRoles(t, "Reader")...)
	p.Apply()

	// sees checks the reader's JSON and, where the exit code is not 0, that the text agrees.
	token := "Secret/kube-system/" + p.Kubectl("get", "secrets", "-n=kube-system",
		"--field-selector=type=bootstrap.kubernetes.io/token", "-o=jsonpath={.items[0].metadata.name}")
	sees := func(t *testing.T, code int, want ...string) harness.Result {
		t.Helper()
		reader := readOnly.With(t)
		reader.Try("drift").Exits(code).Says([]string{"No drift", "Could not check", "Drift in"}[code])
		return check(t, reader, code, append(want, "info skipped Secret/app/password", "info skipped "+token))
	}
	const scaled, fixed = zone + "/instanceGroupManagers/demo-scaled", zone + "/instanceGroupManagers/demo-fixed"

	p.Step("the reader plans and checks, and can do no more", func(t *testing.T, p *harness.Project) {
		reader := readOnly.With(t)
		sees(t, 0)
		reader.Run("plan", "--detailed-exitcode").Says("Secret/app/password", "may not read Secrets")
		p.WritesNothing(func() { reader.Fails("kubeconfig") })
		const secrets = "/v1/projects/" + harness.ProjectID + "/secrets"
		for _, secret := range harness.Get[struct{ Secrets []struct{ Name string } }](p, secrets).Secrets {
			name := filepath.Base(secret.Name)
			status := call(t, http.MethodGet, readerURL+secrets+"/"+name+"/versions/1:access")
			if (status == http.StatusOK) != (name == "demo--reader") {
				t.Errorf("the reader gets status %d for the secret %s", status, name)
			}
		}
		for _, right := range []string{
			"get secrets", "list secrets", "get pods --subresource=log", "get pods --subresource=exec",
			"get nodes --subresource=proxy",
			"get services --subresource=proxy", "create configmaps", "patch deployments",
		} {
			p.TryKubectl(append([]string{"auth", "can-i", "--as=slipway-reader", "-A"}, strings.Fields(right)...)...).
				Exits(1).Says("no")
		}
		stranger, _ := as(t, p, "user:stranger@example.com", documentedRoles(t, "Reader")...)
		stranger.Fails("drift").Says("control_plane.readers")
		// With the right to lock state, an apply gets as far as the cluster.
		writer, _ := as(t, p, "user:reader@example.com",
			append(documentedRoles(t, "Reader"), "roles/storage.objectUser")...)
		writer.Fails("apply", "--auto-approve").Says("may not read the CA's key", "operator's roles")
	})

	p.Step("the reader plans a new kind and a namespace's removal", func(t *testing.T, p *harness.Project) {
		p.Write("new.hcl", `manifest "new" { yaml = "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, `+
			`spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}" }`)
		p.Edit("{apiVersion: v1, kind: Namespace, metadata: {name: app}}", "# no namespace")
		plan := readOnly.With(t).Plan().
			Has(`create kubernetes_object.new["Job/default/once"]`, `delete kubernetes_object.app["Namespace/app"]`)
		plan.Says("whether it holds Secrets").Omits("could not be read")
		p.Edit("# no namespace", "{apiVersion: v1, kind: Namespace, metadata: {name: app}}")
		p.Remove("new.hcl")
	})

	p.Step("an unapplied spec and a failing API are told apart", func(t *testing.T, p *harness.Project) {
		p.Edit(`"443"`, `"8443"`)
		sees(t, 0, "low unapplied demo-web")
		p.Edit(`"8443"`, `"443"`)
		p.Inject(cloud.Fault{Path: "/routers$", Status: http.StatusBadRequest})
		sees(t, 1, "high unreadable demo--nat")
	})

	p.Step("a Service's rule is no drift while the Service has its ports", func(t *testing.T, p *harness.Project) {
		name := "k8s-fw-a" + strings.Repeat("1", 31)
		addRule(p, name, `{"kubernetes.io/service-name":"app/shop"}`, "0.0.0.0/0", "80")
		check(t, p, 2, []string{"critical unmanaged " + name})
		p.Kubectl("create", "service", "loadbalancer", "shop", "-n=app", "--tcp=80")
		check(t, p, 0, nil)
		p.REST(http.MethodPatch, firewalls+"/"+name, `{"allowed": [{"IPProtocol": "tcp", "ports": ["22-80"]}]}`)
		check(t, p, 2, []string{"critical unmanaged " + name})
		p.REST(http.MethodDelete, firewalls+"/"+name, "")
	})

	p.Step("a new sensitive value in the spec is unapplied", func(t *testing.T, p *harness.Project) {
		p.Edit("hunter2-first", "hunter2-second")
		check(t, p, 0, []string{"low unapplied Secret/app/password"}).Omits("hunter2")
		p.Edit("hunter2-second", "hunter2-first")
	})

	p.Step("hand edits name their manager, and an autoscaler's size is none", func(t *testing.T, p *harness.Project) {
		p.REST(http.MethodPost, scaled+"/resize?size=7", "")
		sees(t, 0)
		p.REST(http.MethodPost, fixed+"/resize?size=2", "")
		openWebRule(p)
		p.Kubectl("set", "image", "deployment/web", "web=web:2", "-n=app")
		p.Kubectl("patch", "secret", "password", "-n=app", "--field-manager=intern",
			`-p={"stringData": {"value": "hunter2-edited"}}`)
		edits := []string{
			"critical changed demo-web", "medium changed demo-fixed", "medium changed Deployment.apps/app/web",
		}
		sees(t, 2, edits...).
			Says("size: 1 -> 2", "manifest.spec.template.spec.containers.web.image: web:1 -> web:2, by kubectl-set")
		check(t, p, 2, append(edits, "medium changed Secret/app/password")).Says("by intern").
			Omits("hunter2", base64.StdEncoding.EncodeToString([]byte("hunter2-edited"))[:8])
	})

	p.Step("one apply repairs them, and a new template keeps the size", func(t *testing.T, p *harness.Project) {
		size := func(group string) int { return harness.Get[struct{ TargetSize int }](p, group).TargetSize }
		p.Edit(`ROUND = "one"`, `ROUND = "two"`)
		p.Apply()
		if size(scaled) != 7 || size(fixed) != 1 {
			t.Errorf("the pools have %d and %d machines, want 7 and 1", size(scaled), size(fixed))
		}
		sees(t, 0)
		check(t, p, 0, nil) // the Secret is repaired too
		p.Edit("min = 2", "min = 8")
		if after := p.Plan().Changes[`gce_instance_group_manager.scaled["us-central1-a"]`].After["size"]; after != 8.0 {
			t.Errorf("a minimum of 8 plans the size %v", after)
		}
	})

	p.Step("the API server accepts the example CronJob", func(_ *testing.T, p *harness.Project) {
		p.Kubectl("label", "namespace", "app", "pod-security.kubernetes.io/warn=restricted")
		p.Kubectl("apply", "-n=app", "--validate=strict", "--warnings-as-errors", "-f",
			filepath.Join(harness.Root(), "examples", "drift", "cronjob.yaml"))
	})

	p.Step("every call so far needs a permission", refusedWithoutRoles)
	bucket := regexp.MustCompile(`slipway-demo-\w+`).FindString(fmt.Sprint(p.Cloud.Inventory(harness.ProjectID)))
	p.Run("destroy", "--auto-approve")
	left := slices.DeleteFunc(p.Cloud.Inventory(harness.ProjectID), func(line string) bool {
		return strings.Contains(line, "demo-state")
	})
	if len(left) > 0 {
		t.Errorf("destroy left %q", left)
	}
	// Anyone may learn that a bucket does not exist.
	harness.Must(t, p.Cloud.CreateBucket(harness.ProjectID, bucket))
	refusedWithoutRoles(t, p)
}

// refusedWithoutRoles repeats each call of the log, without its body, as a principal who has no role.
func refusedWithoutRoles(t *testing.T, p *harness.Project) {
	t.Helper()
	_, nobody := as(t, p, "user:nobody@example.com")
	requests, tried := p.Cloud.Requests(), map[cloud.Request]bool{}
	for _, r := range requests {
		// An upload's name is in its body. Public images need no permission, nor does asking which ones one has.
		if tried[r] || strings.HasPrefix(r.Path, "/upload/") || strings.Contains(r.Path, "/global/images/") ||
			strings.HasSuffix(r.Path, ":testIamPermissions") {
			continue
		}
		tried[r] = true
		if bucket, object, ok := strings.Cut(r.Path, "/o/"); ok { // the log has the path unescaped
			r.Path = bucket + "/o/" + strings.ReplaceAll(object, "/", "%2F")
		}
		if status := call(t, r.Method, nobody+r.Path+"?"+r.Query); status != http.StatusForbidden {
			t.Errorf("%s %s?%s has status %d", r.Method, r.Path, r.Query, status)
		}
	}
	p.Cloud.ResetRequests()
}
