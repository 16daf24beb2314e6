package nodes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/api/googleapi"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func groupID(zone string) string { return "projects/p/zones/" + zone + "/instanceGroupManagers/w" }

// pool returns a pool of a fixed size with a surge of one. Each letter of zones is a zone.
func pool(template string, size int64, zones string) kinds.NodePool {
	p := kinds.NodePool{
		Name: "w", Template: template, Size: size, MaxSurge: 1, DrainTimeout: "30s", Limits: map[string]int64{},
	}
	for i, zone := range strings.Split(zones, "") {
		p.Groups, p.Limits[zone] = append(p.Groups, groupID(zone)), kinds.Share(size, i, len(zones))
	}
	return p
}

func limited(p kinds.NodePool, surge, unavailable int64) kinds.NodePool {
	p.MaxSurge, p.MaxUnavailable = surge, unavailable
	return p
}

// autoscaled lets a pool have between one machine and six in each zone.
func autoscaled(p kinds.NodePool) kinds.NodePool {
	p.Autoscaled, p.Size = true, 1
	for zone := range p.Limits {
		p.Limits[zone] = 6
	}
	return p
}

func renewed(p kinds.NodePool) kinds.NodePool {
	p.Renew = p.Groups
	return p
}

// addPool adds a pool's healthy machines w-0, w-1 and so on, and returns the pool.
func (c *cluster) addPool(p kinds.NodePool) kinds.NodePool {
	for n := range int(p.Size) {
		group := p.Groups[n%len(p.Groups)]
		i := &instance{
			id: instanceID(zoneOf(group), fmt.Sprint("w-", n)), group: group, template: p.Template,
			report: "ready", started: time.Now(),
		}
		c.instances[i.name()] = i
		c.register(i)
	}
	return p
}

// roll applies a change to a pool, as a new run of apply would.
func (c *cluster) roll(before, after kinds.NodePool) error {
	c.locked(func() { c.template, c.log = after.Template, nil })
	defer func() { c.monitor = newMonitor() }()
	return c.apply(c.step(before, after))
}

// wantWorkers compares the workers, each written as ZONE/TEMPLATE.
func (c *cluster) wantWorkers(want string) {
	c.Helper()
	time.Sleep(stopTime + bootTime + time.Second) // for what is under way to end
	var got []string
	c.locked(func() {
		for _, name := range c.workerNames() {
			got = append(got, zoneOf(c.instances[name].group)+"/"+c.instances[name].template)
		}
	})
	slices.Sort(got)
	wantEqual(c, "the workers", strings.Join(got, " "), want)
}

func TestARolloutStaysWithinItsLimits(t *testing.T) {
	const allNew = "a/v2 a/v2 a/v2 a/v2"
	v1, v2 := pool("v1", 4, "a"), pool("v2", 4, "a")
	for _, tc := range []struct {
		name                        string
		before, after               kinds.NodePool
		notReady                    []string
		log, workers                string
		mostMachines, fewestServing int
	}{
		{
			name: "a surge of one", before: v1, after: v2, workers: allNew, mostMachines: 5, fewestServing: 4,
			log: "create 1, delete 1, create 1, delete 1, create 1, delete 1, create 1, delete 1",
		}, {
			name: "a canary before a large surge", before: v1, after: limited(v2, 3, 0), workers: allNew,
			log: "create 1, delete 1, create 3, delete 3", mostMachines: 7, fewestServing: 4,
		}, {
			name: "no surge", before: v1, after: limited(v2, 0, 2), workers: allNew, mostMachines: 4, fewestServing: 2,
			log: "delete 1, create 1, delete 2, create 2, delete 1, create 1",
		}, {
			name: "both limits", before: v1, after: limited(v2, 2, 1), workers: allNew,
			log: "create 1, delete 1, create 2, delete 1, create 1, delete 2", mostMachines: 6, fewestServing: 3,
		}, {
			name: "machines that are down go first, and alone", before: v1, after: limited(v2, 0, 2), workers: allNew,
			notReady: []string{"w-2", "w-3"}, mostMachines: 4, fewestServing: 2,
			log: "delete 1, create 1, delete 1, create 1, delete 2, create 2",
		}, {
			name: "growing", before: pool("v1", 1, "a"), after: pool("v1", 3, "a"),
			log: "create 2", workers: "a/v1 a/v1 a/v1", mostMachines: 3, fewestServing: 1,
		}, {
			name: "shrinking, a batch at a time", before: v1, after: limited(pool("v1", 1, "a"), 1, 1),
			log: "delete 2, delete 1", workers: "a/v1", mostMachines: 4, fewestServing: 1,
		}, {
			name: "shrinking takes the machines that are down", before: v1, after: pool("v1", 2, "a"),
			notReady: []string{"w-2", "w-3"}, log: "delete 2", workers: "a/v1 a/v1", mostMachines: 4, fewestServing: 2,
		}, {
			name: "a move between zones", before: pool("v1", 2, "a"), after: pool("v1", 2, "bc"),
			log: "create 1, delete 1, create 1, delete 1", workers: "b/v1 c/v1", mostMachines: 3, fewestServing: 2,
		}, {
			name: "--replace replaces each machine once", before: pool("v1", 2, "a"),
			after: renewed(pool("v1", 2, "a")),
			log:   "create 1, delete 1, create 1, delete 1", workers: "a/v1 a/v1", mostMachines: 3, fewestServing: 2,
		}, {
			name: "an autoscaled pool keeps its size", before: pool("v1", 2, "a"),
			after: autoscaled(pool("v2", 2, "b")),
			log:   "create 1, delete 1, create 1, delete 1", workers: "b/v2 b/v2", mostMachines: 3, fewestServing: 2,
		},
	} {
		run(t, tc.name, func(c *cluster) {
			c.addPool(tc.before)
			for _, name := range tc.notReady {
				c.makeNotReady(name)
			}
			c.must(c.roll(tc.before, tc.after))
			c.wantLog(tc.log)
			c.wantWorkers(tc.workers)
			c.wantUnmarked()
			wantEqual(c, "the most machines", c.mostMachines, tc.mostMachines)
			wantEqual(c, "the fewest that served", c.fewestServing, tc.fewestServing)
			nodes, err := c.api.CoreV1().Nodes().List(c.Context(), metav1.ListOptions{})
			c.must(err)
			wantEqual(c, "the number of Nodes", len(nodes.Items), len(c.workerNames()))
		})
	}
}

func TestALargePoolStaysWithinItsLimits(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.must(c.roll(c.addPool(pool("v1", 100, "ab")), limited(pool("v2", 100, "ab"), 10, 5)))
		c.wantWorkers(strings.TrimSpace(strings.Repeat("a/v2 ", 50) + strings.Repeat("b/v2 ", 50)))
		wantEqual(c, "the most machines", c.mostMachines, 110)
		wantEqual(c, "the fewest that served", c.fewestServing, 95)
	})
}

func TestABadCanaryStopsTheRolloutAndARevertRemovesIt(t *testing.T) {
	onRegister := func(do func(c *cluster, name string)) func(*cluster, *instance) {
		return func(c *cluster, i *instance) { i.onRegister = func(name string) { do(c, name) } }
	}
	for _, tc := range []struct {
		name  string
		spoil func(*cluster, *instance)
		want  string
	}{
		{"its boot fails", func(_ *cluster, i *instance) { i.bootsTo = "failed no disk" }, "failed to boot: no disk"},
		{"its boot hangs", func(_ *cluster, i *instance) { i.bootsTo = "joining" }, "ends:\n  last words of w-"},
		{"it is not Ready", onRegister((*cluster).makeNotReady), ": NotReady"},
		{"it cannot be made", func(_ *cluster, i *instance) {
			i.createErr, i.bootsTo = errInjected, "installing"
		}, "its group cannot make w-"},
		{"its group keeps trying", func(_ *cluster, i *instance) {
			i.createErr, i.bootsTo = &googleapi.Error{Code: http.StatusServiceUnavailable}, "installing"
		}, "its group has not yet made w-"},
		{"it is not initialized", onRegister(func(c *cluster, name string) {
			c.editNode(name, func(n *corev1.Node) {
				n.Spec.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized"}}
			})
		}), "waiting for the cloud controller manager"},
		{"it has no route", func(*cluster, *instance) {}, "no route to its pods yet"},
		{"a critical pod fails just after it is Ready", onRegister(func(c *cluster, name string) {
			c.later(2*time.Second, func() { c.add(c.daemonPod(name, corev1.ConditionFalse)) })
		}), "its pod daemon-w-"},
	} {
		run(t, tc.name, func(c *cluster) {
			v1, v2 := c.addPool(pool("v1", 2, "a")), limited(pool("v2", 2, "a"), 2, 1)
			c.onCreate = func(i *instance) { tc.spoil(c, i) }
			if strings.Contains(tc.want, "route") {
				c.recorded.PodRouting = kinds.PodRoutes
			}
			err := c.roll(v1, v2)
			wantErr(c, err, "stopped with 2 machines still on the old template; revert the spec to roll back")
			wantErr(c, err, tc.want)
			c.wantLog("create 1")

			c.recorded.PodRouting = ""
			c.must(c.roll(v2, v1))
			c.wantLog("delete 1")
			wantEqual(c, "the workers", fmt.Sprint(c.workerNames()), "[w-0 w-1]")
		})
	}
}

func TestAFailedDrainKeepsItsMachineAndNoOther(t *testing.T) {
	simulate(t, func(c *cluster) {
		v1, v2 := c.addPool(pool("v1", 3, "a")), limited(pool("v2", 3, "a"), 0, 2)
		lift := c.protect("w-2")
		wantErr(c, c.roll(v1, v2), "w-2 was not drained within its drain_timeout of 30s, and stays: the disruption "+
			"budget default/app-w-2 allows no eviction now, and so keeps the pod app-w-2 on w-2")
		c.wantWorkers("a/v1 a/v2 a/v2")
		c.wantUnmarked()

		lift()
		c.must(c.roll(v1, v2))
		c.wantLog("delete 1, create 1")
	})
}

func TestARolloutOutlastsOneFailureOfEachCallToTheAPI(t *testing.T) {
	for _, call := range []string{"patch nodes", "create pods", "get pods", "delete nodes", "list nodes", "list pods"} {
		run(t, call, func(c *cluster) {
			v1 := c.addPool(pool("v1", 2, "a"))
			verb, resource, _ := strings.Cut(call, " ")
			var calls atomic.Int32
			c.api.PrependReactor(verb, resource, func(k8stesting.Action) (bool, runtime.Object, error) {
				return calls.Add(1)%3 == 1, nil, errInjected
			})
			c.must(c.roll(v1, pool("v2", 2, "a")))
			wantEqual(c, "the call failed", calls.Load() > 0, true)
			c.wantWorkers("a/v2 a/v2")
			c.wantUnmarked()
		})
	}
}

func TestADrainThatIsRefusedDoesNotBlameItsTimeout(t *testing.T) {
	simulate(t, func(c *cluster) {
		v1 := c.addPool(pool("v1", 1, "a"))
		c.protect("w-0")
		c.faults["create pods"] = errInjected
		err := c.roll(v1, pool("v2", 1, "a"))
		wantErr(c, err, "w-0 could not be drained, and stays: ")
		wantErr(c, err, "injected")
	})
}

func TestADrainThatIsRepeatedGetsNoMoreTime(t *testing.T) {
	simulate(t, func(c *cluster) {
		v1, began := c.addPool(pool("v1", 1, "a")), time.Now()
		c.protect("w-0")
		var failed atomic.Bool
		c.api.PrependReactor("create", "pods", func(k8stesting.Action) (bool, runtime.Object, error) {
			return time.Since(began) > 25*time.Second && !failed.Swap(true), nil, errInjected
		})
		wantErr(c, c.roll(v1, limited(pool("v2", 1, "a"), 0, 1)), "within its drain_timeout of 30s")
		wantEqual(c, "an eviction failed", failed.Load(), true)
		wantEqual(c, "it ended in time", time.Since(began) < 35*time.Second, true)
	})
}

func TestARolloutUndoesOnlyItsOwnMarks(t *testing.T) {
	simulate(t, func(c *cluster) {
		v1 := c.addPool(pool("v1", 1, "a"))
		c.protect("w-0")
		c.editNode("w-0", func(n *corev1.Node) {
			n.Spec.Unschedulable = true
			n.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: ""}
			n.Annotations = map[string]string{scaleDownDisabled: "true"}
		})
		before := c.node("w-0").String()
		wantErr(c, c.roll(v1, autoscaled(pool("v2", 1, "a"))), "w-0 was not drained")
		wantEqual(c, "the Node", c.node("w-0").String(), before)
	})
}

func TestAnInterruptedRolloutLeavesThePoolWholeAndResumes(t *testing.T) {
	for _, tc := range []struct {
		name, after string
		pool        kinds.NodePool
		log         string
	}{
		{"after a create", "create", pool("v2", 2, "a"), "create 1"},
		{
			"after a delete, whose successor is still made", "delete", limited(pool("v2", 2, "a"), 0, 1),
			"delete 1, create 1",
		},
		{"in a drain", "", limited(pool("v2", 2, "a"), 0, 1), ""},
	} {
		run(t, tc.name, func(c *cluster) {
			v1, lift := c.addPool(pool("v1", 2, "a")), func() {}
			if c.after[tc.after] = c.interrupt; tc.after == "" {
				lift = c.protect("w-0")
				time.AfterFunc(10*time.Second, c.interrupt)
			}
			wantErr(c, c.roll(v1, tc.pool), "context canceled")
			c.wantLog(tc.log)
			time.Sleep(bootTime + time.Second)
			c.locked(c.wantUnmarked)

			lift()
			c.must(c.roll(v1, tc.pool))
			c.wantWorkers("a/v2 a/v2")
		})
	}
}

func TestAnAutoscaledPoolRemembersItsSizeWhenASuccessorIsNotMade(t *testing.T) {
	simulate(t, func(c *cluster) {
		v1, v2 := c.addPool(pool("v1", 3, "a")), limited(autoscaled(pool("v2", 3, "a")), 0, 1)
		c.faults["create"] = errInjected
		wantErr(c, c.roll(v1, v2), "injected")
		c.wantWorkers("a/v1 a/v1")
		wantEqual(c, "the hold", c.node("w-1").Annotations[scaleDownDisabled], "true")

		c.faults["create"] = nil
		c.must(c.roll(v1, v2))
		c.wantWorkers("a/v2 a/v2 a/v2")
		c.wantUnmarked()
	})
}

func TestARolloutDoesNotFightWhoeverDeletesItsMachines(t *testing.T) {
	for want, after := range map[string]kinds.NodePool{
		"was made to replace w-0, and someone has deleted it": pool("v2", 1, "a"),
		"w was grown, and someone has shrunk it again":        pool("v1", 2, "a"),
	} {
		run(t, want, func(c *cluster) {
			c.onCreate = func(i *instance) { i.deleting = true }
			wantErr(c, c.roll(c.addPool(pool("v1", 1, "a")), after), want)
			c.wantLog("create 1")
		})
	}
}

func TestARolloutChangesNothingWhileItCannotSee(t *testing.T) {
	for fault, want := range map[string]string{
		"list nodes": "cannot tell which machines have a Node: injected",
		"list pods":  "cannot list the system's pods: injected",
		"list":       "injected",
	} {
		run(t, fault, func(c *cluster) {
			c.faults[fault] = errInjected
			wantErr(c, c.roll(c.addPool(pool("v1", 1, "a")), pool("v2", 1, "a")), want)
			c.wantLog("")
		})
	}
}

func TestDeletingAPoolOrAGroupDrainsItFirst(t *testing.T) {
	deleteGroup := func(c *cluster) error {
		step := c.step(kinds.ManagedGroup{}, nil)
		step.ID = groupID("a")
		return c.apply(step)
	}
	run(t, "a pool", func(c *cluster) {
		c.must(c.apply(c.step(c.addPool(limited(pool("v1", 3, "a"), 1, 1)), nil)))
		c.wantLog("delete 2, delete 1")
	})
	run(t, "a group whose pool has no record", func(c *cluster) {
		c.addPool(pool("v1", 2, "a"))
		c.must(deleteGroup(c))
		c.wantLog("delete 1, delete 1, delete group with 0 machines")
	})
	run(t, "a group with no cluster to drain it in", func(c *cluster) {
		c.addPool(pool("v1", 2, "a"))
		c.recorded = nil
		c.must(deleteGroup(c))
		c.wantLog("delete group with 2 machines")
	})
}

func TestAPoolsRecordForgetsReplace(t *testing.T) {
	simulate(t, func(c *cluster) {
		v1 := c.addPool(pool("v1", 1, "a"))
		c.template = "v1"
		attrs, err := c.Apply(c.Context(), c.step(v1, renewed(v1)))
		c.must(err)
		if !schemas.Equal(attrs["groups"], schemas.Encode(v1)["groups"]) || attrs[kinds.RenewAttr] != nil {
			c.Errorf("the record is %v", attrs)
		}
	})
}

func TestAMachineLeavesItsBalancersAndVolumesBeforeItIsDeleted(t *testing.T) {
	attach := func(c *cluster, volume string) {
		c.add(&storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: volume},
			Spec: storagev1.VolumeAttachmentSpec{
				NodeName: "w-0", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume},
			},
		})
	}
	for _, tc := range []struct {
		name    string
		arrange func(*cluster)
		waits   time.Duration
		warning string
	}{
		{name: "nothing to wait for", arrange: func(*cluster) {}},
		{name: "a Service with a balancer", waits: balancerLag, arrange: func(c *cluster) {
			service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
			service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}
			c.add(service)
		}},
		{name: "a volume that detaches", waits: 10 * time.Second, arrange: func(c *cluster) {
			attach(c, "data")
			time.AfterFunc(10*time.Second, func() {
				c.must(c.api.StorageV1().VolumeAttachments().Delete(c.Context(), "data", metav1.DeleteOptions{}))
			})
		}},
		{
			name: "a volume that stays", arrange: func(c *cluster) { attach(c, "data") }, waits: 30 * time.Second,
			warning: "gave up after 30s: waiting for w-0 to release the volume data; " +
				"deleting the machine frees its volumes",
		},
		{name: "a volume that no kubelet will unmount", arrange: func(c *cluster) {
			attach(c, "data")
			c.makeNotReady("w-0")
		}},
		{name: "a DaemonSet's volumes", arrange: func(c *cluster) {
			pod := c.daemonPod("w-0", corev1.ConditionTrue)
			pod.Spec.Volumes = []corev1.Volume{{Name: "config"}, {Name: "scratch"}, {Name: "logs"}}
			pod.Spec.Volumes[1].Ephemeral = &corev1.EphemeralVolumeSource{}
			pod.Spec.Volumes[2].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "logs"}
			c.add(pod)
			for _, claim := range []string{"daemon-w-0-scratch", "logs"} {
				attach(c, "pv-"+claim)
				c.add(&corev1.PersistentVolumeClaim{
					ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: claim},
					Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "pv-" + claim},
				})
			}
		}},
	} {
		run(t, tc.name, func(c *cluster) {
			v1, began := c.addPool(pool("v1", 1, "a")), time.Now()
			tc.arrange(c)
			c.after["delete"] = func() {
				if waited := time.Since(began); waited < tc.waits || waited > tc.waits+3*time.Second {
					c.Errorf("it was deleted after %s, want %s", waited, tc.waits)
				}
				wantEqual(c, "the label", c.node("w-0").Labels[corev1.LabelNodeExcludeBalancers], "true")
			}
			c.must(c.apply(c.step(v1, nil)))
			c.wantLog("delete 1")
			wantEqual(c, "the warnings", strings.Join(c.warnings, "\n"), tc.warning)
		})
	}
}

func TestALargeRolloutTakesLittleMoreThanItsBoots(t *testing.T) {
	simulate(t, func(c *cluster) {
		before, after := c.addPool(pool("v1", 100, "a")), pool("v2", 100, "a")
		after.MaxSurge = 10
		const waves = 11 // the canary, and then ten
		began := time.Now()
		wantErr(c, c.roll(before, after), "")
		took, least := time.Since(began), waves*(bootTime+stopTime)
		if c.Logf("it took %s, and its boots and deletions %s", took, least); took > least*115/100 {
			c.Fail()
		}
		wantEqual(c, "the most machines", c.mostMachines, 110)
	})
}
