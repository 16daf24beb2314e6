// Package settings shows each setting of a spec by its effect on the real programs.
package settings

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	keyRing             = "projects/demo-project/locations/us-central1/keyRings/ring"
	controlPlaneMachine = harness.Compute + "/zones/us-central1-a/instances/demo--control-plane-0"
)

func has(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.3000s", what, part, text)
		}
	}
}

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q", what, part)
		}
	}
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func makeKeys(p *harness.Project, names ...string) {
	p.REST(http.MethodPost, "/v1/"+path.Dir(keyRing)+"?keyRingId=ring", "{}")
	for _, name := range names {
		p.REST(http.MethodPost, "/v1/"+keyRing+"/cryptoKeys?cryptoKeyId="+name, `{"purpose": "ENCRYPT_DECRYPT"}`)
	}
}

func kmsKey(name string) string { return fmt.Sprintf("%q", keyRing+"/cryptoKeys/"+name) }
