//go:build e2e

// Package identity tests a pod's way to Google, and the API's name, with a real API server.
package identity

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	pool = "/v1/projects/demo-project/locations/global/workloadIdentityPools/slipway-demo"
	zone = "/dns/v1/projects/names/managedZones"

	machines = `
control_plane {
  api_access   = ["203.0.113.0/24"]
  api_dns_name = "api.example.com"
  api_dns_zone = "projects/names/managedZones/example"
}

node_pool "workers" { size = 1 }
`
	// One container has a project of its own.
	workload = `
manifest "shop" {
  yaml = <<-EOT
    {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
    ---
    {apiVersion: v1, kind: ServiceAccount, metadata: {name: web, namespace: shop}}
    ---
    apiVersion: v1
    kind: ReplicationController
    metadata: {name: web, namespace: shop}
    spec:
      template:
        metadata: {labels: {app: web}}
        spec:
          serviceAccountName: web
          initContainers: [{name: first, image: "web:1"}]
          containers: [{name: web, image: "web:1", env: [{name: GOOGLE_CLOUD_PROJECT, value: own}]}]
  EOT
}`
	identities = `
identity "web" {
  namespace     = "shop"
  project_roles = ["roles/monitoring.metricWriter"]
  grant {
    bucket = "uploads"
    role   = "roles/storage.objectViewer"
  }
}

identity "signer" {
  namespace   = "shop"
  impersonate = "signer@demo-project.iam.gserviceaccount.com"
}

output "principal" { value = identity.web.principal }
`
)

func newProject(t *testing.T, boot sandbox.Boot) *harness.Project {
	t.Parallel()
	p := harness.New(t, harness.Options{Boot: boot})
	for _, bucket := range []string{"uploads", "other"} {
		harness.Must(t, p.Cloud.CreateBucket("demo-project", bucket))
	}
	p.REST(http.MethodPost, zone, `{"name": "example", "dnsName": "example.com."}`)
	p.REST(http.MethodPost, "/v1/projects/demo-project/serviceAccounts", `{"accountId": "signer"}`)
	p.REST(http.MethodPut, "/storage/v1/b/other/iam", `{"bindings": [{"role": "roles/storage.objectViewer",
		"members": ["serviceAccount:signer@demo-project.iam.gserviceaccount.com"]}]}`)
	return p
}

// admitted returns a pod of an account as the API server would store it. It sets a variable twice, as charts do.
func admitted(t *testing.T, p *harness.Project, account string) (pod corev1.Pod) {
	p.Write("pod.yaml", `{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: shop}, spec: {serviceAccountName: `+
		account+`, containers: [{name: a, image: a, env: [{name: A, value: "1"}, {name: A, value: "2"}]}]}}`)
	harness.Must(t, json.Unmarshal([]byte(p.Kubectl("create", "-f=pod.yaml", "--dry-run=server", "-o=json")), &pod))
	return pod
}

// lists does with Google's library what a pod would do, with a token of some account. It returns the status or error.
func lists(t *testing.T, p *harness.Project, pod corev1.Pod, account, bucket string) string {
	audience := pod.Spec.Volumes[len(pod.Spec.Volumes)-1].Projected.Sources[0].ServiceAccountToken.Audience
	p.Write("token", p.Kubectl("create", "token", "-n=shop", account, "--audience="+audience))
	file := strings.NewReplacer("https://sts.googleapis.com", p.Sandbox.URL,
		"https://iamcredentials.googleapis.com", p.Sandbox.URL,
		"/var/run/secrets/slipway.dev/google/token", filepath.Join(p.Dir, "token"),
	).Replace(pod.Annotations["slipway.dev/google-credentials"])
	credentials, err := google.CredentialsFromJSONWithType(t.Context(), []byte(file), google.ExternalAccount,
		"https://www.googleapis.com/auth/cloud-platform")
	harness.Must(t, err)
	response, err := oauth2.NewClient(t.Context(), credentials.TokenSource).
		Get(p.Sandbox.URL + "/storage/v1/b/" + bucket + "/o")
	if err != nil {
		return err.Error()
	}
	harness.Must(t, response.Body.Close())
	return response.Status
}

func TestAnIdentityThroughItsLife(t *testing.T) {
	p := newProject(t, sandbox.BootProcess)
	before := p.Cloud.Inventory("")
	p.Spec(harness.Cluster, machines)
	p.Converge()
	// Nothing resolves the name, so kubectl gets the address that its record has.
	var record struct{ Rrsets []struct{ Rrdatas []string } }
	harness.Must(t, json.Unmarshal(p.REST(http.MethodGet, zone+"/example/rrsets?name=api.example.com.", ""), &record))
	address := record.Rrsets[0].Rrdatas[0]
	p.Write("admin.conf", strings.ReplaceAll(p.Run("kubeconfig").Stdout, "api.example.com", address))
	p.UseKubeconfig(filepath.Join(p.Dir, "admin.conf"))
	var web corev1.Pod

	p.Step("a workload of the same apply gets it", func(t *testing.T, p *harness.Project) {
		p.Spec(harness.Cluster, machines, identities, workload)
		p.Converge().Says("/subject/system:serviceaccount:shop:web", "anyone who may create a pod in shop")
		p.Run("drift")
		p.TryKubectl("get", "pods", "-n=shop",
			"-o=jsonpath={.items[0].spec.initContainers[0].env[*].value} {.items[0].spec.containers[0].env[*].value}").
			Says("google/credentials.json demo-project own /var/run/secrets/slipway.dev/google/credentials.json")
		p.Kubectl("create", "serviceaccount", "-n=shop", "signer")
		if web = admitted(t, p, "web"); len(admitted(t, p, "default").Spec.Containers[0].Env) != 2 {
			t.Error("a pod of another account has been changed")
		}
		signer := admitted(t, p, "signer")
		got := fmt.Sprint(lists(t, p, web, "web", "uploads"), ", ", lists(t, p, web, "web", "other"), ", ",
			lists(t, p, web, "default", "uploads"), ", ", lists(t, p, signer, "signer", "other"))
		if got != "200 OK, 403 Forbidden, 403 Forbidden, 200 OK" ||
			!strings.Contains(lists(t, p, signer, "web", "other"), "getAccessToken") {
			t.Errorf("Google answers %s, or lets another account impersonate", got)
		}
	})
	p.Step("a reader who may not see the pool can plan", func(_ *testing.T, p *harness.Project) {
		p.Edit("api_access ", "readers = [\"user:ann@example.com\"]\napi_access ")
		p.Apply()
		roles := []string{"roles/compute.viewer", "roles/secretmanager.viewer", "roles/iam.serviceAccountViewer",
			"roles/browser", "roles/dns.reader"}
		p.As("user:ann@example.com", roles...).Run("plan", "--detailed-exitcode").
			Says("lacks roles/iam.workloadIdentityPoolViewer", "lacks roles/iam.roleViewer")
	})
	p.Step("a stranger's key is high drift, and an apply removes it", func(t *testing.T, p *harness.Project) {
		p.REST(http.MethodPatch, pool+"/providers/kubernetes?updateMask=oidc.jwksJson",
			`{"oidc": {"jwksJson": "{\"keys\": [{\"kid\": \"theirs\"}]}"}}`)
		p.Try("drift").Exits(2).Says("high", "who may act as any pod", "theirs")
		if got := lists(t, p, web, "web", "uploads"); !strings.Contains(got, "invalid_grant") {
			t.Errorf("with no key of ours, Google answers %s", got)
		}
		p.Converge()
	})
	p.Step("a changed record is drift", func(_ *testing.T, p *harness.Project) {
		const set = `[{"name": "api.example.com.", "type": "A", "ttl": 300, "rrdatas": [%q]}]`
		p.REST(http.MethodPost, zone+"/example/changes",
			fmt.Sprintf(`{"deletions": `+set+`, "additions": `+set+`}`, address, "192.0.2.9"))
		p.Try("drift").Exits(2).Says("gce_dns_record.api", "192.0.2.9")
		p.Converge()
	})
	p.Step("a removal ends it, and the block can come back", func(t *testing.T, p *harness.Project) {
		p.Spec(harness.Cluster, machines, workload)
		p.Converge()
		if got := lists(t, p, web, "web", "uploads"); got != "403 Forbidden" ||
			len(admitted(t, p, "web").Spec.Containers[0].Env) != 2 {
			t.Errorf("Google answers %s, or new pods are still changed", got)
		}
		p.Spec(harness.Cluster, machines, identities, workload)
		p.Converge()
		if got := lists(t, p, admitted(t, p, "web"), "web", "uploads"); got != "200 OK" {
			t.Errorf("Google answers %s", got)
		}
	})
	p.Run("destroy", "--auto-approve")
	if after := p.Cloud.Inventory(""); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Errorf("there was %q, and there is %q", before, after)
	}
}

// The second round meets the pool that the first has deleted softly.
func TestAKillAtEachWriteLeavesNothingBehind(t *testing.T) {
	p := newProject(t, sandbox.BootNone)
	before := fmt.Sprint(p.Cloud.Inventory(""))
	p.Spec(harness.Cluster, machines, identities)
	apply := []string{"apply", "--auto-approve", "--target=gce_dns_record.api", "--target=gce_iam_member.web",
		"--target=gce_bucket_iam_member.web", "--target=gce_iam_member.signer"}
	write := func(method, path string) cloud.Fault { return cloud.Fault{Method: method, Path: path + "$"} }
	for _, first := range [][]cloud.Fault{
		{write("POST", "/workloadIdentityPools"), write("POST", "/providers")},
		{write("POST", ":undelete"), write("PATCH", "/kubernetes"), write("PATCH", "/slipway-demo")},
	} {
		p.KillAt(write("POST", "/changes"), apply[:3]...)
		for _, call := range append(first, write("PUT", "/uploads/iam")) {
			p.KillAt(call, apply...)
		}
		p.Run(apply...)
		p.NoChanges(apply[2:]...)
		for _, call := range []cloud.Fault{
			write("PUT", "/uploads/iam"), write("PATCH", "/slipway-demo"), write("DELETE", "/slipway-demo"),
		} {
			p.KillAt(call, "destroy", "--auto-approve")
		}
		p.Run("destroy", "--auto-approve")
		if after := fmt.Sprint(p.Cloud.Inventory("")); after != before {
			t.Fatalf("there was %s, and there is %s", before, after)
		}
	}
}
