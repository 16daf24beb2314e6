package gce

import (
	"testing"

	"github.com/slipway-dev/slipway/schemas"
)

// FuzzDescription checks that a user's description comes back as it is, and cannot pass for another cluster's mark.
func FuzzDescription(f *testing.F) {
	for _, seed := range []string{"", "web", "\n", "é $(a)\r\nb\n", markPrefix + "other uid=2", "a\n" + markPrefix} {
		f.Add(seed)
	}
	us := owner{Cluster: "demo", UID: "1"}
	f.Fuzz(func(t *testing.T, want string) {
		description := us.describe(want)
		if got, _ := splitMark(description); got != want || markOf(description) != schemas.Owner(us) {
			t.Errorf("%q comes back as %q, of %v", want, got, markOf(description))
		}
	})
}
