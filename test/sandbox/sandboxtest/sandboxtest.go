// Package sandboxtest starts a sandbox, or just a real Kubernetes API server, for a test.
package sandboxtest

import (
	"testing"

	"github.com/slipway-dev/slipway/test/discovery"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// Options configure the sandbox. The zero value boots no machines.
type Options = sandbox.Options

// Start returns a sandbox that is closed when the test ends. It sets no environment variable, so tests may be parallel.
// The test fails if a request or a reply breaks Google's discovery documents, unless the options have a Witness.
func Start(t testing.TB, o Options) *sandbox.Sandbox {
	t.Helper()
	if o.Boot != "" && o.Boot != sandbox.BootNone {
		if _, err := tools.Any(); err != nil {
			t.Fatal(err)
		}
	}
	if o.Witness == nil {
		o.Witness = discovery.Witness(t)
	}
	s, err := sandbox.Start(o)
	if err != nil {
		t.Fatalf("starting the sandbox: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("closing the sandbox: %v", err)
		}
	})
	return s
}
