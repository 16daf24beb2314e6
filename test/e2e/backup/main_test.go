//go:build e2e

// Package backup tests snapshots of a real etcd, and their restores.
package backup

import (
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	bucketName = "demo-etcd"
	folder     = "demo-project/demo/"
	// A weekly schedule takes one snapshot, at the start, unless a week ends during the test.
	weekly = "backup {\nbucket = \"" + bucketName + "\"\nevery = \"7d\"\nkeep = \"30d\"\n}"
)

func spec(settings ...string) string {
	return harness.Cluster + `
node_pool "w" { size = 1 }
addon "pd_csi_driver" { enabled = false }
control_plane {
  api_access = ["203.0.113.0/24"]
  ` + strings.Join(settings, "\n") + "\n}\n"
}

func start(t *testing.T) (*harness.Project, *gce.Bucket) {
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	harness.Must(t, p.Cloud.CreateBucket(harness.ProjectID, bucketName))
	bucket, err := gce.NewBucket(bucketName, "", gce.Options{Endpoint: p.Sandbox.URL})
	harness.Must(t, err)
	return p, bucket
}

// fakeSnapshot writes an object with a snapshot's metadata and none of its data, and returns its name.
func fakeSnapshot(t *testing.T, bucket *gce.Bucket, age time.Duration, about map[string]string) string {
	t.Helper()
	taken := time.Now().Add(-age).UTC()
	name := "demo-" + taken.Format("20060102T150405Z") + ".db"
	metadata := map[string]string{
		"slipway-cluster": "demo-project/demo", "taken": taken.Format("2006-01-02T15:04:05.000Z"),
		"kubernetes-version": "1.34.3",
	}
	for key, value := range about {
		metadata[key] = value
	}
	_, err := bucket.Put(t.Context(), folder+name, []byte(strings.Repeat("no database", 10)), metadata, 0)
	harness.Must(t, err)
	return name
}

func objects(t *testing.T, bucket *gce.Bucket) map[string]schemas.Blob {
	t.Helper()
	blobs, _, err := bucket.List(t.Context(), "")
	harness.Must(t, err)
	byName := map[string]schemas.Blob{}
	for _, blob := range blobs {
		byName[path.Base(blob.Name)] = blob
	}
	return byName
}

type snapshot struct {
	Name string
	Keys []string
}

func list(t *testing.T, p *harness.Project) (snapshots []snapshot) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(p.Run("backup", "--list", "--json").Stdout), &snapshots))
	return snapshots
}

// backUp takes a snapshot between writes that it must hold and one that it must not, and returns its URL.
func backUp(p *harness.Project) string {
	p.Kubectl("create", "configmap", "precious", "--from-literal=a=object")
	p.Kubectl("create", "secret", "generic", "precious", "--from-literal=a=secret")
	url := strings.TrimSpace(p.Run("backup").Stdout)
	p.Kubectl("delete", "configmap/precious", "secret/precious")
	p.Kubectl("create", "configmap", "later")
	return url
}

// isRestored checks the data of backUp, and that the Nodes are just the machines, all Ready.
func isRestored(t *testing.T, p *harness.Project) {
	t.Helper()
	p.Login()
	data := p.Kubectl("get", "configmap/precious", "secret/precious", "-o=jsonpath={.items[*].data.a}")
	if data != "object c2VjcmV0" {
		t.Errorf("the data is %q", data)
	}
	p.TryKubectl("get", "configmap/later").Exits(1).Says("NotFound")
	var want []string
	for _, instance := range p.Cloud.Instances() {
		want = append(want, instance.Name+"=True")
	}
	slices.Sort(want)
	p.Eventually("the Nodes are "+strings.Join(want, " "), func() bool {
		return slices.Equal(want, strings.Fields(p.Kubectl("get", "nodes",
			`-o=jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}`)))
	})
	p.NoChanges()
}

func loseControlPlane(p *harness.Project) {
	const zone = harness.Compute + "/zones/us-central1-a"
	for _, instance := range p.Cloud.Instances() {
		if index, found := strings.CutPrefix(instance.Name, "demo--control-plane-"); found {
			p.REST(http.MethodDelete, zone+"/instances/"+instance.Name, "")
			p.REST(http.MethodDelete, zone+"/disks/demo--etcd-"+index, "")
		}
	}
}

// reader returns the project as seen with a reader's roles on the project, and these further roles.
func reader(p *harness.Project, roles ...string) *harness.Project {
	return p.As("user:reader@example.com", append(roles,
		"roles/compute.viewer", "roles/secretmanager.viewer", "roles/iam.serviceAccountViewer", "roles/browser")...)
}
