//go:build e2e && full

package machine

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/slipway-dev/slipway/test/discovery"
	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const webIdentity = `
identity "web" {
  namespace = "shop"
  grant {
    bucket = "uploads"
    role   = "roles/storage.objectViewer"
  }
}`

// The pods say nothing of Google's credentials. They borrow the machine's curl and CAs, to reach the sandbox.
const listers = `
manifest "shop" {
  object = {
    apiVersion = "v1", kind = "Namespace"
    metadata   = { name = "shop", labels = { "pod-security.kubernetes.io/enforce" = "privileged" } }
  }
}

manifest "lister" {
  for_each = toset(["web", "stranger"])
  yaml     = <<-EOT
    {apiVersion: v1, kind: ServiceAccount, metadata: {name: ${each.key}, namespace: shop}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: ${each.key}, namespace: shop}
    spec:
      selector: {matchLabels: {app: ${each.key}}}
      template:
        metadata: {labels: {app: ${each.key}}}
        spec:
          serviceAccountName: ${each.key}
          terminationGracePeriodSeconds: 1
          volumes: [{name: host, hostPath: {path: /}}]
          containers:
            - name: lister
              image: ` + tools.BusyboxImage + `
              env:
                - {name: GCE_METADATA_HOST, value: metadata.google.internal}
                - {name: SSL_CERT_DIR, value: /host/etc/ssl/certs}
              volumeMounts: [{name: host, mountPath: /host, readOnly: true}]
              command: [sh, -c]
              args:
                - chroot /host /usr/bin/curl -fsS --oauth2-bearer ` + cloud.OwnerToken + ` >/tmp/lister
                  'https://storage.googleapis.com/storage/v1/b/other/o/lister?alt=media'
                  && chmod +x /tmp/lister && exec /tmp/lister uploads other
  EOT
}`

func TestAPodReachesGoogleAsItsAccount(t *testing.T) {
	var granted, refused atomic.Int64
	check := discovery.Checker(t)
	c := newWatchedCluster(t, func(e cloud.Exchange) {
		if check(e); e.URL.Path == cloud.TokenPath && e.Status == http.StatusOK {
			granted.Add(1)
		} else if e.URL.Path == cloud.TokenPath {
			refused.Add(1)
		}
	})
	for _, bucket := range []string{"uploads", "other"} {
		harness.Must(t, c.Cloud.CreateBucket("demo-project", bucket))
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", filepath.Join(c.Dir, "lister"),
		"./lister")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	c.REST(http.MethodPost, "/upload/storage/v1/b/other/o?uploadType=media&name=lister", c.Read("lister"))
	const machines = `control_plane { api_access = ["203.0.113.0/24"] }
node_pool "workers" { size = 1 }`
	says := func(c cluster, app string, lines ...string) {
		c.sees(c.kubectl("logs", "-n=shop", "-l=app="+app, "--tail=4"), lines...)
	}

	c.step("reads its bucket and no other, and another account reads neither", func(c cluster) {
		c.Spec(harness.Cluster, machines, webIdentity, listers)
		c.Converge()
		says(c, "web", "uploads: <nil>", "other: googleapi: Error 403")
		says(c, "stranger", "uploads: Get", "other: Get", "cannot fetch token") // nor does it get the machine's
	})
	c.step("no exchange fails while the key is rotated", func(c cluster) {
		c.Edit("control_plane { api_access = [\"203.0.113.0/24\"] }",
			"control_plane {\n api_access = [\"203.0.113.0/24\"]\n generation { service_account = 2 }\n}")
		c.Converge()
		before := granted.Load()
		c.Eventually("the pod has exchanged its token again", func() bool { return granted.Load() > before+2 })
		if says(c, "web", "uploads: <nil>"); refused.Load() > 0 {
			c.t.Errorf("%d exchanges were refused", refused.Load())
		}
		c.t.Logf("%d exchanges", granted.Load())
	})
	c.step("stops when the block is removed", func(c cluster) {
		c.Edit(webIdentity, "")
		c.Converge()
		says(c, "web", "uploads: googleapi: Error 403")
	})
	c.Destroy()
}
