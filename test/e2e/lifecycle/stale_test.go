package lifecycle

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

var versioned = strings.Replace(cluster, "}", "kubernetes_version = \"1.34.3\"\n}", 1)

func TestEveryCommandNoticesAStateThatIsLostOrOld(t *testing.T) {
	p := project(t, rule("web"))
	p.Write("ssh.hcl", rule("ssh"))
	older := p.BackUpState()
	p.Apply()
	p.Remove("ssh.hcl") // so that only the cloud knows of it
	for _, spoil := range []func(){older, p.LoseState} {
		spoil()
		p.WritesNothing(func() {
			for _, args := range [][]string{
				{"plan"}, {"apply", "--auto-approve"}, {"apply", "--auto-approve", "--refresh=false"},
				{"destroy", "--auto-approve"}, {"drift"},
			} {
				p.Fails(args...).Says("demo-ssh", "slipway state recover")
			}
			p.Run("state", "recover").Says("left as it is", "demo-ssh")
		})
		p.NoChanges()
	}
}

func TestWhatAStateOfFormat1LetGoIsNoSignOfAge(t *testing.T) {
	p := project(t, rule("web"), rule("ssh"))
	p.Spec(cluster, rule("web"), statement("removed", "from = firewall.ssh", "lifecycle { destroy = false }"))
	p.Apply()
	const file = ".slipway/demo-project/demo/state.json"
	_, rest, _ := strings.Cut(p.Read(file), `"serial"`)
	records, _, _ := strings.Cut(rest, ",\n  \"let_go\"")
	p.Write(file, `{"format": 1, "serial"`+records+"}")
	p.Spec(cluster, rule("web"))
	p.WritesNothing(func() { p.Converge() })
	p.Run("state", "pull").Says(`"let_go"`, "demo-ssh", `"complete": true`)
}

func TestANewNameOrProjectStartsNoSecondCluster(t *testing.T) {
	for name, state := range map[string]string{"local": "", "gcs": `state "gcs" { bucket = "states" }`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, harness.Options{})
			if err := p.Cloud.CreateBucket(harness.ProjectID, "states"); err != nil {
				t.Fatal(err)
			}
			p.Spec(cluster, state, rule("web"))
			p.Apply()
			for from, to := range map[string]string{`"demo"`: `"renamed"`, "demo-project": "other-project"} {
				p.Spec(strings.Replace(cluster, from, to, 1), state, rule("web"))
				p.Fails("apply", "--auto-approve").Says(`has the state of "demo" in "demo-project"`)
			}
			p.Spec(strings.Replace(cluster, `"demo"`, `"second"`, 1), `state "local" { path = "second" }`, rule("web"))
			p.Converge()
			other := p.Neighbour()
			other.Spec(strings.Replace(cluster, `"demo"`, `"third"`, 1), state, rule("web"))
			other.Converge()
		})
	}
}

func TestOneSpecMayServeSeveralProjects(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Spec(`variable "project" {}`, strings.Replace(cluster, `"demo-project"`, "var.project", 1), rule("web"))
	p.Apply("--var=project=demo-project")
	p.Apply("--var=project=other-project")
}

func TestAFirstApplyFollowsTheAdviceOfAStockOut(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	p.Spec(versioned, `control_plane { api_access = ["203.0.113.0/24"] }`, `node_pool "w" { size = 1 }`,
		`addon "pd_csi_driver" { enabled = false }`)
	fault, err := cloud.ParseFault("stock-out,path=us-central1-a/instances")
	if err != nil {
		t.Fatal(err)
	}
	remove := p.Inject(fault)
	p.Fails("apply", "--auto-approve").Says("choose another zone")
	blank := p.BackUpState()
	p.Edit("us-central1-a", "us-central1-b")
	p.Converge()
	remove()

	// Now the disk has data, whatever state says.
	p.Edit("us-central1-b", "us-central1-c")
	p.Fails("apply", "--auto-approve").Says("etcd")
	blank()
	p.Fails("apply", "--auto-approve").Says("slipway state recover")
}

func TestRecoveryFindsWhatWasMovedOrIsAboutToBe(t *testing.T) {
	p := project(t, `instance "db" {}`)
	p.Spec(cluster, statement("moved", "from = instance.db", "to = instance.store"), `instance "store" {}`)
	p.Apply()
	p.LoseState()
	p.Run("state", "recover").Omits("not found")
	p.NoChanges()

	p.LoseState()
	p.Edit(`"store" {}`, `"store" { zone = "us-central1-b" }`)
	p.Run("state", "recover").Omits("not found")
	p.Fails("apply", "--auto-approve").Says("the data on its boot disk")
}

func TestAnOldStateNeverPutsAnOldKeyBack(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	const controlPlaneMachine = `--target=gce_instance.cluster.control_plane["0"]`
	p.Spec(versioned, `control_plane { api_access = [] }`)
	p.Apply(controlPlaneMachine)
	older := p.BackUpState()
	p.Apply(controlPlaneMachine, "--replace=pki_token.cluster.encryption", "--allow-data-loss")
	older()
	for _, narrow := range []string{"--refresh=false", "--target=network"} {
		p.Fails("apply", "--auto-approve", narrow).Says("demo--encryption/versions/2", "slipway state recover")
	}
}
