package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const objects = 500

// manifests returns a namespace and, to make up the number, ConfigMaps in it.
func manifests(namespace string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: " +
		namespace + "\n" + repeat(objects-1, func(i int) string {
		return fmt.Sprintf(`---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings-%[1]d
  namespace: %[2]s
  labels:
    app: shop
data:
  colour: red
  shard: "%[1]d"
`, i, namespace)
	})
}

func planOfObjects(b *bench) ([]line, error) {
	result, err := compareWithKubectl(b, "slipway.yaml", "kubectl.yaml", func(p *project) error {
		return errors.Join(p.write("slipway.yaml", manifests("slipway")), p.write("kubectl.yaml", manifests("kubectl")))
	})
	peer, theirs := plainDiff, result.plain
	if result.concurrent.Wall < theirs.Wall {
		peer, theirs = concurrentDiff, result.concurrent
	}
	return []line{faster("No-change plan, 500 Kubernetes objects", peer, result.ours, theirs, 25)}, err
}

// planOfBundle works on kube-prometheus, which is not part of the repository.
func planOfBundle(b *bench) ([]line, error) {
	const limit = 200 * mebibyte
	result, err := compareWithKubectl(b, "kube-prometheus/**/*.yaml", "kube-prometheus", func(p *project) error {
		if output, err := p.command("tar", "xzf", b.bundle).CombinedOutput(); err != nil {
			return fmt.Errorf("-bundle: %w: %s", err, output)
		}
		return nil
	})
	memory := line{
		work: "Its peak memory", ours: size(result.ours.Memory), theirs: "kubectl: " + size(result.plain.Memory),
		runs: runs(result.ours, result.plain),
	}
	return []line{
		faster("No-change plan, kube-prometheus", plainDiff, result.ours, result.plain, 10),
		faster("The same", concurrentDiff, result.ours, result.concurrent, 0),
		memory.judged("under "+size(limit), result.ours.Memory < limit),
	}, err
}

var (
	concurrency    = fmt.Sprint("--concurrency=", 4*runtime.NumCPU())
	plainDiff      = "`kubectl diff --server-side`"
	concurrentDiff = "`kubectl diff --server-side " + concurrency + "`"
)

// kubectlComparison holds the figures of a no-change plan, and of kubectl diff without and with --concurrency.
type kubectlComparison struct{ ours, plain, concurrent figure }

// compareWithKubectl has each tool apply its files, to an API server of its own, and then find nothing to change.
func compareWithKubectl(
	b *bench, glob, theirFiles string, write func(*project) error,
) (result kubectlComparison, err error) {
	programs, err := tools.Any()
	if err != nil {
		return result, err
	}
	var servers [2]*sandboxtest.Cluster
	for i := range servers {
		if servers[i], err = sandboxtest.StartAPIServer(); err != nil {
			return result, err
		}
		defer func() { _ = servers[i].Close() }() // as for a sandbox
	}
	return withSandbox(sandbox.Options{}, func(s *sandbox.Sandbox) (result kubectlComparison, err error) {
		p, err := b.project(s, fmt.Sprintf(`cluster "bench" { kubeconfig = %q }
manifest "app" {
  files = [%q]
  wait  = false
}
`, servers[0].Kubeconfig, glob))
		if err != nil {
			return result, err
		}
		kubectl := func(args ...string) (sample, error) {
			return b.measure(p.command(programs.Path("kubectl"),
				append(args, "--server-side", "--recursive", "--filename="+theirFiles,
					"--kubeconfig="+servers[1].Kubeconfig)...))
		}
		if err := write(p); err != nil {
			return result, err
		}
		if _, err := p.apply(); err != nil {
			return result, err
		}
		if err := untilServed(func() (sample, error) { return kubectl("apply", "--validate=false") }); err != nil {
			return result, err
		}
		samples, err := alternate(b, p.noChanges,
			func() (sample, error) { return kubectl("diff") }, func() (sample, error) {
				return kubectl("diff", concurrency)
			})
		if err != nil {
			return result, err
		}
		return kubectlComparison{medians(samples[0]), medians(samples[1]), medians(samples[2])}, nil
	})
}
