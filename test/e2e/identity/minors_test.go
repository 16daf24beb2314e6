//go:build e2e && full

package identity

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/minors"
	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// The policy's API is alpha, then beta, then stable.
func TestAnIdentityOutlastsEachChangeOfItsAPI(t *testing.T) {
	p := newProject(t, sandbox.BootProcess)
	for _, minor := range minors.All {
		p.Step(minor.Version, func(t *testing.T, p *harness.Project) {
			p.Spec(strings.Replace(harness.Cluster, tools.DefaultKubernetesVersion, minor.Version, 1),
				`control_plane { api_access = ["203.0.113.0/24"] }`, `node_pool "workers" { size = 1 }`, identities,
				workload)
			p.Converge()
			p.Login()
			if got := lists(t, p, admitted(t, p, "web"), "web", "uploads"); got != "200 OK" {
				t.Errorf("Google answers %s", got)
			}
		})
		if _, gated := minor.MutatingPolicyAPI(); !gated {
			break
		}
	}
}
