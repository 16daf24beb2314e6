package lifecycle

import (
	"net/http"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestAnInstanceKeepsItsDiskUnlessThatIsAskedFor(t *testing.T) {
	p := project(t, `instance "db" { disk_size = 30 }`)
	p.REST(http.MethodPost, harness.Compute+"/zones/us-central1-a/disks/demo-db/resize", `{"sizeGb": "50"}`)
	p.Edit(`["us-central1-a"]`, `["us-central1-b", "us-central1-a"]`)
	p.WritesNothing(func() { p.Converge() })

	for _, edit := range [][2]string{
		{"disk_size = 30", "disk_size = 25"}, {"disk_size = 25", `zone = "us-central1-b"`},
	} {
		p.Edit(edit[0], edit[1])
		p.WritesNothing(func() {
			p.Fails("apply", "--auto-approve").Says("the data on its boot disk", "--allow-data-loss")
		})
	}
	p.Edit(`instance "db" { zone = "us-central1-b" }`,
		"instance \"store\" {\nname = \"demo-db\"\nzone = \"us-central1-b\"\n}")
	p.WritesNothing(func() { p.Fails("apply", "--auto-approve").Says("the data on its boot disk") })
	p.Converge("--replace=gce_instance.store")
}

func TestAProtectionCoversWhatItsBlockHadUnderAnyLabel(t *testing.T) {
	const guard = "lifecycle { prevent_destroy = true }"
	p := project(t, rule("web", `for_each = toset(["a", "b"])`))
	moved := statement("moved", "from = firewall.web", "to = firewall.site")
	p.WritesNothing(func() {
		p.Spec(cluster, rule("web", `for_each = toset(["a"])`, guard))
		p.Fails("apply", "--auto-approve").Says(`will not delete gce_firewall.web["b"]`)
		p.Spec(cluster, moved, rule("site", `for_each = toset(["a"])`, guard))
		p.Fails("apply", "--auto-approve").Says(`will not delete gce_firewall.web["b"]`)
		p.Fails("destroy", "--auto-approve").Says("prevent_destroy")
		p.Spec(cluster, moved, `variable "keys" {}`, rule("site", `for_each = toset(var.keys)`, guard))
		p.Fails("destroy", "--auto-approve").Says("prevent_destroy")
		p.Spec(cluster, `variable "suffix" {}`, rule("renamed", `name = "demo-web-${var.suffix}"`, guard))
		p.Fails("destroy", "--auto-approve").Says("prevent_destroy")
	})
}
