package main

import (
	"fmt"
	"runtime"

	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const objects = 500

// manifests returns a namespace and, to make up the number, ConfigMaps in it.
func manifests(namespace string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: " + namespace + "\n" + repeat(objects-1, func(i int) string {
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

// planOfObjects has each tool apply its own objects, on the same API server, and then find nothing to change.
func planOfObjects(b *bench) ([]line, error) {
	programs, err := tools.Any()
	if err != nil {
		return nil, err
	}
	server, err := sandboxtest.StartAPIServer()
	if err != nil {
		return nil, err
	}
	defer func() { _ = server.Close() }() // as for a sandbox
	return withSandbox(sandbox.Options{}, func(s *sandbox.Sandbox) ([]line, error) {
		p, err := b.project(s, fmt.Sprintf(`cluster "bench" { kubeconfig = %q }
manifest "app" { files = ["slipway.yaml"] }
`, server.Kubeconfig))
		if err != nil {
			return nil, err
		}
		kubectl := func(args ...string) (sample, error) {
			return b.measure(p.command(programs.Path("kubectl"),
				append(args, "--server-side", "--filename=kubectl.yaml", "--kubeconfig="+server.Kubeconfig)...))
		}
		for _, tool := range []string{"slipway", "kubectl"} {
			if err := p.write(tool+".yaml", manifests(tool)); err != nil {
				return nil, err
			}
		}
		if _, err := p.apply(); err != nil {
			return nil, err
		}
		if _, err := kubectl("apply", "--validate=false"); err != nil {
			return nil, err
		}
		concurrency := fmt.Sprint("--concurrency=", 4*runtime.NumCPU())
		samples, err := alternate(b, p.noChanges,
			func() (sample, error) { return kubectl("diff") }, func() (sample, error) { return kubectl("diff", concurrency) })
		if err != nil {
			return nil, err
		}
		peer, theirs := "kubectl diff --server-side", medians(samples[1])
		if concurrent := medians(samples[2]); concurrent.Wall < theirs.Wall {
			peer, theirs = peer+" "+concurrency, concurrent
		}
		return []line{faster("No-change plan, 500 Kubernetes objects", "`"+peer+"`", medians(samples[0]), theirs, 5)}, nil
	})
}
