// Package review tests saved plans, and the examples that review them.
package review

import (
	"fmt"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func rule(name, source, port string) string {
	return fmt.Sprintf(`firewall %q {
  source_ranges = [%q]
  allow {
    protocol = "tcp"
    ports    = [%q]
  }
}`, name, source, port)
}

func project(t *testing.T, blocks ...string) *harness.Project {
	t.Helper()
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Spec(append([]string{harness.Cluster}, blocks...)...)
	return p
}

func smallCluster(t *testing.T) *harness.Project {
	t.Helper()
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Example("small")
	return p
}

// refused applies a saved plan, which must fail with no write to the cloud or to state.
func refused(t *testing.T, p *harness.Project, args ...string) (result harness.Result) {
	t.Helper()
	before := p.Try("state", "pull").Stdout
	writes := p.Writes(func() { result = p.Fails(append([]string{"apply"}, args...)...) })
	if after := p.Try("state", "pull").Stdout; writes != nil || after != before {
		t.Errorf("the refusal came after writes to %v, or to state:\n%s", writes, result)
	}
	return result
}
