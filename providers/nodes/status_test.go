package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func recordOf(block string, config schemas.Config) schemas.Record {
	address := schemas.Address{Type: kinds.Of(config).Type}
	return schemas.Record{Address: address, Attrs: schemas.Encode(config), Place: schemas.Place{Block: block}}
}

func objectRecord(t testing.TB, block, kind string) schemas.Record {
	const format = `{"manifest": {"apiVersion": "apps/v1", "kind": %q, "metadata": {"namespace": "n", "name": "x"}}}`
	record := recordOf(block, kinds.Object{})
	wantErr(t, record.Attrs.UnmarshalJSON(fmt.Appendf(nil, format, kind)), "")
	return record
}

func TestStatusShowsWhatItCanRead(t *testing.T) {
	const etcd = "[{cp-0 voter false} {cp-1 voter true}]"
	problems := []string{
		"cp-0 is not running", "node_pool.w has 3 of its 4 machines in a", "node_pool.w: w-1 failed to boot",
		"node_pool.w: w-2 cannot be made",
	}
	workers := []string{
		"{w-0 node_pool.w ready Ready v1.34.3}",
		"{w-1 node_pool.w failed no key not registered }",
		"{w-2 node_pool.w injected not registered }",
		"{by-hand   Ready v1.34.3}",
	}
	for _, tc := range []struct {
		name, fault  string
		machines     []string
		etcd, addons string
		problems     []string
	}{
		{
			name: "everything", etcd: etcd, addons: "[{dns Deployment/n/x 1 2} {dns DaemonSet/n/x 3 4}]",
			machines: append([]string{
				"{cp-0 control_plane not running NotReady v1.34.3}", "{cp-1 control_plane ready Ready v1.34.3}",
			}, workers...),
			problems: append(problems, "addon.dns: 1 of 2 pods of Deployment/n/x are ready",
				"addon.dns: 3 of 4 pods of DaemonSet/n/x are ready"),
		}, {
			name: "no API", fault: "list nodes", etcd: etcd, addons: "[]", problems: problems,
			machines: []string{
				"{cp-0 control_plane not running unknown }", "{cp-1 control_plane ready unknown }",
				"{w-0 node_pool.w ready unknown }", "{w-1 node_pool.w failed no key unknown }",
				"{w-2 node_pool.w injected unknown }",
			},
		},
	} {
		run(t, tc.name, func(c *cluster) {
			c.addControlPlane(2)
			c.instances["cp-0"].stopped, c.instances["cp-1"].reported = true, time.Now()
			c.makeNotReady("cp-0")
			group := recordOf("node_pool.w", kinds.ManagedGroup{Template: "v1", Size: 4})
			group.ID = c.addPool(pool("v1", 3, "a")).Groups[0]
			records := []schemas.Record{
				group,
				objectRecord(c, "addon.dns", "Deployment"), objectRecord(c, "addon.dns", "DaemonSet"),
				objectRecord(c, "addon.dns", "StatefulSet"), objectRecord(c, "manifest.app", "Deployment"),
			}
			c.instances["w-1"].report, c.instances["w-2"].createErr = "failed no key", errInjected
			c.deleteNode("w-1")
			c.deleteNode("w-2")
			c.register(&instance{id: "by-hand"})
			meta := metav1.ObjectMeta{Namespace: "n", Name: "x"}
			c.add(&appsv1.Deployment{
				ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))},
				Status: appsv1.DeploymentStatus{ReadyReplicas: 1},
			}, &appsv1.DaemonSet{
				ObjectMeta: meta, Status: appsv1.DaemonSetStatus{NumberReady: 3, DesiredNumberScheduled: 4},
			})
			if tc.fault != "" {
				c.faults[tc.fault] = errInjected
			}
			status, err := c.Status(c.Context(), *c.recorded, records)
			wantEqual(c, "it failed", err != nil, tc.fault != "")
			wantEqual(c, "the machines", fmt.Sprint(status.Machines), "["+strings.Join(tc.machines, " ")+"]")
			wantEqual(c, "etcd", fmt.Sprint(status.Etcd), tc.etcd)
			wantEqual(c, "the addons", fmt.Sprint(status.Addons), tc.addons)
			var found []string
			for _, problem := range status.Problems {
				found = append(found, problem.What)
			}
			wantEqual(c, "the problems", strings.Join(found, "; "), strings.Join(tc.problems, "; "))
		})
	}
}

// problems returns the problems of a status, one on each line.
func (c *cluster) problems(records ...schemas.Record) (text string, _ error) {
	for _, i := range c.instances {
		i.reported = time.Now()
	}
	status, err := c.Status(c.Context(), *c.recorded, records)
	for _, p := range status.Problems {
		text += fmt.Sprintf("%s | %s | %s\n", p.What, p.Why, p.Next)
	}
	return text, err
}

func TestANewDiskIsAdvisedOnlyWhileMostMembersServe(t *testing.T) {
	for _, tc := range []struct {
		name, report, want string
		down               int
		noAPI, advised     bool
	}{
		{name: "one is down", down: 1, advised: true, want: "the others still have a quorum"},
		{name: "two are down, and the third's report is stale", down: 2, want: "too few members"},
		{name: "two hang, and leave their reports behind", down: 1, noAPI: true, want: "they may be hung"},
		{
			name: "one keeps exiting", down: 1, report: "failed etcd keeps exiting: no", advised: true,
			want: "check control_plane.extra_flags",
		},
	} {
		run(t, tc.name, func(c *cluster) {
			c.addControlPlane(3)
			for i := range tc.down {
				c.instances[fmt.Sprint("cp-", i)].etcdUp = false
			}
			if c.instances["cp-0"].report = cmp.Or(tc.report, "ready"); tc.noAPI {
				c.faults["list nodes"] = errInjected
			}
			found, _ := c.problems()
			wantEqual(c, "the problems", strings.Count(found, "\n"), tc.down)
			wantEqual(c, found, strings.Contains(found, tc.want), true)
			wantEqual(c, "a new disk is advised", strings.Contains(found, `gce_disk.etcd["0"]`), tc.advised)
		})
	}
}

func TestStatusNamesTheCause(t *testing.T) {
	waiting := func(name, machine, reason string) *corev1.Pod {
		state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name},
			Spec:       corev1.PodSpec{NodeName: machine},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: state}}},
		}
	}
	addon := func(c *cluster, ready corev1.ConditionStatus) {
		c.editNode("w-0", func(n *corev1.Node) { n.Status.Conditions[0].Status = ready })
		pod := waiting("x-1", "w-0", "ImagePullBackOff")
		pod.Namespace = "n"
		c.add(pod)
		c.must(c.api.Tracker().Update(appsv1.SchemeGroupVersion.WithResource("daemonsets"), &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "x"},
			Spec:       appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{}},
			Status:     appsv1.DaemonSetStatus{DesiredNumberScheduled: 1},
		}, "n"))
	}
	for _, tc := range []struct {
		name    string
		arrange func(*cluster)
		want    []string // a part of each problem
	}{
		{"nothing", func(c *cluster) { c.add(waiting("kube-scheduler-cp-0", "cp-0", "ContainerCreating")) }, nil},
		{
			"a program crashes after the boot",
			func(c *cluster) { c.add(waiting("kube-scheduler-cp-1", "cp-1", "CrashLoopBackOff")) },
			[]string{"not running on cp-1 | CrashLoopBackOff | slipway logs cp-1 --unit kube-scheduler"},
		},
		{
			"no API", func(c *cluster) { c.faults["list nodes"] = errInjected },
			[]string{"slipway logs cp-0 --unit kube-apiserver"},
		},
		{
			"the reports cannot be read",
			func(c *cluster) {
				c.faults["report"], c.instances["cp-1"].stopped = errInjected, true
				c.makeNotReady("w-0")
			},
			[]string{"cp-1 is not running", "w-0 has no usable Node"},
		},
		{
			"a worker is on its way",
			func(c *cluster) { c.instances["w-0"].stopped, c.instances["w-0"].action = true, "CREATING" },
			[]string{"w-0 is not running yet | its group is creating it"},
		},
		{
			"an addon keeps a Node from being Ready", func(c *cluster) { addon(c, corev1.ConditionFalse) },
			[]string{"w-0 has no usable Node", "x-1: ImagePullBackOff"},
		},
		{
			"an addon's pod only lacks its kubelet", func(c *cluster) { addon(c, corev1.ConditionUnknown) },
			[]string{"w-0 has no usable Node"},
		},
	} {
		run(t, tc.name, func(c *cluster) {
			c.addControlPlane(2)
			group := recordOf("node_pool.w", kinds.ManagedGroup{Template: "v1", Size: 1})
			group.ID = c.addPool(pool("v1", 1, "a")).Groups[0]
			c.add(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "x"}})
			tc.arrange(c)
			found, err := c.problems(group, objectRecord(c, "addon.net", "DaemonSet"))
			wantEqual(c, "it failed", err != nil, len(c.faults) > 0)
			if !slices.EqualFunc(slices.Collect(strings.Lines(found)), tc.want, strings.Contains) {
				c.Errorf("the problems are\n%swant %q", found, tc.want)
			}
		})
	}
}
