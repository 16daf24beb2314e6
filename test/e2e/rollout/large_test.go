//go:build e2e && full

package rollout

import (
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
)

func TestAHundredMachinesRollWithinTheirLimits(t *testing.T) {
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	p.Timeout = 12 * time.Minute // the rollout is one command, and takes over the default on a busy machine
	const settings = "size = 100\nrollout {\nmax_surge = 10\nmax_unavailable = 5\n}"
	p.Spec(cluster, pool("one", settings))
	p.Converge()
	p.Login()
	p.Spec(cluster, pool("two", settings))
	staysWithinBounds(t, p, 95, 110, func() { p.Converge() })
	settled(t, p, 100, "two")
}
