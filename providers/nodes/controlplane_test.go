package nodes

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func controlPlane(replicas int) kinds.ControlPlane {
	return kinds.ControlPlane{Machines: controlPlaneIDs(replicas)}
}

func blankDisk(i *instance) { i.report, i.etcdUp, i.apiUp = "waiting-for-etcd", false, false }

func TestEtcdIsFoundedOnlyWhenNoDataCanBeLost(t *testing.T) {
	const founded = "cp-0: found"
	for _, tc := range []struct {
		name          string
		recorded      int // replicas, or 0 for a new cluster
		arrange       func(*cluster)
		allowDataLoss bool
		log, err      string
	}{
		{name: "a new cluster", log: founded},
		{name: "every disk was lost", recorded: 3, err: "every etcd disk is blank"},
		{name: "and the user accepts that", recorded: 3, allowDataLoss: true, log: founded},
		{
			name: "the data is on machines that go", recorded: 5, allowDataLoss: true,
			err: "only on machines that are to go",
		},
		{
			name: "one machine has not said that it is blank", err: "gave up after 3m0s",
			arrange: func(c *cluster) { c.instances["cp-2"].report = "installing" },
		}, {
			name: "one fails to boot", err: "cp-1 failed to boot: no key\nIts serial log cannot be read: injected",
			arrange: func(c *cluster) { c.instances["cp-1"].report, c.faults["serial"] = "failed no key", errInjected },
		}, {
			name: "the agent refuses", err: `cp-0 refused "found": a peer runs etcd`,
			arrange: func(c *cluster) { c.instances["cp-0"].refuses = map[string]string{"found": "a peer runs etcd"} },
		},
	} {
		run(t, tc.name, func(c *cluster) {
			c.addControlPlane(3)
			if c.edit(blankDisk, c.etcd...); tc.arrange != nil {
				tc.arrange(c)
			}
			step := c.step(nil, controlPlane(3))
			if c.recorded = nil; tc.recorded > 0 {
				c.recorded, step = new(controlPlane(tc.recorded)), c.step(controlPlane(0), controlPlane(3))
			}
			step.Run.AllowDataLoss = tc.allowDataLoss
			wantErr(c, c.apply(step), tc.err)
			founders := slices.DeleteFunc(c.log, func(entry string) bool { return !strings.HasSuffix(entry, "found") })
			wantEqual(c, "the founders", strings.Join(founders, ", "), tc.log)
			wantEqual(c, "the quorum", c.hasQuorum(), tc.err == "")
		})
	}
}

func TestUpdatingTheControlPlane(t *testing.T) {
	const keepAll = "cp-0: keep-members cp-0 cp-1 cp-2"
	for _, tc := range []struct {
		name      string
		replicas  int
		arrange   func(*cluster)
		restoring bool
		log, err  string
	}{
		{name: "shrinking removes etcd's members", replicas: 1, log: "cp-0: keep-members cp-0"},
		{
			name: "a removal that is refused fails", replicas: 1, err: `cp-0 refused "keep-members": not a voter`,
			arrange: func(c *cluster) {
				c.instances["cp-0"].refuses = map[string]string{"keep-members": "not a voter"}
			},
		}, {
			name: "a machine that does not vote is waited for", replicas: 3,
			arrange: func(c *cluster) { c.etcd = c.etcd[:2] },
			log:     keepAll, err: "waiting for etcd to have just these voters: cp-0, cp-1, cp-2",
		}, {
			name: "an old failure has time to pass", replicas: 3, log: "cp-1 is ready, " + keepAll,
			arrange: func(c *cluster) {
				c.instances["cp-1"].report = "failed no key"
				c.later(40*time.Second, func() { c.boot(c.instances["cp-1"]) })
			},
		}, {
			name: "but not for ever", replicas: 3, err: "cp-1 failed to boot: no key",
			arrange: func(c *cluster) { c.instances["cp-1"].report = "failed no key" },
		}, {
			name: "a request that cannot be withdrawn fails", replicas: 3, log: keepAll, err: "injected",
			arrange: func(c *cluster) { c.faults["withdraw"] = errInjected },
		}, {
			name: "an unreachable API gets advice", replicas: 3,
			arrange: func(c *cluster) { c.faults["readyz"] = errInjected },
			log:     keepAll,
			err:     "cannot be reached from here (injected): check that api_access includes this address",
		}, {
			name: "lost machines restart one at a time", replicas: 3,
			arrange: func(c *cluster) {
				c.deleteNode("cp-1")
				c.deleteNode("cp-2")
			},
			log: keepAll + ", cp-0: snapshot, stop cp-1, cp-1 is ready, stop cp-2, cp-2 is ready",
		}, {
			name: "but not during a restore", replicas: 3, restoring: true,
			arrange: func(c *cluster) { c.deleteNode("cp-1") }, log: keepAll,
		},
	} {
		run(t, tc.name, func(c *cluster) {
			if c.addControlPlane(3); tc.arrange != nil {
				tc.arrange(c)
			}
			step := c.step(controlPlane(3), controlPlane(tc.replicas))
			step.Run.Restoring = tc.restoring
			wantErr(c, c.apply(step), tc.err)
			c.wantLog(tc.log)
		})
	}
}

func TestObservingTheControlPlane(t *testing.T) {
	for _, tc := range []struct {
		name     string
		replicas int
		arrange  func(*cluster)
		ready    string
		work     []string
	}{
		{"all is well", 3, func(*cluster) {}, "[cp-0 cp-1 cp-2]", nil},
		{"machines that are not ready are left out", 3, func(c *cluster) {
			c.instances["cp-0"].report = "starting"
			delete(c.instances, "cp-2")
		}, "[cp-1]", nil},
		{
			"a lost machine", 3, func(c *cluster) { c.deleteNode("cp-1") },
			"[cp-0 cp-1 cp-2]", []string{"restart: will restart cp-1, to register again"},
		}, {
			"the only machine is lost", 1, func(c *cluster) { c.deleteNode("cp-0") },
			"[cp-0]", []string{"api-down: will restart cp-0, to register again, and the API is down meanwhile"},
		},
	} {
		run(t, tc.name, func(c *cluster) {
			c.addControlPlane(tc.replicas)
			tc.arrange(c)
			seen := c.observe(queryFor(*c.recorded))
			observed, err := schemas.Decode[kinds.ControlPlane](seen.Attrs)
			c.must(err)
			wantEqual(c, "the ready machines", fmt.Sprint(namesOf(observed.Machines)), tc.ready)
			c.wantWork(seen, nil, tc.work...)
		})
	}
	run(t, "a dead member is noted beside an API that does not answer", func(c *cluster) {
		c.addControlPlane(3)
		c.instances["cp-1"].etcdUp, c.faults["list nodes"] = false, errInjected
		seen := c.observe(queryFor(*c.recorded))
		wantEqual(c, "the topic", seen.Topic, schemas.Unchecked)
		wantEqual(c, "the note", seen.Note, "not checked whether each machine has a Node: injected; "+
			"etcd does not serve on cp-1: see `slipway status`")
	})
	run(t, "a failed read is an error, and not a missing machine", func(c *cluster) {
		c.faults["read"] = errInjected
		wantErr(c, c.observe(queryFor(controlPlane(1))).Err, "injected")
	})
}
