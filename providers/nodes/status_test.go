package nodes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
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

func TestANewDiskIsAdvisedOnlyWhileMostMembersServe(t *testing.T) {
	for down, advised := range map[int]bool{1: true, 2: false} {
		run(t, fmt.Sprint(down, " down"), func(c *cluster) {
			c.addControlPlane(3)
			for i := range 3 {
				member := c.instances[fmt.Sprint("cp-", i)]
				member.reported, member.etcdUp = time.Now(), i >= down
			}
			// With two down, the last member's report is a stale one.
			s := &survey{Provider: c.Provider}
			machines, err := s.machines(c.Context(), c.recorded.Machines)
			c.must(err)
			machines[2].report.Etcd = []node.Member{{Name: "cp-0"}, {Name: "cp-1"}, {Name: "cp-2"}}
			s.judgeMembers(machines)
			wantEqual(c, "the problems", len(s.Problems), down)
			wantEqual(c, "a new disk is advised", strings.Contains(s.Problems[0].Next, `gce_disk.etcd["0"]`), advised)
		})
	}
}
