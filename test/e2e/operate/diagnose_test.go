//go:build e2e

package operate

import (
	"archive/tar"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func unpack(t *testing.T, archive string) map[string]string {
	t.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(archive))
	harness.Must(t, err)
	files := map[string]string{}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		harness.Must(t, err)
		data, err := io.ReadAll(entries)
		harness.Must(t, err)
		files[strings.TrimPrefix(header.Name, "bundle/")] = string(data)
	}
}

func TestFindingOutWhatIsWrong(t *testing.T) {
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	p.Spec(cluster, pool("size = 1"))
	reads := func(p *harness.Project) *harness.Project {
		return p.As(reader, "roles/compute.viewer", "roles/secretmanager.viewer")
	}

	p.Step("a first apply that failed halfway", func(_ *testing.T, p *harness.Project) {
		p.Inject(cloud.Fault{Method: http.MethodPost, Path: "/instances$", OperationError: "QUOTA_EXCEEDED", Times: 1})
		p.Fails("apply", "--auto-approve")
		p.Try("status").Says("Problem: the last apply failed", "QUOTA_EXCEEDED", "run the same command again")
		p.Run("plan").Says("to create").Omits("the last apply was by")
		p.Converge()
		p.Login()
		p.Run("status").Says("Nothing is wrong.")
		reads(p).Run("status").Says("Nothing is wrong.")
	})

	p.Step("logs come from the agent, and for a reader from the console", func(_ *testing.T, p *harness.Project) {
		p.Run("logs", workers(p)[0].Name).Says("slipway: joining").Omits("serial console")
		p.Run("logs", member, "--unit=etcd", "--lines=5000").Says("ready to serve client requests")
		p.Run("logs", member, "--unit=apiserver", "--lines=5000").Says("Serving securely")
		reads(p).Run("logs", member, "--unit=etcd").Says("This is the serial console of "+member, "slipway: ready")
		p.Fails("logs", member, "--unit=../../etc").Says("--unit is one of boot, kubelet")
		p.Fails("logs", workers(p)[0].Name, "--unit=etcd").Says("only the control plane runs etcd")
		p.NoChanges()
		p.Run("drift")
	})

	p.Step("a pool that cannot get machines", func(_ *testing.T, p *harness.Project) {
		p.Cloud.SetQuota(harness.ProjectID, "us-central1", "INSTANCES", 2)
		p.Edit("size = 1", "size = 2")
		p.Fails("apply", "--auto-approve", "--ignore-preflight-errors=quota").Says("INSTANCES")
		reads(p).Run("status").Says("Problem: node_pool.w: demo-w-", "cannot be made", "INSTANCES")
		p.Cloud.SetQuota(harness.ProjectID, "us-central1", "INSTANCES", 20)
		p.Edit("size = 2", "size = 1")
		p.Converge()
	})

	p.Step("a budget that blocks a drain", func(_ *testing.T, p *harness.Project) {
		p.Kubectl("create", "deployment", "lonely", "--image=app")
		p.Kubectl("rollout", "status", "deployment/lonely")
		p.Kubectl("create", "pdb", "strict", "--selector=app=lonely", "--min-available=1")
		p.Kubectl("wait", "pdb/strict", "--for=jsonpath={.status.currentHealthy}=1")
		p.Spec(cluster, pool("size = 1", `kube_env = { A = "b" }`, `rollout { drain_timeout = "3s" }`))
		p.Fails("apply", "--auto-approve").Says("Disruption: a disruption budget blocks a drain")
		p.Run("status").Says("a rollout has 1 machine left", "default/strict", "loosen the budget")
		p.Kubectl("delete", "pdb/strict")
		p.Converge()
	})

	p.Step("a bundle holds no planted secret", func(t *testing.T, p *harness.Project) {
		p.Write("secret.hcl", `variable "password" { sensitive = true }
variable "part" { sensitive = true }
manifest "s" {
  object = {
    apiVersion = "v1", kind = "Secret", metadata = { name = "s", namespace = "default" }
    stringData = { a = var.password, dsn = "app/${var.part}/db" }
  }
}`)
		p.Kubectl("create", "secret", "generic", "theirs", "--from-literal=a=planted-in-a-secret")
		token := strings.TrimSpace(p.Kubectl("create", "token", "default"))
		join := p.Kubectl("get", "secrets", "-n=kube-system", "-o=jsonpath={.items[*].data.token-secret}")
		decoded, err := base64.StdEncoding.DecodeString(join)
		harness.Must(t, err)
		planted := []string{
			"planted-in-the-spec", "planted-in-a-text", "planted-in-a-secret", token, string(decoded),
			base64.StdEncoding.EncodeToString([]byte("planted-in-a-secret")),
		}
		const keyLine = "cGxhbnRlZCBpbiBhIGtleQ"
		leak := "leak " + strings.Join(planted, " ") + " -----BEGIN PRIVATE KEY----- " + keyLine +
			" -----END PRIVATE KEY----- end"
		p.Cloud.AppendSerial(workers(p)[0], leak+"\n")
		p.Write("event.yaml", `{apiVersion: v1, kind: Event, metadata: {name: e}, message: "`+leak+`",
  involvedObject: {kind: Pod, name: a, namespace: default}}`)
		p.Kubectl("create", "-f", p.Dir+"/event.yaml")
		// With no answer from the worker's agent, the bundle has its console.
		p.Inject(cloud.Fault{Path: "/demo-w-.*/setMetadata$", Status: http.StatusForbidden})

		p.Run("bundle", "--out=report.tar.gz", "--var=password="+planted[0], "--var=part="+planted[1])
		files := unpack(t, p.Read("report.tar.gz"))
		for name, want := range map[string]string{
			"versions.txt": "Kubernetes", "status.txt": member, "plan.txt": "Secret/default/s", "drift.txt": "demo",
			"events.txt": "leak [redacted]", "logs/" + member + "/etcd.log": "etcdserver",
			"logs/" + workers(p)[0].Name + "/serial.log": "leak [redacted]",
		} {
			if !strings.Contains(files[name], want) {
				t.Errorf("%s lacks %q:\n%.2000s", name, want, files[name])
			}
		}
		for name, text := range files {
			for _, secret := range append(planted, keyLine) {
				if strings.Contains(text, secret) {
					t.Errorf("%s holds %s", name, secret)
				}
			}
		}
		p.Remove("secret.hcl")

		// A reader cannot know what to take out.
		p.Cloud.AppendSerial(workers(p)[0], "[ 1.5] slipway-node[7]: slipway: as systemd writes it\n")
		reads(p).Run("bundle", "--out=report.tar.gz").Says("no events")
		files = unpack(t, p.Read("report.tar.gz"))
		all := fmt.Sprint(files)
		if strings.Contains(all, "planted-in") || !strings.Contains(all, "slipway: as systemd writes it") {
			t.Errorf("a reader's bundle is %.5000s", all)
		}
	})

	p.Step("a dead member", func(_ *testing.T, p *harness.Project) {
		p.REST(http.MethodPost, harness.Compute+"/zones/us-central1-a/instances/"+member+"/stop", "")
		p.Try("status").Says("Problem: "+member+" is not running", "Next: slipway apply")
		p.Fails("logs", member).Says("is not running")
		p.Run("logs", workers(p)[0].Name).Says("slipway: ready")
		p.Converge()
	})
}
