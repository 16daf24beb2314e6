//go:build e2e

package backup

import (
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const (
	day     = 24 * time.Hour
	secrets = "projects/demo-project/secrets/demo--"
)

func TestTheScheduleAndWhatIsRefused(t *testing.T) {
	p, bucket := start(t)
	p.Spec(spec())
	p.Fails("backup").Says("the spec has no backups")
	p.Spec(spec(weekly, `readers = ["user:reader@example.com"]`))
	p.Fails("backup").Says("apply first")
	p.Fails("restore", "--auto-approve").Says("has no snapshot of this cluster")
	expired, old := fakeSnapshot(t, bucket, 31*day, nil), fakeSnapshot(t, bucket, 8*day, nil)
	strangers := fakeSnapshot(t, bucket, 40*day, map[string]string{"slipway-cluster": "other-project/demo"})
	p.Converge()

	p.Step("a snapshot is taken, and only the cluster's old ones are deleted", func(t *testing.T, p *harness.Project) {
		p.Eventually(expired+" is deleted", func() bool { return objects(t, bucket)[expired].Name == "" })
		snapshots := list(t, p)
		if len(snapshots) != 3 || snapshots[2].Name != old || objects(t, bucket)[strangers].Name == "" {
			t.Fatalf("the list is %v, of %v", snapshots, objects(t, bucket))
		}
		for _, key := range []string{"ca", "etcd-ca", "front-proxy-ca", "service-account", "encryption"} {
			if !slices.Contains(snapshots[0].Keys, secrets+key+"/versions/1") {
				t.Errorf("%s is not among %q", key, snapshots[0].Keys)
			}
		}
		p.Run("backup", "--list").Says(old, "1.34.3")
	})

	p.Step("an overdue backup is drift until one is taken", func(t *testing.T, p *harness.Project) {
		p.Run("drift")
		for i, recent := range list(t, p)[:2] {
			blob := objects(t, bucket)[recent.Name]
			if i == 1 { // this is the scheduled snapshot, taken before any addon was applied
				p.Fails("restore").Says(old).Omits(recent.Name)
			}
			harness.Must(t, bucket.Delete(t.Context(), blob.Name, blob.Generation))
		}
		reader(p).Run("drift").Says("skipped", "may not list gs://"+bucketName)
		reader(p, "roles/storage.legacyBucketReader").Try("drift").Exits(2).Says("outdated", "a backup is overdue")
		p.Run("backup").Says("gs://" + bucketName + "/" + folder + "demo-")
		p.Run("drift")
	})

	p.Step("a restore that cannot work stops nothing", func(t *testing.T, p *harness.Project) {
		const cipher = "1=" + secrets + "encryption/versions/1"
		p.WritesNothing(func() {
			p.Fails("restore").Says("The API goes down", "add --auto-approve")
			p.Fails("restore", "--auto-approve", "yesterday").Says(`no snapshot "yesterday"`, "backup --list")
		})
		for i, bad := range []struct {
			about map[string]string
			says  string
		}{
			{map[string]string{"kubernetes-version": "1.35.0"}, "raise kubernetes_version"},
			{map[string]string{"keys": "projects/p/locations/l/keyRings/r/cryptoKeys/k"}, "read_kms_keys"},
			{map[string]string{"ciphers": "1=" + secrets + "ca/versions/1"}, "does not name an encryption key"},
			{map[string]string{"ciphers": cipher + "9"}, "has been destroyed"},
			{map[string]string{"ciphers": cipher}, "has been destroyed"}, // the version is newer than the snapshot
		} {
			p.Fails("restore", "--auto-approve", fakeSnapshot(t, bucket, time.Duration(i+1)*time.Hour, bad.about)).
				Says(bad.says)
		}
		p.Fails("restore", "--auto-approve", fakeSnapshot(t, bucket, 0, map[string]string{"ciphers": cipher})).
			Says("etcd is as it was", "checksum")
		p.NoChanges()
	})

	p.Step("the keys outlive a backup block that is removed", func(t *testing.T, p *harness.Project) {
		p.Spec(spec())
		p.Converge().Says("kept: the snapshots of etcd")
		p.Run("destroy", "--auto-approve").Says("kept: the secret " + secrets + "encryption")
		for _, blob := range objects(t, bucket) {
			harness.Must(t, bucket.Delete(t.Context(), blob.Name, blob.Generation))
		}
		p.Destroy().Omits("kept:")
	})
}

func TestThreeMembersAreRestored(t *testing.T) {
	p, _ := start(t)
	p.Spec(spec("replicas = 3", weekly))
	p.Apply()
	url := backUp(p)

	p.Step("in place, though it is killed at each stage", func(t *testing.T, p *harness.Project) {
		for _, at := range []cloud.Fault{
			{Method: http.MethodPost, Path: "control-plane-1/reset$"},
			{Method: http.MethodPost, Path: "control-plane-0/setMetadata$", Skip: 4}, // the first release
		} {
			p.KillAt(at, "restore", "--auto-approve", url)
			p.Fails("apply", "--auto-approve").Says("did not finish", "slipway restore")
		}
		// A member that has the data already keeps it, and what is written to it.
		p.Eventually("the first member serves", func() bool {
			return p.TryKubectl("create", "configmap", "meanwhile").Code == 0
		})
		p.Run("restore", "--auto-approve").Says("going on from", "Restored "+path.Base(url))
		isRestored(t, p)
		p.Kubectl("get", "configmap/meanwhile")
	})

	p.Step("after the loss of every machine and disk", func(t *testing.T, p *harness.Project) {
		loseControlPlane(p)
		p.Fails("apply", "--auto-approve").Says("every etcd disk is blank", "slipway restore")
		loseControlPlane(p)
		p.Run("restore", "--auto-approve", path.Base(url)).Says(`gce_disk.etcd["2"]`)
		isRestored(t, p)
		if status := p.Run("status").Stdout; strings.Count(status, "voter") != 3 {
			t.Errorf("the status is\n%s", status)
		}
	})

	p.Step("onto disks of another type", func(t *testing.T, p *harness.Project) {
		p.Spec(spec("replicas = 3", weekly, `etcd_disk_type = "pd-balanced"`))
		p.Kubectl("create", "configmap", "newest")
		p.Run("backup")
		p.Run("restore", "--auto-approve", "--allow-data-loss")
		isRestored(t, p)
		p.Kubectl("get", "configmap/newest")
	})
}

func TestASnapshotOutlivesRotationAndDestroy(t *testing.T) {
	p, bucket := start(t)
	p.Spec(spec(weekly))
	p.Apply()
	p.Login()
	const disks = harness.Compute + "/zones/us-central1-a/disks"
	p.Write("volume.yaml", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {
  capacity: {storage: 10Gi}, accessModes: [ReadWriteOnce],
  csi: {driver: pd.csi.storage.gke.io, volumeHandle: projects/demo-project/zones/us-central1-a/disks/pvc-data}}}`)
	p.Kubectl("create", "-f", filepath.Join(p.Dir, "volume.yaml"))
	url := backUp(p)
	p.Spec(spec(weekly, "generation {", "ca = 2", "etcd_ca = 2", "service_account = 2", "encryption = 2",
		"join = 2", "}"))
	p.Apply()

	p.Step("it is restored under the new keys", func(t *testing.T, p *harness.Project) {
		// A restore that is killed in its final apply does not start over.
		restore := p.Start("restore", "--auto-approve", url)
		restore.Await("Now the spec is applied")
		restore.Signal(os.Kill)
		restore.Wait().Says("which is newer than the snapshot")
		p.Run("restore", "--auto-approve").Says("Restored " + path.Base(url)).Omits("Stopping etcd")
		isRestored(t, p)
		for _, instance := range p.Cloud.Instances() {
			if strings.Contains(instance.Metadata["kube-env"], "encryption/versions/1") {
				t.Errorf("%s still has the old key", instance.Name)
			}
		}
		tokens := p.Kubectl("get", "secrets", "-n=kube-system", "-o=name")
		if strings.Count(tokens, "bootstrap-token") != 1 {
			t.Errorf("the tokens are:\n%s", tokens)
		}
	})

	p.Step("it brings a destroyed cluster back, even without its state", func(t *testing.T, p *harness.Project) {
		p.Run("destroy", "--auto-approve").
			Says("kept: the snapshots of etcd in gs://"+bucketName, "kept: the secret "+secrets+"ca,")
		left := slices.DeleteFunc(p.Cloud.Inventory(""), func(line string) bool {
			return strings.Contains(line, "secretAccessor")
		})
		if len(left) != 5 || !strings.HasPrefix(left[0], secrets) || !strings.HasPrefix(left[4], secrets) {
			t.Errorf("want five secrets left, not %q", left)
		}
		p.Fails("apply", "--auto-approve").Says("an empty cluster ages out", "--allow-data-loss")
		for _, name := range []string{"pvc-data", "pvc-of-another"} {
			p.REST(http.MethodPost, disks, `{"name": "`+name+`", "sizeGb": "10",
				"labels": {"kubernetes-cluster": "demo", "slipway-volume-of": "1"}}`)
		}
		p.LoseState()
		p.Fails("restore", "--auto-approve", url).Says("slipway state recover")
		p.Run("state", "recover")
		// Its second plan fails, so the volumes must be known before that.
		p.Write("bad.hcl", `manifest "bad" {
  object = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "bad" }, data = { "no key" = "" } }
}`)
		p.Fails("restore", "--auto-approve", url).Says("run `slipway apply`")
		p.Remove("bad.hcl")
		p.Apply()
		isRestored(t, p)
	})

	p.Step("it knows the volumes that its snapshot has, and no others", func(_ *testing.T, p *harness.Project) {
		p.Run("plan", "--destroy").Says("pvc-data, since --delete-volumes is not given",
			"pvc-of-another, which has this cluster's name but not its id")
		p.REST(http.MethodDelete, disks+"/pvc-data", "")
		p.REST(http.MethodDelete, disks+"/pvc-of-another", "")
	})

	p.Step("it goes when asked", func(t *testing.T, p *harness.Project) {
		p.Fails("apply", "--delete-backups").Says("is for a destroy")
		p.Destroy("--delete-backups").Says("DATA LOSS: the snapshots of etcd")
		if left := objects(t, bucket); len(left) > 0 {
			t.Errorf("the bucket has %v", left)
		}
	})
}

func TestARestoreNamesItsLossesDeletesAgainAndCanBeUndone(t *testing.T) {
	const binding = `manifest "access" { object = {
  apiVersion = "rbac.authorization.k8s.io/v1", kind = "ClusterRoleBinding", metadata = { name = "contractor" }
  roleRef = { apiGroup = "rbac.authorization.k8s.io", kind = "ClusterRole", name = "cluster-admin" }
} }`
	const guarded = `manifest "guarded" {
  object = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "guarded", namespace = "default" } }
  lifecycle { prevent_destroy = true }
}`
	p, _ := start(t)
	p.Spec(spec(weekly), binding)
	p.Edit("size = 1", "\nsize = 1\nlabels = { old = \"1\" }\ntaints = [\"old:PreferNoSchedule\"]\n")
	p.Apply()
	url := backUp(p)
	p.Spec(spec(weekly), guarded)
	p.Edit("size = 1", "\nsize = 1\nlabels = { new = \"2\" }\ntaints = [\"new:PreferNoSchedule\"]\n")
	p.Apply().Says("in place")
	p.Kubectl("create", "namespace", "shop")

	p.Fails("restore", "--auto-approve").Says("Namespace/shop", "ConfigMap/default/guarded, which has prevent_destroy",
		"--allow-data-loss").Omits("Stopping etcd")
	_, advice, _ := strings.Cut(p.Run("restore", "--auto-approve", "--allow-data-loss").
		Says("Restored "+path.Base(url)).Stdout, "as it is now: slipway ")
	isRestored(t, p)
	p.TryKubectl("get", "clusterrolebinding/contractor").Exits(1).Says("NotFound")
	if got := p.Kubectl("get", "nodes", "-l=!node-role.kubernetes.io/control-plane",
		"-o=jsonpath={.items[*].metadata.labels.old},{.items[*].metadata.labels.new},{.items[*].spec.taints[*].key}",
	); got != ",2,new" {
		t.Errorf("the worker's labels and taints are %q", got)
	}
	p.Fails("restore").Says("Restore " + path.Base(url))

	p.Run(append(strings.Fields(advice)[:2], "--auto-approve", "--allow-data-loss")...)
	p.Kubectl("get", "namespace/shop", "configmap/later")
	p.NoChanges()
}
