//go:build e2e

package rollout

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestMain(m *testing.M) { harness.Main(m) }

const cluster = harness.Cluster + `
control_plane { api_access = ["203.0.113.0/24"] }
`

// A daemon that nodes need, and that cannot start, on the machines with one label.
const brokenDaemon = `
manifest "daemon" {
  yaml = <<-YAML
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: needed, namespace: kube-system}
    spec:
      selector: {matchLabels: {app: needed}}
      template:
        metadata: {labels: {app: needed}}
        spec:
          priorityClassName: system-node-critical
          nodeSelector: {edition: bad}
          containers: [{name: main, image: missing}]
  YAML
}
`

func pool(edition string, settings ...string) string {
	return fmt.Sprintf("node_pool \"w\" {\nlabels = { edition = %q }\nkube_env = { EDITION = %[1]q }\n%s\n}\n", edition,
		strings.Join(settings, "\n"))
}

// workers returns the edition of each of the pool's machines, by name.
func workers(p *harness.Project) (names, editions []string) {
	for _, instance := range p.Cloud.Instances() {
		if _, rest, ok := strings.Cut(instance.Metadata["kube-env"], "edition="); ok {
			edition, _, _ := strings.Cut(rest, ",")
			names, editions = append(names, instance.Name), append(editions, edition)
		}
	}
	slices.Sort(names)
	return names, editions
}

// settled checks that the pool has so many machines of an edition, each with a Node that has no cordon or mark of the
// rollout.
func settled(t *testing.T, p *harness.Project, count int, edition string) {
	t.Helper()
	names, editions := workers(p)
	if !slices.Equal(editions, slices.Repeat([]string{edition}, count)) {
		t.Fatalf("the machines are of the editions %q", editions)
	}
	nodes := strings.Fields(p.Kubectl("get", "nodes", "-l=edition", "-o=jsonpath={.items[*].metadata.name}"))
	if all := p.Kubectl("get", "nodes", "-o=json"); !slices.Equal(nodes, names) ||
		strings.Contains(all, `"unschedulable"`) || strings.Contains(all, "scale-down") ||
		strings.Contains(p.Kubectl("get", "nodes", "-l=edition", "-o=json"), "balancers") {
		t.Fatalf("the machines are %q, and the nodes:\n%s", names, all)
	}
}

// staysWithinBounds checks a pool's bounds whenever Slipway adds or deletes a machine, which is when they could be
// broken.
func staysWithinBounds(t *testing.T, p *harness.Project, fewestServing, mostMachines int, do func()) {
	t.Helper()
	remove := p.Inject(cloud.Fault{Method: http.MethodPost, Path: "/(create|delete)Instances$", After: func() {
		names, _ := workers(p)
		serving := 0
		for line := range strings.Lines(p.TryKubectl("get", "nodes", "-l=edition", "--no-headers").Stdout) {
			if fields := strings.Fields(line); fields[1] == "Ready" && slices.Contains(names, fields[0]) {
				serving++
			}
		}
		if len(names) > mostMachines || serving < fewestServing {
			t.Errorf("%d machines, of which %d serve", len(names), serving)
		}
	}})
	defer remove()
	do()
}

func TestAPoolThroughItsChanges(t *testing.T) {
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	spec := func(pool string) { p.Spec(cluster, brokenDaemon, pool) }
	spec(pool("one", "size = 3"))
	p.Converge()
	p.Login()

	p.Step("a bad template stops at the canary, and reverting rolls back", func(t *testing.T, p *harness.Project) {
		before, _ := workers(p)
		spec(pool("bad", "size = 3"))
		p.Fails("apply", "--auto-approve", "--boot-timeout=8s").
			Says("3 machines still on the old template", "its pod needed-")
		if names, _ := workers(p); len(names) != 4 {
			t.Fatalf("the machines are %q", names)
		}
		spec(pool("one", "size = 3"))
		p.Converge().Says("will drain and delete 1 machine").Omits("will replace")
		settled(t, p, 3, "one")
		if after, _ := workers(p); !slices.Equal(after, before) {
			t.Errorf("the machines were %q, and are %q", before, after)
		}
	})

	p.Step("a budget is named, and keeps its machine until it is lifted", func(t *testing.T, p *harness.Project) {
		p.Kubectl("create", "deployment", "lonely", "--image=app")
		p.Kubectl("rollout", "status", "deployment/lonely")
		p.Kubectl("create", "pdb", "strict", "--selector=app=lonely", "--min-available=1")
		p.Kubectl("wait", "pdb/strict", "--for=jsonpath={.status.currentHealthy}=1")
		pod, node, _ := strings.Cut(p.Kubectl("get", "pods",
			"-o=jsonpath={.items[0].metadata.name} {.items[0].spec.nodeName}"), " ")
		spec(pool("two", "size = 3", `rollout { drain_timeout = "6s" }`))
		p.Run("plan").Says("will replace 3 machines in pool demo-w", "default/strict", pod)
		staysWithinBounds(t, p, 3, 4, func() {
			failed := p.Fails("apply", "--auto-approve")
			names, _ := workers(p)
			if !slices.Contains(names, node) ||
				!strings.Contains(failed.Stderr, "default/strict allows no eviction now, and so keeps the pod "+pod) {
				t.Fatalf("the machines are %q after:\n%s", names, failed)
			}
			p.Kubectl("delete", "pdb/strict")
			p.Converge()
		})
		settled(t, p, 3, "two")
	})

	p.Step("an autoscaled pool keeps its size through a killed rollout", func(t *testing.T, p *harness.Project) {
		scaled := "autoscaling {\nmin = 1\nmax = 10\n}\nrollout {\nmax_surge = 1\nmax_unavailable = 1\n}"
		spec(pool("two", scaled))
		p.WritesNothing(func() { p.Converge() })
		spec(pool("three", scaled))
		gate := p.Hold(cloud.Fault{Method: http.MethodPost, Path: "/createInstances$"})
		apply := p.Start("apply", "--auto-approve")
		gate.Await(apply)
		p.TryKubectl("get", "nodes", "-o=json").Says("scale-down-disabled")
		gate.Kill(apply)
		staysWithinBounds(t, p, 2, 4, func() { p.Converge() })
		settled(t, p, 3, "three")
	})

	p.Step("shrinking and removing drain first", func(t *testing.T, p *harness.Project) {
		spec(pool("three", "size = 1"))
		p.Converge().Says("will drain and delete 2 machines", "draining demo-w-")
		settled(t, p, 1, "three")
		p.Run("drift")
		p.Kubectl("rollout", "status", "deployment/lonely")
		spec("")
		p.Converge().Says("will drain and delete 1 machine", "draining demo-w-")
		settled(t, p, 0, "")
	})
}
