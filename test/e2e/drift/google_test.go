package drift_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestHandEditsAreFoundAndOneApplyRepairsThem(t *testing.T) {
	p := googleOnly(t)
	keepsState(t, p, func() {
		check(t, p, 0, nil)
		p.REST(http.MethodPatch, firewalls+"/demo-web", `{"sourceRanges": ["0.0.0.0/0"], "targetTags": ["added"]}`)
		p.REST(http.MethodDelete, zone+"/instances/demo-build", "")
		// The changes that would undo these edits are not also reported as unapplied.
		check(t, p, 2, []string{"critical changed demo-web", "high deleted demo-build"})
		p.Try("drift").Exits(2).Says("source_ranges: [198.51.100.0/24] -> [0.0.0.0/0]",
			"target_tags: (none) -> [added]", "Drift in cluster demo")
	})
	p.Apply()
	check(t, p, 0, nil)
	if tags := harness.Get[struct{ TargetTags []string }](p, firewalls+"/demo-web").TargetTags; len(tags) > 0 {
		t.Errorf("the rule still has the target tags %q", tags)
	}
}

func TestOnlyATerminalGetsColoursAndWrappedSentences(t *testing.T) {
	p := googleOnly(t)
	openWebRule(p)
	const verdict, value = "Drift in cluster demo: 1 changed.", "source_ranges: [198.51.100.0/24] -> [0.0.0.0/0]"
	piped := p.Try("drift").Exits(2).Says(verdict, value).Omits("\x1b")
	p.OnTerminal(25, "drift").Exits(2).Says("\x1b[1mDrift in cluster demo: 1\x1b[0m\n  \x1b[1mchanged.\x1b[0m\n", value)
	p.OnTerminal(25, "plan --no-color").Exits(0).Says("Plan: 0 to create, 1 to\n  update,").Omits("\x1b")
	p.OnTerminal(25, "drift --out report.txt").Exits(2)
	if saved := p.Read("report.txt"); saved != piped.Stdout {
		t.Errorf("the file has %q, want %q", saved, piped.Stdout)
	}
}

func TestUnappliedFailsOnlyOnRequest(t *testing.T) {
	p := googleOnly(t)
	p.Edit(`"443"`, `"8443"`)
	check(t, p, 0, []string{"low unapplied demo-web"}).Says("8443")
	check(t, p, 2, []string{"low unapplied demo-web"}, "--fail-on=unapplied")
	p.Fails("drift", "--fail-on=unaplied").Says("unapplied")
	openWebRule(p)
	check(t, p, 2, []string{"low unapplied demo-web", "critical changed demo-web"})
}

func TestOneUnreadableThingHidesNoOther(t *testing.T) {
	p := googleOnly(t)
	openWebRule(p)
	p.Inject(cloud.Fault{Path: "/routers$", Status: http.StatusForbidden})
	p.Cloud.SetUnreachable("us-central1-b", true)
	check(t, p, 1, []string{"critical changed demo-web", "high unreadable demo--nat", "high unreadable demo"},
		"--ignore=*nat").Says("us-central1-b")
}

func TestStrangersOnTheNetworkAreUnmanaged(t *testing.T) {
	p := googleOnly(t)
	const service = `{"kubernetes.io/service-name":"default/web"}`
	addRule(p, "k8s-fw-a"+strings.Repeat("0", 31), service, "0.0.0.0/0", "80")
	addRule(p, "k8s-0123-node-http-hc", "", "35.191.0.0/16", "10256")
	addRule(p, "k8s-fw-debug", service, "0.0.0.0/0", "22")
	addRule(p, "k8s-debug-hc", "", "128.0.0.0/1", "22")
	addRule(p, "office", "", "192.0.2.0/24", "22")
	p.REST(http.MethodPost, harness.Compute+"/global/networks", `{"name": "other", "autoCreateSubnetworks": false}`)
	p.REST(http.MethodPost, firewalls,
		`{"name": "elsewhere", "network": "global/networks/other", "allowed": [{"IPProtocol": "tcp"}]}`)
	for name, rest := range map[string]string{
		"demo-node": `"description": "k8s-node-route", "destRange": "10.64.3.0/24"`,
		"detour":    `"description": "k8s-node-route", "destRange": "0.0.0.0/0"`,
	} {
		p.REST(http.MethodPost, harness.Compute+"/global/routes",
			`{"name": "`+name+`", "network": "global/networks/demo",
			"nextHopInstance": "zones/us-central1-a/instances/demo-build", `+rest+`}`)
	}
	addMachine(p, "bastion-1", "")
	check(t, p, 2, []string{
		"critical unmanaged k8s-fw-debug", "critical unmanaged k8s-debug-hc", "high unmanaged office",
		"medium unmanaged detour",
		"medium unmanaged bastion-1",
	})
}

func addMachine(p *harness.Project, name, metadata string) {
	p.REST(http.MethodPost, zone+"/instances",
		`{"name": "`+name+`", "machineType": "zones/us-central1-a/machineTypes/e2-small",
		"networkInterfaces": [{"subnetwork": "regions/us-central1/subnetworks/demo--nodes"}],
		"metadata": {"items": [`+metadata+`]},
		"disks": [{"boot": true, "autoDelete": true,
			"initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"}}]}`)
}

func TestIgnoreTakesObjectsAndFields(t *testing.T) {
	p := googleOnly(t)
	addRule(p, "office-ssh", "", "192.0.2.0/24", "22")
	p.REST(http.MethodPatch, firewalls+"/demo-web", `{"priority": 900, "logConfig": {"enable": true}}`)
	p.Write("drift.hcl", `drift { ignore = ["office-*", "firewall.web:priority"] }`)
	check(t, p, 2, []string{"medium changed demo-web"}).Says("logging").Omits("priority")
	check(t, p, 0, nil, "--ignore=gce_firewall.*:log*").Says(`"ignored": 2`)
	p.Plan().Only("update gce_firewall.web")
}

func TestAnApplyAtWorkIsNotDrift(t *testing.T) {
	p := googleOnly(t)
	p.Edit(`"443"`, `"8443"`)
	gate := p.Hold(cloud.Fault{Method: http.MethodPut, Path: "/firewalls/"})
	apply := p.Start("apply", "--auto-approve")
	gate.Await(apply)
	check(t, p, 0, []string{"info skipped demo"}).Says("an apply is in progress", `"apply_in_progress": true`)

	gate.Kill(apply)
	keepsState(t, p, func() { check(t, p, 0, []string{"low unapplied demo-web"}).Says("did not finish") })
}

func TestMachinesCostListsOnly(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Spec(harness.Cluster, `control_plane { api_access = [] }`,
		"node_pool \"big\" {\n autoscaling {\n min = 1\n max = 900\n }\n}")
	p.Apply("--target=gce_instance_group_manager.big")
	cost := func() int { return len(p.Requests(func() { p.Run("drift") })) }
	small := cost()
	p.REST(http.MethodPost, zone+"/instanceGroupManagers/demo-big/resize?size=60", "")
	if large := cost(); large > small+6 {
		t.Errorf("60 machines took %d requests, and one took %d", large, small)
	}
	addMachine(p, "demo-big-copy",
		`{"key": "created-by", "value": "projects/1/zones/us-central1-a/instanceGroupManagers/demo-big"}`)
	p.Try("drift").Exits(2).Says("demo-big-copy", "1 unmanaged")
}

func TestAPoolsMachinesAreNeverReadWhole(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Spec(harness.Cluster, `control_plane { api_access = [] }`, `instance "build" {}`,
		"node_pool \"big\" {\n autoscaling {\n min = 0\n max = 9\n }\n}")
	p.Apply("--target=gce_instance_group_manager.big", "--target=instance.build")

	// The pool grows after its groups have been listed, and before the machines are.
	gate := p.Hold(cloud.Fault{Path: "/listManagedInstances$"})
	lists := 0
	for _, request := range p.Requests(func() {
		drift := p.Start("drift")
		gate.Await(drift)
		p.REST(http.MethodPost, zone+"/instanceGroupManagers/demo-big/resize?size=3", "")
		p.Eventually("the pool has grown", func() bool { return len(p.Cloud.Instances()) == 4 })
		gate.Release()
		drift.Wait().Exits(0)
	}) {
		if name := path.Base(request.Path); name == "instances" || name == "disks" {
			if lists++; !strings.Contains(request.Query, "filter=") && !strings.Contains(request.Query, "fields=") {
				t.Errorf("%s?%s reads every one, whole", request.Path, request.Query)
			}
		}
	}
	if lists != 5 {
		t.Errorf("want lists of machines and of disks, by name and by mark, and the survey, and got %d lists", lists)
	}
}

func TestReportsKeepForeignTextAsText(t *testing.T) {
	p := googleOnly(t)
	var calls atomic.Int32
	bodies := make(chan []byte, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case strings.HasSuffix(r.URL.Path, "revoked"):
			http.Error(w, r.URL.Path, http.StatusNotFound)
		case calls.Add(1) == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			bodies <- body
		}
	}))
	defer server.Close()
	p.Env = append(p.Env, "SLIPWAY_WEBHOOK_URL="+server.URL+"/T0KEN")
	p.Run("drift")
	if calls.Load() != 0 {
		t.Error("a clean check was posted")
	}

	p.REST(http.MethodPatch, firewalls+"/demo-web", `{"description": "<!channel> \u001b[2J\n`+"```"+`\n@all"}`)
	p.Try("drift").Exits(2).Omits("\x1b", "T0KEN")
	var message struct {
		Text   string
		Mrkdwn *bool
	}
	if len(bodies) != 1 {
		t.Fatalf("want one message, have %d", len(bodies))
	}
	harness.Must(t, json.Unmarshal(<-bodies, &message))
	if !strings.Contains(message.Text, "&lt;!channel&gt;") ||
		strings.Contains(message.Text, "<") || message.Mrkdwn == nil || *message.Mrkdwn {
		t.Errorf("the message is not plain text: %+v", message)
	}
	markdown := p.Try("drift", "--format=markdown").Exits(2).Stdout
	if strings.Count(markdown, "\n```") != 2 || strings.Contains(markdown, "\n@all") {
		t.Errorf("text left the code block:\n%s", markdown)
	}

	p.Fails("drift", "--webhook="+server.URL+"/T0KEN/revoked").Says("404", "demo-web").Omits("T0KEN")
	p.Fails("drift", "--webhook=https://hooks.invalid/T0KEN").Says("loopback").Omits("T0KEN", "hooks.invalid")
	server.Close()
	p.Fails("drift").Says("could not be reached").Omits("T0KEN", server.Listener.Addr().String())
}

func TestTheTextfileFollowsEveryCheck(t *testing.T) {
	p := googleOnly(t)
	metrics := func(code int, want ...string) {
		t.Helper()
		p.Try("drift", "--format=prometheus", "--out=drift.prom").Exits(code).Omits("slipway_drift")
		for _, line := range want {
			if text := p.Read("drift.prom"); !strings.Contains(text, line+"\n") {
				t.Errorf("want %s in:\n%s", line, text)
			}
		}
	}
	const critical = `slipway_drift_findings{cluster="demo",project="demo-project",kind="changed",severity="critical"} `
	metrics(0, critical+"0")
	openWebRule(p)
	metrics(2, critical+"1")
	p.Edit("source_ranges", "source_rangez")
	metrics(1, `slipway_drift_exit_code{cluster="demo",project="demo-project"} 1`)
}

func TestOnAnothersNetworkOnlyWhatConcernsTheClusterIsUnmanaged(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.REST(http.MethodPost, harness.Compute+"/global/networks", `{"name": "vpc", "autoCreateSubnetworks": false}`)
	p.REST(http.MethodPost, harness.Compute+"/regions/us-central1/subnetworks",
		`{"name": "theirs", "network": "global/networks/vpc", "ipCidrRange": "192.168.0.0/24"}`)
	p.Spec(harness.Cluster, "network {\n name = \"vpc\"\n existing = true\n}", `instance "build" {}`)
	p.Apply()
	for name, tags := range map[string]string{"to-all": "", "to-us": `"demo-build"`, "to-them": `"theirs"`} {
		p.REST(http.MethodPost, firewalls,
			`{"name": "`+name+`", "network": "global/networks/vpc", "targetTags": [`+tags+`],
			"sourceRanges": ["192.0.2.0/24"], "allowed": [{"IPProtocol": "tcp"}]}`)
	}
	for name, tag := range map[string]string{"posing": "demo-build", "apart": "theirs"} {
		p.REST(http.MethodPost, zone+"/instances",
			`{"name": "`+name+`", "machineType": "zones/us-central1-a/machineTypes/e2-small",
			"networkInterfaces": [{"subnetwork": "regions/us-central1/subnetworks/theirs"}],
			"tags": {"items": ["`+tag+`"]},
			"disks": [{"boot": true,
			"initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"}}]}`)
	}
	for name, to := range map[string]string{"their-node": "172.20.3.0/24", "detour": "8.8.8.0/24"} {
		p.REST(http.MethodPost, harness.Compute+"/global/routes",
			`{"name": "`+name+`", "network": "global/networks/vpc",
			"nextHopInstance": "zones/us-central1-a/instances/apart", "description": "k8s-node-route",
			"destRange": "`+to+`"}`)
	}
	addMachine(p, "among-us", "")
	check(t, p, 2, []string{
		"high unmanaged to-all", "high unmanaged to-us", "medium unmanaged posing", "medium unmanaged among-us",
		"medium unmanaged detour",
	})
}
