//go:build e2e

// Package operate tests the routine changes to a running cluster, and the commands that find out what is wrong.
package operate

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	reader  = "user:reader@example.com"
	member  = "demo--control-plane-0"
	cluster = harness.Cluster + `
addon "pd_csi_driver" { enabled = false }
control_plane {
  api_access = ["203.0.113.0/24"]
  readers    = ["` + reader + `"]
}
`
)

func pool(settings ...string) string {
	return "node_pool \"w\" {\n" + strings.Join(settings, "\n") + "\n}\n"
}

func workers(p *harness.Project) []cloud.Instance {
	return slices.DeleteFunc(p.Cloud.Instances(),
		func(i cloud.Instance) bool { return !strings.Contains(i.Name, "-w-") })
}

func ids(p *harness.Project) (all []uint64) {
	for _, instance := range workers(p) {
		all = append(all, instance.ID)
	}
	return all
}

// kept counts the workers that are among those with the ids.
func kept(p *harness.Project, before []uint64) int {
	return len(slices.DeleteFunc(ids(p), func(id uint64) bool { return !slices.Contains(before, id) }))
}

// nodeHas checks a Node's labels team, old and theirs, and its taints.
func nodeHas(t *testing.T, p *harness.Project, name, want string) {
	t.Helper()
	got := p.Kubectl("get", "node", name, "-o=jsonpath={.metadata.labels.team},{.metadata.labels.old},"+
		"{.metadata.labels.theirs}{range .spec.taints[*]} {.key}={.value}:{.effect}{end}")
	if got != want {
		t.Errorf("%s has %q, want %q", name, got, want)
	}
}

func TestAPoolChangesWithoutChurn(t *testing.T) {
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	p.Spec(cluster, pool("size = 2", `labels = { team = "web", old = "yes" }`, `taints = ["old=1:PreferNoSchedule"]`))
	p.Converge().Says("Footprint  machines  vCPUs  memory GB  disk GB")
	p.Login()
	first, before := workers(p)[0].Name, ids(p)
	changed := []string{
		"size = 2", `labels = { team = "shop" }`, `taints = ["shop=1:PreferNoSchedule"]`,
		`google_labels = { cost = "shop" }`, `tags = ["shop"]`,
	}

	p.Step("labels, taints and tags change in place, through a kill", func(t *testing.T, p *harness.Project) {
		p.Kubectl("label", "node", first, "theirs=stays")
		p.Kubectl("taint", "node", first, "theirs=1:PreferNoSchedule")
		p.Spec(cluster, pool(changed...))
		p.Run("plan").Says("will update 2 machines of pool demo-w in place").
			Omits("will replace", "Disruption", "Footprint")
		p.KillAt(cloud.Fault{Method: http.MethodPost, Path: "/applyUpdatesToInstances$"}, "apply", "--auto-approve")
		p.Converge()
		if kept(p, before) != 2 {
			t.Fatalf("the machines were %v, and are %v", before, ids(p))
		}
		nodeHas(t, p, first, "shop,,stays theirs=1:PreferNoSchedule shop=1:PreferNoSchedule")
		for _, w := range workers(p) {
			if w.Labels["cost"] != "shop" || !slices.Contains(w.Tags, "shop") ||
				!strings.Contains(w.Metadata["kube-env"], "team=shop") {
				t.Errorf("%s has %v and %q", w.Name, w.Labels, w.Tags)
			}
		}
		p.Run("drift")
	})

	p.Step("renew replaces one worker, and the new one has them", func(t *testing.T, p *harness.Project) {
		p.Fails("renew", "demo-w-none").Says(`no machine "demo-w-none"`, first)
		p.Fails("renew", first).Says("will replace 1 machine", "--auto-approve")
		p.Run("renew", first, "--auto-approve").Says("draining " + first)
		if len(ids(p)) != 2 || kept(p, before) != 1 {
			t.Fatalf("the machines were %v, and are %v", before, ids(p))
		}
		for _, w := range workers(p) {
			nodeHas(t, p, w.Name, "shop,, shop=1:PreferNoSchedule")
		}
		p.NoChanges()
	})

	p.Step("renew replaces a pool, and each machine once though it is killed", func(t *testing.T, p *harness.Project) {
		before, renew := ids(p), []string{"renew", "node_pool.w", "--auto-approve"}
		p.KillAt(cloud.Fault{Method: http.MethodPost, Path: "/createInstances$", Skip: 1}, renew...)
		p.Run(renew...).Says("will replace 1 machine", "Disruption: workers are drained and replaced (node_pool.w)")
		if len(ids(p)) != 2 || kept(p, before) != 0 {
			t.Fatalf("the machines were %v, and are %v", before, ids(p))
		}
		p.NoChanges()
	})

	p.Step("a saved plan replaces one worker, through a kill", func(t *testing.T, p *harness.Project) {
		before, name := ids(p), workers(p)[0].Name
		p.Run("plan", "--replace="+name, "--out=plan.json").Says("will replace 1 machine")
		p.KillAt(cloud.Fault{Method: http.MethodPost, Path: "/deleteInstances$"}, "apply", "plan.json")
		p.Converge()
		if len(ids(p)) != 2 || kept(p, before) != 1 || slices.Contains(ids(p), before[0]) {
			t.Fatalf("the machines were %v, and are %v", before, ids(p))
		}
	})

	p.Step("the plan says what an edit disrupts and takes", func(_ *testing.T, p *harness.Project) {
		p.Edit("shop=1:PreferNoSchedule", "shop=1:NoExecute")
		p.Run("plan").Says("high", "do not tolerate shop=1:NoExecute", "Disruption: pods are evicted")
		p.Spec(cluster, pool(append(changed, `machine_type = "e2-highmem-8"`)...))
		p.Run("plan", "--out=plan.json").Says("it follows the change of gce_instance_template.w", " -> demo-w-")
		p.Run("show", "plan.json", "--format=markdown").Says("| before | 3 | 10 | 40 |", "| after | 3 | 18 | 136 |",
			"| rollout's peak | 4 | 22 | 152 |", "Disruption: workers are drained and replaced")
	})
}
