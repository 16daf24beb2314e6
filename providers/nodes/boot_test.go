package nodes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/schemas/node"
)

func TestAFailedBootIsToldAtOnce(t *testing.T) {
	const fetching = "slipway: failed fetching the agent: 404\n"
	for _, tc := range []struct {
		name    string
		arrange func(*instance)
		err     string
		within  time.Duration
	}{
		{
			"with its stage, cause and log",
			func(i *instance) { i.report, i.log = "failed bad\x1b[2J flag", []string{"one", "two\r"} },
			"cp-0 failed to boot in the stage \"installing\": bad[2J flag\nIts log ends:\n  one\n  two", time.Second,
		}, {
			"from the serial log, if there is no report",
			func(i *instance) { i.report, i.serial = "", "startup-script: "+fetching+"kernel: noise" },
			"cp-0 failed to boot: fetching the agent: 404\nThe serial log", 15 * time.Second,
		}, {
			"or only one from before the last stop",
			func(i *instance) { i.lastStop, i.serial = time.Now(), fetching },
			"cp-0 failed to boot: fetching the agent: 404", 15 * time.Second,
		}, {
			"unless the boot has gone on since",
			func(i *instance) { i.report, i.serial = "", fetching+"slipway: installing\n" },
			"gave up after 3m0s: cp-0: booting", time.Hour,
		},
	} {
		run(t, tc.name, func(c *cluster) {
			c.addControlPlane(1)
			c.edit(tc.arrange, "cp-0")
			began := time.Now()
			if wantErr(c, c.apply(c.step(nil, controlPlane(1))), tc.err); time.Since(began) > tc.within {
				c.Errorf("it took %s", time.Since(began))
			}
		})
	}
}

func TestTheScriptsReportsAreRead(t *testing.T) {
	voter, learner := node.Member{Name: "a"}, node.Member{Name: "b", Learner: true}
	for _, tc := range []struct {
		key, value string
		want       node.Report
	}{
		{"boot", "ready", node.Report{Stage: node.Ready}},
		{"boot", "failed no such key", node.Report{Stage: node.Failed, Detail: "no such key"}},
		{"etcd", "a=voter b=learner", node.Report{Etcd: []node.Member{voter, learner}, RanEtcd: true}},
		{"answer", "1 ok", node.Report{Answer: node.Answer{ID: "1"}}},
		{"answer", "1 ok etcd/x.db ", node.Report{Answer: node.Answer{ID: "1", Result: "etcd/x.db"}}},
		{"answer", "1 error no quorum", node.Report{Answer: node.Answer{ID: "1", Error: "no quorum"}}},
		{"answer", "1 error", node.Report{Answer: node.Answer{ID: "1", Error: "error"}}},
		{"answer", "1 okay", node.Report{Answer: node.Answer{ID: "1", Error: "okay"}}},
	} {
		run(t, tc.value, func(c *cluster) {
			c.addControlPlane(1)
			c.edit(func(i *instance) { i.script, i.attributes = true, map[string]string{tc.key: tc.value} }, "cp-0")
			m, err := c.machine(c.Context(), c.recorded.Machines[0])
			c.must(err)
			wantEqual(c, "the report", fmt.Sprintf("%+v", m.report), fmt.Sprintf("%+v", tc.want))
		})
	}
}

func TestABootsAdviceFitsItsCause(t *testing.T) {
	for detail, want := range map[string]string{
		"the kubelet keeps exiting: no":    "slipway logs m --unit kubelet; check kubelet_flags",
		"kube-apiserver keeps exiting: no": "slipway logs m --unit kube-apiserver; check control_plane.extra_flags",
		"downloading http://a: refused":    "slipway logs m; check control_plane.downloads",
	} {
		if got := bootAdvice(machine{id: "m", report: node.Report{Detail: detail}}); !strings.HasPrefix(got, want) {
			t.Errorf("the advice for %q is %q", detail, got)
		}
	}
}
