package blueprint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/blueprint"
)

func TestWhatWouldLeaveAnAddonWithoutCredentialsIsRefused(t *testing.T) {
	const (
		kept     = `addon "pd_csi_driver" { mode = "ensure_exists" }`
		identity = `identity "pd_csi_controller" {
  namespace   = "kube-system"
  impersonate = "disks@demo-project.iam.gserviceaccount.com"
}`
	)
	for want, edit := range map[string]struct{ plane, blocks string }{
		"would lose its workload identity": {"addon_workload_identity = false", kept},
		"is for an addon's account":        {"", identity},
	} {
		records := recordsOf(t, build(t, cluster("demo", "a", "")+kept, nil))
		_, problems := blueprint.Build(mustLoad(t, cluster("demo", "a", edit.plane)+edit.blocks), records)
		if !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("want %q, and got %v", want, problems)
		}
	}
}
