package e2e

import (
	"net/http"
	"testing"

	"github.com/slipway-dev/slipway/test/e2e/harness"
)

func TestASpecOfOnlyFirewallRulesNeedsNoMachines(t *testing.T) {
	p := unbooted(t, webRule)
	p.Plan().Only("create gce_network.main", "create gce_firewall.web")
	p.Converge()

	p.REST(http.MethodPatch, harness.Compute+"/global/firewalls/demo-web", `{"sourceRanges": ["0.0.0.0/0"]}`)
	plan := p.Plan().Only("update gce_firewall.web")
	equal(t, "drift", plan.Drift["gce_firewall.web"].Action, "update")
	p.Converge()
	equal(t, "source", p.Cloud.Firewalls()[0].SourceRanges[0].String(), "198.51.100.0/24")

	p.Destroy()
}
