//go:build e2e

// Package production applies examples/production as it is written.
package production

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestTheProductionExampleFromApplyToDestroy(t *testing.T) {
	p := harness.New(t,
		harness.Options{Boot: sandbox.BootProcess, Buckets: []string{"acme-prod-state", "acme-prod-etcd"}})
	p.Example("production")
	p.Converge()

	for selector, want := range map[string]int{
		"node-role.kubernetes.io/control-plane": 3, "slipway.dev/pool=general": 3,
		"cloud.google.com/gke-accelerator=nvidia-tesla-t4": 1,
	} {
		ready := p.Kubectl("get", "nodes", "-l", selector,
			`-o=jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`)
		if !slices.Equal(strings.Fields(ready), slices.Repeat([]string{"True"}, want)) {
			t.Errorf("want %d Ready nodes with %s, got %q", want, selector, ready)
		}
	}
	p.TryKubectl("-n", "kube-system", "get", "deployments,daemonsets", "-o=name").Exits(0).
		Says("cluster-autoscaler", "node-problem-detector", "nvidia-device-plugin", "fluent-bit")

	if report := p.Run("drift", "--format=json"); !strings.Contains(report.Stdout, `"findings": []`) {
		t.Errorf("want no finding:\n%s", report)
	}

	p.Run("plan", "--var=kubernetes_version=1.34.4").Says("because kubernetes_version changes to 1.34.4")
	p.Edit("max = 30", "max = 29")
	p.Run("plan").Says("because it follows the change of node_pool.general")

	// With a snapshot in the bucket, a destroy keeps the keys that open it, until it is told otherwise.
	p.Run("backup")
	p.Run("destroy", "--auto-approve").Says("kept: the snapshots of etcd in gs://acme-prod-etcd")
	p.Destroy("--delete-backups")
}

func TestNothingIsMadeWithoutTheBackupBucket(t *testing.T) {
	p := harness.New(t, harness.Options{Buckets: []string{"acme-prod-state"}})
	p.Example("production")
	p.Fails("apply", "--auto-approve").Says("bucket-exists",
		"gcloud storage buckets create gs://acme-prod-etcd --project acme-prod --location us-central1")
	if made := p.Cloud.Inventory(""); len(made) > 0 {
		t.Errorf("apply made %q", made)
	}
}
