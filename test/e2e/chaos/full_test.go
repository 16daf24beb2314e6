//go:build e2e && chaos && linux

package chaos

import "testing"

func init() { stories = 40 }

func TestKillsAtEveryCallToGoogle(t *testing.T) {
	t.Parallel()
	killUnbooted(t, 0)
}

func TestKillsAtEveryCallInABootedCluster(t *testing.T) {
	t.Parallel()
	for _, b := range backends {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			killBooted(t, b, 0)
		})
	}
}
