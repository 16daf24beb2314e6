// Package drift_test runs the drift command, and the identities that it is meant for, against a sandbox.
package drift_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	firewalls = harness.Compute + "/global/firewalls"
	zone      = harness.Compute + "/zones/us-central1-a"

	webRule = `firewall "web" {
  source_ranges = ["198.51.100.0/24"]
  allow {
    protocol = "tcp"
    ports    = ["443"]
  }
}`
)

type finding struct{ Kind, Address, Name, Severity, Detail string }

// check runs drift, which must write nothing, and compares its findings, each as "SEVERITY KIND NAME".
func check(t *testing.T, p *harness.Project, code int, want []string, args ...string) (result harness.Result) {
	t.Helper()
	p.WritesNothing(func() { result = p.Try(append([]string{"drift", "--format=json"}, args...)...) })
	var report struct {
		Version  string `json:"format_version"`
		Findings []finding
	}
	err := json.Unmarshal([]byte(result.Stdout), &report)
	if err != nil || report.Version != "1.0" || report.Findings == nil {
		t.Fatalf("not a drift report (%v):\n%s", err, result)
	}
	var got []string
	for _, f := range report.Findings {
		got = append(got, f.Severity+" "+f.Kind+" "+f.Name)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the findings are\n  %s\nwant\n  %s\n%s", strings.Join(got, "\n  "),
			strings.Join(want, "\n  "), result)
	}
	return result.Exits(code)
}

// googleOnly returns an applied project that has a rule and a machine.
func googleOnly(t *testing.T) *harness.Project {
	t.Helper()
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Spec(harness.Cluster, webRule, `instance "build" {}`)
	p.Apply()
	return p
}

func keepsState(t *testing.T, p *harness.Project, do func()) {
	t.Helper()
	before := p.StateFiles()
	do()
	if !maps.Equal(before, p.StateFiles()) {
		t.Error("the state files changed")
	}
}

func openWebRule(p *harness.Project) {
	p.REST(http.MethodPatch, firewalls+"/demo-web", `{"sourceRanges": ["0.0.0.0/0"]}`)
}

func addRule(p *harness.Project, name, description, source, port string) {
	quoted, _ := json.Marshal(description) // a string always encodes
	p.REST(http.MethodPost, firewalls,
		`{"name": "`+name+`", "description": `+string(quoted)+`, "network": "global/networks/demo",
		"sourceRanges": ["`+source+`"], "allowed": [{"IPProtocol": "tcp", "ports": ["`+port+`"]}]}`)
}
