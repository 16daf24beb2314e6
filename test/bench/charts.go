package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// planOfChart works on kube-prometheus-stack, which is not part of the repository.
func planOfChart(b *bench) ([]line, error) {
	if b.chart == "" {
		return nil, errors.New("-chart must name an archive of kube-prometheus-stack")
	}
	programs, toolsErr := tools.Any()
	cache, cacheErr := tools.CacheDir()
	archive, readErr := os.ReadFile(b.chart)
	if err := errors.Join(toolsErr, cacheErr, readErr); err != nil {
		return nil, err
	}
	var servers [2]*sandboxtest.Cluster
	for i := range servers {
		var err error
		if servers[i], err = sandboxtest.StartAPIServer(); err != nil {
			return nil, err
		}
		defer func() { _ = servers[i].Close() }() // as for a sandbox
	}
	return withSandbox(sandbox.Options{}, func(s *sandbox.Sandbox) ([]line, error) {
		p, err := b.project(s, fmt.Sprintf(`cluster "bench" { kubeconfig = %q }
chart "stack" {
  path         = "chart.tgz"
  values_files = ["values.yaml"]
  wait         = false
}`, servers[0].Kubeconfig))
		if err != nil {
			return nil, err
		}
		// No pod runs here, so there must be no hook. The password is fixed, or kubectl would find a change.
		const values = "{prometheusOperator: {admissionWebhooks: {enabled: false}}, grafana: {adminPassword: fixed}}"
		if err := errors.Join(p.write("chart.tgz", string(archive)), p.write("values.yaml", values)); err != nil {
			return nil, err
		}
		peer := func(verb string) (sample, error) {
			return b.measure(p.command("bash", "-c", `set -o pipefail
"$0" template stack chart.tgz --include-crds --no-hooks -f values.yaml | "$1" $2 --server-side --kubeconfig "$3" -f -`,
				filepath.Join(cache, "helm/bin/helm"), programs.Path("kubectl"), verb, servers[1].Kubeconfig))
		}
		if _, err := p.apply(); err != nil {
			return nil, err
		}
		if err := untilServed(func() (sample, error) { return peer("apply") }); err != nil {
			return nil, err
		}
		ours, theirs, err := b.compare(p.noChanges, func() (sample, error) { return peer("diff") })
		return []line{
			faster("No-change plan, kube-prometheus-stack", "`helm template` into "+plainDiff, ours, theirs, 3),
		}, err
	})
}

// untilServed runs kubectl again while it fails, as it does for an object whose definition is not yet served.
func untilServed(apply func() (sample, error)) (err error) {
	for range 10 {
		if _, err = apply(); err == nil {
			break
		}
	}
	return err
}

func planOfManyClusters(b *bench) ([]line, error) {
	const clusters, rules = 20, 10
	return withSandbox(sandbox.Options{Latency: 50 * time.Millisecond}, func(s *sandbox.Sandbox) ([]line, error) {
		var all []*project
		for i := range clusters {
			firewalls := repeat(rules, func(i int) string { return rule(i, "") })
			p, err := b.project(s, cluster(fmt.Sprint("project-", i))+firewalls)
			if err == nil {
				_, err = p.apply()
			}
			if err != nil {
				return nil, err
			}
			all = append(all, p)
		}
		together, apart, err := b.compare(
			func() (sample, error) { return all[0].run("-C", b.dir, "plan", "--recursive", "--detailed-exitcode") },
			func() (sum sample, _ error) {
				for _, p := range all {
					one, err := p.noChanges()
					if sum.Wall, sum.CPU = sum.Wall+one.Wall, sum.CPU+one.CPU; err != nil {
						return sum, err
					}
				}
				return sum, nil
			})
		return []line{
			faster("No-change plan of 20 clusters, with `--recursive`; 50 ms latency", "20 runs", together, apart, 3),
		}, err
	})
}
