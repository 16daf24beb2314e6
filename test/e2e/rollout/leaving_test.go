//go:build e2e

package rollout

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func start(t *testing.T, parts ...string) *harness.Project {
	t.Parallel()
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	p.Spec(append([]string{cluster}, parts...)...)
	p.Apply()
	p.Login()
	return p
}

// zones takes the zones by their letters.
func zones(letters string) string {
	return fmt.Sprintf(`zones = [for letter in split("", %q) : "us-central1-${letter}"]`, letters)
}

// spread checks the letters of the zones of the pool's machines.
func spread(t *testing.T, p *harness.Project, want string) {
	t.Helper()
	names, _ := workers(p)
	var letters []byte
	for _, instance := range p.Cloud.Instances() {
		if slices.Contains(names, instance.Name) {
			letters = append(letters, instance.Zone[len(instance.Zone)-1])
		}
	}
	if slices.Sort(letters); string(letters) != want {
		t.Fatalf("the machines are in the zones %q, not %q", letters, want)
	}
	settled(t, p, len(want), "one")
}

// pinPod puts a pod on a worker, under a disruption budget that keeps it there.
func pinPod(p *harness.Project, name string) (lift func()) {
	p.Kubectl("run", name, "--image=app", "--labels=kept="+name, `--overrides={"spec": {"nodeName": "`+name+`"}}`)
	p.Kubectl("wait", "pod/"+name, "--for=condition=Ready")
	p.Kubectl("create", "pdb", name, "--selector=kept="+name, "--min-available=1")
	p.Kubectl("wait", "pdb/"+name, "--for=jsonpath={.status.currentHealthy}=1")
	return func() { p.Kubectl("delete", "pdb/"+name) }
}

// killAt kills an apply once Google has carried out its next call of that name.
func killAt(p *harness.Project, verb string, args ...string) {
	p.KillAt(cloud.Fault{Method: http.MethodPost, Path: "/" + verb + "$"},
		append([]string{"apply", "--auto-approve"}, args...)...)
}

// noGroupTakesMachines fails the test if a group is deleted while it has a machine, which nothing would then drain.
func noGroupTakesMachines(t *testing.T, p *harness.Project) {
	groups := func() map[string]bool {
		used := map[string]bool{}
		for _, instance := range p.Cloud.Instances() {
			used[instance.Metadata["created-by"]] = true
		}
		return used
	}
	for _, letter := range "abc" {
		for _, name := range []string{"demo-w", "other"} {
			group := fmt.Sprintf("/zones/us-central1-%c/instanceGroupManagers/%s", letter, name)
			// Each test deletes only some of these groups.
			p.Inject(cloud.Fault{Method: http.MethodDelete, Path: group + "$", MayNotFire: true, Before: func() {
				if slices.ContainsFunc(slices.Collect(maps.Keys(groups())), func(used string) bool {
					return strings.HasSuffix(used, group)
				}) {
					t.Errorf("%s is deleted with its machines", group)
				}
			}})
		}
	}
}

const briefly = `rollout { drain_timeout = "3s" }`

func TestEveryWorkerThatGoesIsDrained(t *testing.T) {
	p := start(t, pool("one", "size = 2", briefly))
	noGroupTakesMachines(t, p)
	spec := func(settings ...string) { p.Spec(cluster, pool("one", append(settings, briefly)...)) }

	p.Step("--replace of a group or a pool is a rollout", func(t *testing.T, p *harness.Project) {
		const group = `--replace=gce_instance_group_manager.w["us-central1-a"]`
		before, _ := workers(p)
		lift := pinPod(p, before[0])
		p.Plan(group).Only("update kubernetes_node_pool.w").Says("will replace 2 machines", "--replace")
		staysWithinBounds(t, p, 2, 3, func() {
			p.Fails("apply", "--auto-approve", group).Says(before[0] + " was not drained")
			lift()
			p.Converge("--replace=kubernetes_node_pool.w")
		})
		if after, _ := workers(p); slices.Contains(after, before[0]) || slices.Contains(after, before[1]) {
			t.Errorf("the machines were %q, and are %q", before, after)
		}
		spread(t, p, "aa")
	})

	p.Step("a move that is killed and reverted leaves the pool as it was", func(t *testing.T, p *harness.Project) {
		spec("size = 2", zones("b"))
		killAt(p, "createInstances")
		spec("size = 2")
		staysWithinBounds(t, p, 2, 3, func() { p.Converge() })
		spread(t, p, "aa")
	})

	p.Step("a killed saved plan swaps a zone within the surge", func(t *testing.T, p *harness.Project) {
		spec("size = 2", zones("bc"))
		p.Run("plan", "--out=plan.json").Says("will replace 2 machines", "a move between zones")
		killAt(p, "createInstances", "plan.json")
		staysWithinBounds(t, p, 2, 3, func() { p.Run("apply", "plan.json") })
		spread(t, p, "bc")
		p.Run("drift")
	})

	p.Step("a new name is a rollout", func(t *testing.T, p *harness.Project) {
		spec("size = 2", zones("bc"), `name = "other"`)
		staysWithinBounds(t, p, 2, 3, func() { p.Converge() })
		spread(t, p, "bc")
	})

	p.Step("a pool that goes is drained a batch at a time", func(t *testing.T, p *harness.Project) {
		p.Spec(cluster)
		gate := p.Hold(cloud.Fault{Method: http.MethodPost, Path: "/deleteInstances$"})
		apply := p.Start("apply", "--auto-approve")
		gate.Await(apply)
		if nodes := p.Kubectl("get", "nodes", "-l=edition"); !strings.Contains(nodes, " Ready ") {
			t.Errorf("the nodes are:\n%s", nodes)
		}
		gate.Release()
		apply.Wait().Exits(0)
	})

	p.Step("so is one that never was whole", func(_ *testing.T, p *harness.Project) {
		spec("size = 2", zones("ab"))
		p.Inject(cloud.Fault{Path: "/us-central1-b/instances$", OperationError: "QUOTA_EXCEEDED"})
		p.Fails("apply", "--auto-approve").Says("its group cannot make")
		p.Spec(cluster)
		p.Converge().Says("draining demo-w-")
	})
}

func TestAnAutoscaledPoolEndsAtTheSizeThatItHad(t *testing.T) {
	const scaled = "autoscaling {\nmin = 1\nmax = 6\n}\nrollout {\nmax_surge = 0\nmax_unavailable = 2\n" +
		"drain_timeout = \"3s\"\n}"
	p := start(t, pool("one", scaled))
	noGroupTakesMachines(t, p)
	p.REST(http.MethodPost, harness.Compute+"/zones/us-central1-a/instanceGroupManagers/demo-w/resize?size=3", "")
	// A Node is Ready before the cloud controller gives it a zone. One that lost its machine by then would linger.
	p.Eventually("the pool has grown", func() bool {
		return strings.Count(p.Kubectl("get", "nodes", "-l=edition,topology.kubernetes.io/zone"), " Ready ") == 3
	})

	p.Step("its move is killed after a delete and before the next create", func(t *testing.T, p *harness.Project) {
		p.Spec(cluster, pool("one", scaled, zones("b")))
		killAt(p, "deleteInstances")
		p.Eventually("the machine has gone", func() bool { names, _ := workers(p); return len(names) == 2 })
		staysWithinBounds(t, p, 1, 3, func() { p.Converge() })
		spread(t, p, "bbb")
	})
}

func TestAMachineWithNoNodeIsDriftAndIsMended(t *testing.T) {
	const controlPlaneMachine = "demo--control-plane-0"
	p := start(t, pool("one", "size = 2"))
	before, _ := workers(p)
	p.Kubectl("delete", "node", before[0], controlPlaneMachine)
	p.Try("drift").Exits(2).Says("no Node for "+before[0], "no Node for "+controlPlaneMachine)
	p.Converge().Says("will replace 1 machine", "a missing Node", "will restart "+controlPlaneMachine)
	settled(t, p, 2, "one")
	if after, _ := workers(p); slices.Contains(after, before[0]) || !slices.Contains(after, before[1]) {
		t.Errorf("the machines were %q, and are %q", before, after)
	}
	p.Kubectl("get", "node", controlPlaneMachine)
	p.Run("drift")
}

func TestARolloutsCallsObeyParallelismAndOutlastAnInterrupt(t *testing.T) {
	pools := func(edition string) string {
		return pool(edition, "size = 1") + strings.Replace(pool(edition, "size = 1"), `"w"`, `"x"`, 1)
	}
	p := start(t, pools("one"))
	p.Spec(cluster, pools("two"))
	gate := p.Hold(cloud.Fault{Method: http.MethodPost, Path: "/createInstances$"})
	apply := p.Start("apply", "--auto-approve", "--parallelism=1")
	gate.Await(apply)
	p.WritesNothing(func() { time.Sleep(2 * time.Second) })
	apply.Signal(os.Interrupt)
	apply.Await("Stopping once")
	ended := make(chan harness.Result, 1)
	go func() { ended <- apply.Wait() }()
	select {
	case result := <-ended:
		t.Fatalf("it did not wait for its call:\n%s", result)
	case <-time.After(time.Second):
	}
	p.WritesNothing(func() { gate.Release(); (<-ended).Exits(1).Says("interrupted") })
}
