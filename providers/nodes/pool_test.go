package nodes

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestAPlanPredictsAPoolsWork(t *testing.T) {
	const replaces = "rollout: will replace %s in pool w, because of %s: a canary, then %d at a time"
	const keeps = "budget-blocks: the disruption budget default/app-w-%[1]d allows no eviction now, " +
		"and so keeps the pod app-w-%[1]d on w-%[1]d (healthy: 0 of 1, needed: 0)"
	v1 := pool("v1", 2, "a")
	for _, tc := range []struct {
		name    string
		arrange func(*cluster)
		wanted  kinds.NodePool
		work    []string
	}{
		{"no change, whatever the budgets", func(c *cluster) { c.protect("w-0") }, v1, nil},
		{"growth", nil, pool("v1", 3, "a"), nil},
		{"a smaller size", nil, pool("v1", 1, "a"), []string{"drain: will drain and delete 1 machine in pool w"}},
		{
			"a new zone", nil, pool("v1", 2, "ab"),
			[]string{fmt.Sprintf(replaces, "1 machine", "a move between zones", 1)},
		},
		{"--replace", nil, renewed(v1), []string{fmt.Sprintf(replaces, "2 machines", "--replace", 1)}},
		{
			"a lost machine", func(c *cluster) { c.deleteNode("w-1") }, v1,
			[]string{fmt.Sprintf(replaces, "1 machine", "a missing Node", 1)},
		}, {
			"a new template and a budget", func(c *cluster) { c.protect("w-1") }, limited(pool("v2", 2, "a"), 2, 1),
			[]string{fmt.Sprintf(replaces, "2 machines", "the template's changes", 3), fmt.Sprintf(keeps, 1)},
		}, {
			"unreadable budgets", func(c *cluster) { c.faults["list poddisruptionbudgets"] = errInjected },
			kinds.NodePool{}, []string{
				"drain: will drain and delete 2 machines in pool w",
				"budget-blocks: the disruption budgets could not be checked: injected",
			},
		},
	} {
		run(t, tc.name, func(c *cluster) {
			if c.addPool(v1); tc.arrange != nil {
				tc.arrange(c)
			}
			c.wantWork(c.observe(queryFor(v1)), schemas.Encode(tc.wanted), tc.work...)
			c.wantLog("")
		})
	}
	run(t, "many budgets", func(c *cluster) {
		large := c.addPool(pool("v1", 7, "a"))
		work := []string{"drain: will drain and delete 7 machines in pool w"}
		for i, name := range c.workerNames() {
			c.protect(name)
			work = append(work, fmt.Sprintf(keeps, i))
		}
		c.wantWork(c.observe(queryFor(large)), nil, append(work[:6], "budget-blocks: budgets keep 2 more pods")...)
	})
}

func TestWhatAPoolsObservationNotes(t *testing.T) {
	const lost = "there is no Node for w-0, though the boot is over"
	const outdated = "1 of 2 machines, such as w-1, run another template than the last that was rolled out"
	unregistered := func(report string, age time.Duration) func(*cluster) {
		return func(c *cluster) {
			c.deleteNode("w-0")
			c.instances["w-0"].report, c.instances["w-0"].started = report, time.Now().Add(-age)
		}
	}
	for _, tc := range []struct {
		name    string
		arrange func(*cluster)
		topic   schemas.Topic
		note    string
	}{
		{"all is well", func(*cluster) {}, "", ""},
		{"ready with no Node", unregistered("ready", 0), "", lost},
		{"still booting", unregistered("joining", time.Minute), "", ""},
		{"booting for too long", unregistered("joining", time.Hour), "", lost},
		{"about to register", func(c *cluster) {
			c.deleteNode("w-0")
			c.later(5*time.Second, func() { c.register(c.instances["w-0"]) })
		}, "", ""},
		{"another template", func(c *cluster) { c.instances["w-1"].template = "v0" }, schemas.Outdated, outdated},
		{"both", func(c *cluster) {
			c.deleteNode("w-0")
			c.instances["w-1"].template = "v0"
		}, "", lost + "; " + outdated},
		{
			"no API", func(c *cluster) { c.faults["list nodes"] = errInjected },
			schemas.Unchecked, "not checked whether each machine has a Node: injected",
		},
	} {
		run(t, tc.name, func(c *cluster) {
			v1 := c.addPool(pool("v1", 2, "a"))
			tc.arrange(c)
			seen := c.observe(queryFor(v1))
			c.must(seen.Err)
			wantEqual(c, "the topic", seen.Topic, tc.topic)
			wantEqual(c, "the note", seen.Note, tc.note)
		})
	}
}

func TestManyMachinesWithoutANodeAreJudgedByAgeAlone(t *testing.T) {
	simulate(t, func(c *cluster) {
		large := c.addPool(pool("v1", maxStageReads+1, "a"))
		for _, name := range c.workerNames() {
			c.deleteNode(name)
		}
		c.instances["w-7"].started = time.Now().Add(-time.Hour)
		wantEqual(c, "the note", c.observe(queryFor(large)).Note, "there is no Node for w-7, though the boot is over")
	})
}

func TestALostWorkerIsReplaced(t *testing.T) {
	simulate(t, func(c *cluster) {
		v1 := c.addPool(pool("v1", 2, "a"))
		c.deleteNode("w-0")
		c.must(c.roll(v1, v1))
		c.wantLog("create 1, delete 1")
		if c.instances["w-0"] != nil || c.instances["w-1"] == nil {
			c.Errorf("the workers are %v", c.workerNames())
		}
	})
}

func TestOnlyAFinishedCreateExists(t *testing.T) {
	simulate(t, func(c *cluster) {
		recorded := queryFor(kinds.Rotation{})
		unrecorded, creating, updating := recorded, recorded, recorded
		unrecorded.Recorded = false
		creating.Pending = &schemas.Intent{Action: schemas.Create}
		updating.Pending = &schemas.Intent{Action: schemas.Update}
		var exists []bool
		for _, seen := range c.Observe(c.Context(), []schemas.Query{recorded, unrecorded, creating, updating}) {
			exists = append(exists, seen.Exists)
		}
		wantEqual(c, "exists", fmt.Sprint(exists), "[true false false true]")
	})
}
