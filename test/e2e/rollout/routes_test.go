//go:build e2e && full

package rollout

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestACanaryWithNoRouteStopsTheRollout(t *testing.T) {
	const routed = `network { pod_routing = "routes" }`
	p := start(t, routed, pool("one", "size = 1"))
	old, _ := workers(p)
	mend := p.Inject(cloud.Fault{Path: "/global/routes$", OperationError: "QUOTA_EXCEEDED"})
	p.Spec(cluster, routed, pool("two", "size = 1"))
	p.Fails("apply", "--auto-approve", "--boot-timeout=12s").Says("no route to its pods yet")
	if nodes := p.Kubectl("get", "nodes", old[0]); !strings.Contains(nodes, " Ready ") {
		t.Errorf("the old node is:\n%s", nodes)
	}
	mend()
	p.Converge()
	settled(t, p, 1, "two")
}
