package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/slipway-dev/slipway/test/sandbox"
)

// flat returns rules that need only the network.
func flat(n int) string { return repeat(n, func(i int) string { return rule(i, "") }) }

// chained returns rules of which each refers to the one before.
func chained(n int) string {
	return rule(0, "") + repeat(n-1, func(i int) string {
		return rule(i+1, fmt.Sprintf("  description   = \"After ${firewall.r%d.name}\"\n", i))
	})
}

// crossed returns a block of machines and a block of rules. Each rule takes a tag from one machine and, from
// another, an address that only apply can tell.
func crossed(n int) string {
	return `network { node_cidr = "10.40.0.0/18" }

locals {
  peers = {
` + repeat(n/2, func(i int) string { return fmt.Sprintf("    m%d = \"m%d\"\n", i, (i+1)%(n/2)) }) + `  }
}

instance "vm" { for_each = local.peers }

firewall "peer" {
  for_each      = local.peers
  source_ranges = [instance.vm[each.value].internal_ip]
  target_tags   = [instance.vm[each.key].tag]
  allow { protocol = "tcp" }
}
`
}

var stages = [...]string{"First plan", "Apply", "No-change plan"}

// lifecycle is what a spec's first plan, apply and no-change plan cost.
type lifecycle struct {
	stages [len(stages)]sample
	state  int64
}

func (b *bench) runLifecycle(blocks string) (lifecycle, error) {
	return withSandbox(sandbox.Options{}, func(s *sandbox.Sandbox) (l lifecycle, err error) {
		p, err := b.project(s, cluster("bench-project")+blocks)
		if err != nil {
			return l, err
		}
		for i, stage := range [len(stages)]func() (sample, error){
			func() (sample, error) { return p.run("plan") }, func() (sample, error) { return p.apply() }, p.noChanges,
		} {
			if l.stages[i], err = stage(); err != nil {
				return l, err
			}
		}
		file, err := os.Stat(filepath.Join(p.folder, ".slipway", "bench-project", "bench", "state.json"))
		if err == nil {
			l.state = file.Size()
		}
		return l, err
	})
}

func scale(shape func(resources int) string) func(*bench) ([]line, error) {
	const small, large, limit, against = 1000, 10000, 12, "1,000: "
	return func(b *bench) (lines []line, err error) {
		lifecycles, err := alternate(b, func() (lifecycle, error) { return b.runLifecycle(shape(large)) },
			func() (lifecycle, error) { return b.runLifecycle(shape(small)) })
		if err != nil {
			return nil, err
		}
		count := fmt.Sprintf("%d, %d", len(lifecycles[0]), len(lifecycles[1]))
		bytes := func(work string, many, few int64) line {
			return within(line{work: work, ours: size(many), theirs: against + size(few), runs: count},
				many, few, limit)
		}
		for i, stage := range stages {
			many, few := atStage(lifecycles[0], i), atStage(lifecycles[1], i)
			lines = append(lines,
				within(line{work: stage + ", 10,000 resources", ours: many.time(), theirs: against +
					few.time(), runs: count}, many.Wall, few.Wall, limit),
				bytes("Its peak memory", many.Memory, few.Memory))
		}
		state := func(l lifecycle) int64 { return l.state }
		return append(lines, bytes("State", median(lifecycles[0], state), median(lifecycles[1], state))), nil
	}
}

func atStage(lifecycles []lifecycle, stage int) figure {
	samples := make([]sample, len(lifecycles))
	for i, l := range lifecycles {
		samples[i] = l.stages[stage]
	}
	return medians(samples)
}
