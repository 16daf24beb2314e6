//go:build e2e

package charts

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-dev/slipway/schemas/minors"
	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

func TestThePlatformExample(t *testing.T) {
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	harness.Must(t, os.CopyFS(p.Dir, os.DirFS(filepath.Join(harness.Root(), "examples/platform"))))
	p.Write(".git/HEAD", "")
	p.EditFile("modules/cluster/cluster.hcl", minors.Newest.Version, tools.DefaultKubernetesVersion)
	p.Run("plan", "--recursive", "--out=plans.json").Says("2 clusters", "module.cluster.chart.gateway")
	staging, production := p.With(t), p.With(t)
	staging.Dir = filepath.Join(p.Dir, "environments/staging")
	production.Dir = filepath.Join(p.Dir, "environments/production")
	staging.Run("apply", "../../plans.json")
	production.Run("apply", "../../plans.json")
	p.NoChanges("--recursive")
	p.Run("drift", "--recursive")
	staging.TryKubectl("get", "configmaps", "-A", "-o=yaml").Exits(0).Says("This is staging", `{"api":"https://10.`)

	p.Step("a reader sees no change in what the chart has generated", func(t *testing.T, p *harness.Project) {
		const reader = "user:reader@example.com"
		staging := staging.With(t)
		p.EditFile("modules/cluster/cluster.hcl", "replicas   = var.replicas",
			"replicas = var.replicas\nreaders = [\""+reader+"\"]")
		staging.Converge()
		as := staging.As(reader, "roles/viewer")
		as.NoChanges()
		as.Run("drift", "--fail-on=unapplied")
		p.EditFile("charts/gateway/values.yaml", "replicas: 2", "replicas: 1")
		as.Run("plan", "--out=plan.json").Says("1 to update")
		staging.Run("apply", "plan.json")
		staging.NoChanges()
	})
	staging.Run("destroy", "--auto-approve")
	production.Destroy()
}

func TestTheElasticsearchExample(t *testing.T) {
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	p.Example("elasticsearch")
	// No disk driver runs here, so the claim gets a volume that is made by hand.
	p.Write("volume.hcl", `manifest "volume" {
  wait = false
  object = {
    apiVersion = "v1", kind = "PersistentVolume", metadata = { name = "data" }
    spec = {
      capacity = { storage = "100Gi" }, accessModes = ["ReadWriteOnce"], hostPath = { path = "/data" }
      storageClassName = "standard-rwo"
    }
  }
}`)
	p.Converge()
	password := func(namespace string) string {
		return p.Kubectl("get", "secret/elasticsearch", "-n="+namespace, "-o=jsonpath={.data.password}")
	}
	if password("logs") != password("kube-system") {
		t.Error("the addon has another password than Elasticsearch")
	}
	p.TryKubectl("get", "-n=kube-system", "configmap/fluent-bit", "-o=yaml").Says("Host elasticsearch.logs.svc")
	p.Destroy()
}
