package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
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

func TestAnEmptyAllowListNeverOpensARule(t *testing.T) {
	p := unbooted(t, bastion, `
variable "offices" { default = ["198.51.100.0/24"] }

firewall "ssh" {
  source_ranges = var.offices
  allow {
    protocol = "tcp"
    ports    = ["22"]
  }
}`)
	p.Converge()
	rules := p.Cloud.Firewalls()

	p.Edit(`["198.51.100.0/24"]`, `[]`)
	p.WritesNothing(func() { p.Fails("apply", "--auto-approve").Says("cluster.hcl:", "source_ranges") })

	// This source turns out to be empty only once the machine has its address.
	p.Edit("var.offices", `[substr(instance.other.internal_ip, 0, 0)]`)
	p.Write("other.hcl", `instance "other" {}`)
	p.Fails("apply", "--auto-approve").Says("source_ranges")
	equal(t, "rules", p.Cloud.Firewalls(), rules)
}

func TestAnEmptyAPIAccessMakesNoWayInFromOutside(t *testing.T) {
	p := unbooted(t, `control_plane { api_access = [] }`)
	plan := p.Plan()
	equal(t, "ways in", matching(plan.Summary(), "api_access|api_external"), []string{})

	var targets []string
	for address, change := range plan.Changes {
		if change.Type == "gce_firewall" {
			targets = append(targets, "--target="+address)
		}
	}
	p.Apply(targets...)
	equal(t, "rules", len(p.Cloud.Firewalls()), 5)
	for _, rule := range p.Cloud.Firewalls() {
		for _, source := range rule.SourceRanges {
			if source.Bits() == 0 {
				t.Errorf("%s is open to the internet", rule.Name)
			}
		}
	}
}

func TestAPlanOfAThousandRulesMakesFewRequests(t *testing.T) {
	p := unbooted(t, strings.Replace(webRule, "{", "{\n  for_each = toset([for i in range(1000) : \"r${i}\"])", 1))
	p.Apply()
	equal(t, "rules", len(p.Cloud.Firewalls()), 1000)
	if requests := p.Requests(func() { p.NoChanges() }); len(requests) == 0 || len(requests) > 40 {
		t.Errorf("the plan made %d requests, want 1 to 40", len(requests))
	}
}
