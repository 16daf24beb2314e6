package settings

import (
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

const (
	machineAddress = `gce_instance.cluster.control_plane["0"]`
	etcdAddress    = `gce_disk.etcd["0"]`
)

// unbooted returns a project whose control plane has these settings, and whose machines are only records.
func unbooted(t *testing.T, settings string, blocks ...string) *harness.Project {
	t.Helper()
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Spec(harness.Cluster, "control_plane {\napi_access = []\n"+settings+"\n}", strings.Join(blocks, "\n"))
	return p
}

func TestComputedSizesStayUntilTheSpecSetsThem(t *testing.T) {
	p := unbooted(t, "# sizes", "node_pool \"a\" {\nautoscaling {\nmin = 0\nmax = 501\n}\n}")
	target := "--target=" + machineAddress
	after := p.Plan(target).Changes[machineAddress].After
	if after["machine_type"] != "e2-standard-32" || after["boot_disk_gb"] != 100.0 {
		t.Errorf("for 501 nodes: %v with %v GB", after["machine_type"], after["boot_disk_gb"])
	}
	p.Apply(target)
	p.Edit("max = 501", "max = 3")
	p.Plan(target).Only()

	// Someone has made the disk larger than any computed size.
	p.REST(http.MethodPost, harness.Compute+"/zones/us-central1-a/disks/demo--etcd-0/resize", `{"sizeGb": "300"}`)
	p.Edit("max = 3", "max = 600")
	p.Plan(target).Only()
	p.Edit("# sizes", "etcd_disk_size = 400")
	p.Plan(target).Only("update " + etcdAddress)
}

func TestAKMSKeyIsNotDroppedUnasked(t *testing.T) {
	p := unbooted(t, "encryption {\nkms_plugin_image = \"example.test/kms:1\"\nkms_key = "+kmsKey("a")+"\n}")
	makeKeys(p, "a", "b")
	target := "--target=" + machineAddress
	p.Apply(target)
	has(t, "the inventory", strings.Join(p.Cloud.Inventory(""), "\n"),
		"cryptoKeys/a grants roles/cloudkms.cryptoKeyEncrypterDecrypter to serviceAccount:demo--control-plane@")

	p.Edit(kmsKey("a"), kmsKey("b"))
	p.Fails("apply", "--auto-approve").Says("read_kms_keys", "--allow-data-loss")
	p.Edit(kmsKey("b"), kmsKey("b")+"\nread_kms_keys = ["+kmsKey("a")+"]")
	p.Apply(target)
	p.NoChanges(target)
	p.Destroy()
}
