//go:build e2e && linux

// Package chaos kills slipway, fails its calls, fills its disk and feeds it random specs. See README.md.
package chaos

import (
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

var seed = flag.Uint64("seed", 1, "picks the sample of kills, the faults and the random specs")

func TestMain(m *testing.M) { harness.Main(m) }

// nothing is the cloud before a first apply, and after a destroy.
const nothing = ""

// emptied is a spec with only a network.
const emptied = `
cluster "demo" {
  project            = "demo-project"
  region             = "us-central1"
  zones              = ["us-central1-a", "us-central1-b"]
  kubernetes_version = "1.34.3"
}
`

const original = emptied + `
control_plane {
  api_access = ["203.0.113.0/24"]
  readers    = ["user:ann@example.com"]
}
node_pool "workers" { size = 1 }
addon "pd_csi_driver" { enabled = false }
certificate "ci" {}
instance "bastion" { zone = "us-central1-a" }
instance "tool" {}
firewall "web" {
  source_ranges = ["198.51.100.0/24"]
  allow { protocol = "tcp" }
}
firewall "old" {
  source_ranges = ["198.51.100.0/24"]
  allow { protocol = "icmp" }
}
`

// edited has objects made, changed in place, restarted, replaced in either order, and deleted.
const edited = emptied + `
network { nat_address_count = 1 }
control_plane {
  api_access   = ["203.0.113.0/25"]
  readers      = ["user:bob@example.com"]
  machine_type = "n2-standard-4"
}
node_pool "workers" {
  size   = 1
  labels = { edition = "two" }
}
addon "pd_csi_driver" { enabled = false }
certificate "ci" { organizations = ["deployers"] }
instance "bastion" { zone = "us-central1-b" }
instance "tool" {
  labels   = { team = "a" }
  metadata = { ssh-keys = "bob:ssh-ed25519 AAAA" }
}
firewall "web" {
  source_ranges = ["192.0.2.0/24"]
  allow { protocol = "tcp" }
}
firewall "new" {
  source_ranges = [instance.bastion.internal_ip]
  allow { protocol = "udp" }
}
`

// backend is a place for state, as a block of a spec.
type backend struct{ name, block string }

var backends = []backend{{"local", ""}, {"gcs", `state "gcs" { bucket = "team" }`}}

var (
	buckets = []string{"team"}
	apply   = []string{"apply", "--auto-approve", "--allow-data-loss"}
	destroy = []string{"destroy", "--auto-approve"}
	// applyUnbooted applies everything except what waits for the control plane.
	applyUnbooted = append(slices.Clone(apply), "--boot-timeout=1ms")
)

// finished checks that a run did all that it can where no machine boots.
func finished(t *testing.T, r harness.Result) {
	t.Helper()
	if r.Code != 0 && (strings.Count(r.Stderr, "Error: ") != 1 ||
		!strings.Contains(r.Stderr, "Error: could not create kubernetes_control_plane.main: gave up after 1ms")) {
		t.Fatalf("the run did not finish:\n%s", r)
	}
}

var (
	randomSuffix = regexp.MustCompile(`(demo-workers|slipway-demo)(-[0-9a-f]{8,}|-[0-9a-z]{4})\b`)
	roleSuffix   = regexp.MustCompile(`(slipway_\w+)_[0-9a-f]{12}\b`)
)

// stableNames hides the random parts of names, which differ from one cluster to the next.
func stableNames(text string) string {
	return roleSuffix.ReplaceAllString(randomSuffix.ReplaceAllString(text, "$1-*"), "${1}_*")
}

// cloudContents lists the objects and grants in the cloud, and the machines that let someone in by SSH.
func cloudContents(p *harness.Project) (lines []string) {
	for _, line := range p.Cloud.Inventory("") {
		lines = append(lines, stableNames(line))
	}
	for _, instance := range p.Cloud.Instances() {
		if keys := instance.Metadata["ssh-keys"]; keys != "" {
			lines = append(lines, instance.Name+" admits "+keys)
		}
	}
	slices.Sort(lines)
	return lines
}

// undisturbed holds what one clean apply of each spec leaves in the cloud.
type undisturbed map[string][]string

func applyUndisturbed(t *testing.T) undisturbed {
	u := undisturbed{}
	for _, spec := range []string{original, edited, emptied} {
		p := harness.New(t, harness.Options{})
		p.Spec(spec)
		finished(t, p.Try(applyUnbooted...))
		u[spec] = cloudContents(p)
	}
	return u
}

// check ends the test unless the cloud holds just what the spec asks for, and state knows all of it.
func (u undisturbed) check(t *testing.T, p *harness.Project, spec string) {
	t.Helper()
	// A group makes its machines in its own time, and with no control plane to join, no apply waits for them.
	for deadline := time.Now().Add(10 * time.Second); !slices.Equal(u[spec], cloudContents(p)) &&
		time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	if diff := cmp.Diff(u[spec], cloudContents(p)); diff != "" {
		t.Fatalf("the cloud is not as after an undisturbed run (-missing +orphaned):\n%s", diff)
	}
	if spec == nothing {
		if list := p.Run("state", "list").Stdout; list != "" {
			t.Fatalf("state still has:\n%s", list)
		}
		return
	}
	plan := p.Plan()
	left := slices.DeleteFunc(plan.Summary(), func(change string) bool {
		return strings.HasPrefix(change, "create kubernetes_")
	})
	if len(left)+len(plan.Drift) > 0 {
		t.Fatalf("the next plan has %q, and %d drifted", left, len(plan.Drift))
	}
}
