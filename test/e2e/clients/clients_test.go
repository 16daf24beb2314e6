//go:build e2e

// Package clients_test has Slipway share a sandbox with gcloud and OpenTofu.
package clients_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/clients"
	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func run(t *testing.T, c *clients.Client, args ...string) string {
	t.Helper()
	output, err := c.Run(t.Context(), args...)
	harness.Must(t, err)
	return strings.TrimSpace(output)
}

func TestDriftFindsWhatGcloudEdits(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Spec(harness.Cluster, `firewall "web" {
  source_ranges = ["198.51.100.0/24"]
  allow {
    protocol = "tcp"
    ports    = [443]
  }
}`)
	p.Converge()
	gcloud, err := clients.Gcloud(t.TempDir(), p.Sandbox.URL, harness.ProjectID)
	harness.Must(t, err)
	defer gcloud.Close()
	wantListed := func(want string) {
		t.Helper()
		got := run(t, gcloud, "compute", "firewall-rules", "list", "--filter=name=demo-web",
			"--format=value[separator=' '](name, network, sourceRanges.list(), allowed[].map().firewall_rule().list())")
		if got != want {
			t.Errorf("gcloud lists %q, want %q", got, want)
		}
	}

	wantListed("demo-web demo 198.51.100.0/24 tcp:443")
	p.Run("drift")
	run(t, gcloud, "compute", "firewall-rules", "update", "demo-web", "--source-ranges=0.0.0.0/0", "--allow=tcp:22")
	p.Try("drift").Exits(2).Says("demo-web", "source_ranges: [198.51.100.0/24] -> [0.0.0.0/0]", `ports: ["22"]`).
		Omits("priority", "description")
	p.Converge()
	wantListed("demo-web demo 198.51.100.0/24 tcp:443")
}

const madeByOpenTofu = `
resource "google_compute_network" "main" {
  name                    = "legacy"
  auto_create_subnetworks = false
}

resource "google_compute_firewall" "web" {
  name          = "allow-web"
  description   = "Web, from the office"
  network       = google_compute_network.main.name
  source_ranges = ["198.51.100.0/24", "192.0.2.7"]
  target_tags   = ["web", "edge"]
  allow {
    protocol = "tcp"
    ports    = ["443", "8000-8080"]
  }
  allow { protocol = "icmp" }
}

resource "google_compute_firewall" "mail" {
  name      = "deny-mail"
  network   = google_compute_network.main.self_link
  direction = "EGRESS"
  priority  = 900
  deny {
    protocol = "tcp"
    ports    = ["25"]
  }
  log_config { metadata = "INCLUDE_ALL_METADATA" }
}
`

const adopted = `
network { name = "legacy" }
import {
  to = network
  id = "legacy"
}

firewall "web" {
  description   = "Web, from the office"
  source_ranges = ["192.0.2.7", "198.51.100.0/24"]
  target_tags   = ["edge", "web"]
  allow { protocol = "icmp" }
  allow {
    protocol = "tcp"
    ports    = ["8000-8080", 443]
  }
}
import {
  to = firewall.web
  id = "allow-web"
}

firewall "mail" {
  direction = "egress"
  priority  = 900
  logging   = true
  deny {
    protocol = "tcp"
    ports    = [25]
  }
}
import {
  to = firewall.mail
  id = "projects/demo-project/global/firewalls/deny-mail"
}`

func TestImportAdoptsWhatOpenTofuMade(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	tofu, err := clients.OpenTofu(t.Context(), t.TempDir(), p.Sandbox.URL, harness.ProjectID)
	harness.Must(t, err)
	defer tofu.Close()
	harness.Must(t, tofu.Write("main.tf", madeByOpenTofu))
	run(t, tofu, "apply", "-auto-approve", "-no-color")

	p.Spec(harness.Cluster, adopted)
	p.Plan().Only()
	p.WritesNothing(func() { p.Converge().Says("3 objects will be imported") })
	p.Run("drift")
	run(t, tofu, "plan", "-detailed-exitcode", "-no-color")
}
