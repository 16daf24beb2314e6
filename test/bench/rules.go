package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/test/internal/clients"
	"github.com/slipway-dev/slipway/test/sandbox"
)

const (
	openTofu  = "OpenTofu"
	manyRules = 1000
	fewRules  = 40
)

// ruleSettings are the same text in both languages.
func ruleSettings(i int) string {
	return fmt.Sprintf(`  source_ranges = ["10.%d.%d.0/24"]
  target_tags   = ["web"]
  allow {
    protocol = "tcp"
    ports    = ["%d"]
  }
`, i/256, i%256, 1024+i)
}

func rule(i int, more string) string {
	return fmt.Sprintf("firewall \"r%d\" {\n%s%s}\n", i, more, ruleSettings(i))
}

// peer is OpenTofu with a network and some rules, each a block of its own: under for_each it is slower.
type peer struct {
	*bench
	*clients.Client
	sandbox *sandbox.Sandbox
}

func (b *bench) peer(s *sandbox.Sandbox, project string, rules int) (*peer, error) {
	dir, err := os.MkdirTemp(b.dir, "tofu-")
	if err != nil {
		return nil, err
	}
	client, err := clients.OpenTofu(b.ctx, dir, s.URL, project)
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		// By default the provider looks at an operation every 10 seconds, which would be nearly all of its time.
		client.Write("provider_override.tf", `provider "google" { poll_interval = "250ms" }`+"\n"),
		client.Write("main.tf", `resource "google_compute_network" "main" {
  name                    = "bench"
  auto_create_subnetworks = false
}
`+repeat(rules, func(i int) string {
			return fmt.Sprintf(`resource "google_compute_firewall" "r%[1]d" {
  name          = "bench-r%[1]d"
  network       = google_compute_network.main.id
%[2]s}
`, i, ruleSettings(i))
		})))
	if err != nil {
		client.Close()
		return nil, err
	}
	return &peer{b, client, s}, nil
}

func (p *peer) run(args ...string) (sample, error) {
	return p.counting(p.sandbox, p.Command(p.ctx, append(args, "-no-color")...))
}

// planOfRules has each tool make its own rules, in a project of its own, and then find nothing to change.
func (b *bench) planOfRules(rules int, report func(ours, theirs figure) []line) ([]line, error) {
	return withSandbox(sandbox.Options{}, func(s *sandbox.Sandbox) ([]line, error) {
		p, err := b.project(s, cluster("slipway-project")+flat(rules))
		if err != nil {
			return nil, err
		}
		tofu, err := b.peer(s, "opentofu-project", rules)
		if err != nil {
			return nil, err
		}
		defer tofu.Close()
		if _, err := p.apply(); err != nil {
			return nil, err
		}
		if _, err := tofu.run("apply", "-auto-approve"); err != nil {
			return nil, err
		}
		ours, theirs, err := b.compare(p.noChanges, func() (sample, error) {
			return tofu.run("plan", "-detailed-exitcode")
		})
		if err != nil {
			return nil, err
		}
		return report(ours, theirs), nil
	})
}

func planOfManyRules(b *bench) ([]line, error) {
	const mostMemory, mostRequests = 100 * mebibyte, 40
	return b.planOfRules(manyRules, func(ours, theirs figure) []line {
		return []line{
			faster("No-change plan with refresh, 1,000 rules", openTofu, ours, theirs, 75),
			line{
				work: "Its peak memory", ours: size(ours.Memory), theirs: openTofu + ": " + size(theirs.Memory),
				ratio: times(float64(theirs.Memory)/float64(ours.Memory)) + " less", runs: runs(ours, theirs),
			}.judged("under "+size(mostMemory), ours.Memory < mostMemory),
			line{
				work: "Its requests", ours: strconv.Itoa(ours.requests),
				theirs: fmt.Sprintf("%s: %d", openTofu, theirs.requests),
				ratio:  times(float64(theirs.requests)/float64(ours.requests)) + " fewer", runs: runs(ours, theirs),
			}.judged(fmt.Sprint("at most ", mostRequests), ours.requests <= mostRequests),
		}
	})
}

func planOfFewRules(b *bench) ([]line, error) {
	return b.planOfRules(fewRules, func(ours, theirs figure) []line {
		return []line{faster("No-change plan with refresh, 40 rules", openTofu, ours, theirs, 45)}
	})
}

func createRules(b *bench) ([]line, error) {
	options := sandbox.Options{Latency: 50 * time.Millisecond, OperationTime: time.Second}
	return withSandbox(options, func(s *sandbox.Sandbox) ([]line, error) {
		made := 0
		// side gives each run a new project, and checks that the rules are then there.
		side := func(create func(project string) (sample, error)) func() (sample, error) {
			return func() (sample, error) {
				made += manyRules
				cost, err := create(fmt.Sprint("project-", made))
				if found := len(s.Cloud.Firewalls()); err == nil && found != made {
					err = fmt.Errorf("the sandbox has %d rules, not %d", found, made)
				}
				return cost, err
			}
		}
		tofu := func(args ...string) func() (sample, error) {
			return side(func(project string) (sample, error) {
				p, err := b.peer(s, project, manyRules)
				if err != nil {
					return sample{}, err
				}
				defer p.Close()
				return p.run(append([]string{"apply", "-auto-approve"}, args...)...)
			})
		}
		samples, err := alternate(b, side(func(project string) (sample, error) {
			p, err := b.project(s, cluster(project)+flat(manyRules))
			if err != nil {
				return sample{}, err
			}
			return p.apply()
		}), tofu(), tofu(fmt.Sprint("-parallelism=", apply.DefaultParallelism)))
		if err != nil {
			return nil, err
		}
		ours := medians(samples[0])
		return []line{
			faster("Create 1,000 rules; 50 ms latency, 1 s operations; default parallelism", openTofu, ours,
				medians(samples[1]), 3),
			faster(fmt.Sprintf("The same, both at %d at a time", apply.DefaultParallelism), openTofu, ours,
				medians(samples[2]), 0),
		}, nil
	})
}
