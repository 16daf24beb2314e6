// Package e2e tests the slipway program as its users meet it: a spec folder, commands, and a sandbox for a cloud.
package e2e

import (
	"fmt"
	"testing"

	"github.com/slipway-dev/slipway/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func cluster(name string) string {
	return fmt.Sprintf(`cluster %q {
  project            = "demo-project"
  region             = "us-central1"
  zones              = ["us-central1-a"]
  kubernetes_version = "1.34.3"
}`, name)
}

const webRule = `firewall "web" {
  source_ranges = ["198.51.100.0/24"]
  allow {
    protocol = "tcp"
    ports    = ["443"]
  }
}`

// unbooted returns a project whose instances are only records, with a spec of cluster "demo" and these blocks.
func unbooted(t *testing.T, blocks ...string) *harness.Project {
	t.Helper()
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Spec(append([]string{cluster("demo")}, blocks...)...)
	return p
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
