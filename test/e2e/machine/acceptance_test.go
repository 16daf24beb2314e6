//go:build e2e && acceptance

package machine

import (
	"os"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestAcceptance(t *testing.T) {
	dir := os.Getenv("ACCEPTANCE_DIR")
	if dir == "" {
		t.Fatal("run this with `make acceptance PROJECT=...`, which also cleans up")
	}
	c := cluster{harness.WithoutSandbox(t, dir), t}
	c.Timeout = 2 * commandTimeout
	c.smallExampleWorks()
	c.step("a rollout replaces the workers", func(c cluster) {
		old := c.workers()
		c.Edit(`tier = "general" }`, "tier = \"next\" }\nkube_env = { EDITION = \"next\" }")
		c.Converge().Says("will replace 2 machines")
		c.podsTalk()
		if now := c.workers(); len(now) != 2 || slices.Contains(now, old[0]) || slices.Contains(now, old[1]) {
			c.t.Errorf("the workers were %q, and are %q", old, now)
		}
	})
	c.step("is destroyed", func(c cluster) {
		c.Run("destroy", "--auto-approve")
		// A plan refuses a name that an object outside state still has.
		for address, change := range c.Plan().Changes {
			if change.Before != nil {
				c.t.Errorf("%s is still there", address)
			}
		}
	})
}
