package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const passwords = `
variable "password" { sensitive = true }

manifest "database" {
  yaml = <<-YAML
    apiVersion: v1
    kind: Secret
    metadata: {name: database, namespace: default}
    stringData: {password: "${var.password}"}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: database, namespace: default}
    data: {url: "postgres://app:${var.password}@db"}
  YAML
}

output "password" {
  value     = var.password
  sensitive = true
}`

// nodesAreTheMachines checks that there are so many machines, each a Ready node of the same name.
func nodesAreTheMachines(t *testing.T, p *harness.Project, count int) {
	t.Helper()
	var want []string
	for _, name := range slices.Sorted(maps.Keys(machines(p))) {
		want = append(want, name+"=True")
	}
	equal(t, "machines", len(want), count)
	const readiness = `-o=jsonpath={range .items[*]}{.metadata.name}=` +
		`{.status.conditions[?(@.type=="Ready")].status} {end}`
	equal(t, "nodes", strings.Fields(p.Kubectl("get", "nodes", readiness)), want)
}

func TestTheLifeOfTheSmallExample(t *testing.T) {
	t.Parallel()
	const password, nextPassword = "marker-4f1d9c07b2e6", "marker-a83e5b61d0c9"
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	p.Example("small")
	p.Write("passwords.hcl", passwords)
	p.Env = append(p.Env, "SLIPWAY_VAR_password="+password)
	journal := filepath.Join(t.TempDir(), "journal")

	p.Step("one plan lists everything and one apply makes it", func(t *testing.T, p *harness.Project) {
		plan := p.Plan().Has("create gce_network.main", `create gce_instance.cluster.control_plane["0"]`,
			"create pki_certificate.ci",
			"create pki_certificate.cluster.front_proxy_ca",
			`create kubernetes_object.metrics_server["Deployment/kube-system/metrics-server"]`)
		p.Run("plan", "--details").Says("kube-env", "ROLE: 'worker'", "CN=ci")
		equal(t, "made by planning", p.Cloud.Inventory(""), nil)

		// A hard link keeps the whole journal, which the apply removes as it ends.
		gate := p.Hold(cloud.Fault{Method: http.MethodPost, Path: "/networks$"})
		apply := p.Start("apply", "--auto-approve")
		gate.Await(apply)
		harness.Must(t, os.Link(filepath.Join(p.Dir, ".slipway", harness.ProjectID, "demo", "journal"), journal))
		gate.Release()
		apply.Wait().Exits(0)

		p.NoChanges()
		equal(t, "in state", slices.Sorted(strings.FieldsSeq(p.Run("state", "list").Stdout)),
			slices.Sorted(maps.Keys(plan.Changes)))
		nodesAreTheMachines(t, p, 3)
		equal(t, "endpoint", p.Kubectl("get", "configmap/settings", "-o=jsonpath={.data.endpoint}"),
			p.Run("output", "--raw", "endpoint").Stdout)
	})

	p.Step("a certificate's kubeconfig has its name and no more rights", func(t *testing.T, p *harness.Project) {
		p.Login("--certificate", "ci")
		p.TryKubectl("auth", "whoami").Exits(0).Says("ci", "deployers")
		p.TryKubectl("get", "nodes").Exits(1).Says(`User "ci" cannot list`)
		p.Fails("kubeconfig", "--certificate", "cluster.ca").Omits("key-data")
		p.Login()
		equal(t, "the admin may do anything", p.Kubectl("auth", "can-i", "*", "*"), "yes")
	})

	p.Step("reordering blocks and adding comments writes nothing", func(t *testing.T, p *harness.Project) {
		versions := func() string {
			return p.Kubectl("get", "configmap/settings", "secret/database",
				"-o=jsonpath={.items[*].metadata.resourceVersion}")
		}
		state, before := p.StateFiles(), versions()
		blocks := strings.SplitAfter(p.Read(harness.SpecFile), "\n}\n")
		slices.Reverse(blocks)
		p.WritesNothing(func() {
			p.Apply().Says("No changes")
			p.Spec(strings.Join(blocks, "# A comment.\n"))
			p.Apply().Says("No changes")
		})
		equal(t, "versions", versions(), before)
		equal(t, "state", p.StateFiles(), state)
	})

	p.Step("a new password is applied, and no secret is anywhere to be read", func(t *testing.T, p *harness.Project) {
		p.Env = append(p.Env, "SLIPWAY_VAR_password="+nextPassword)
		p.Plan().Only(`update kubernetes_object.database["Secret/default/database"]`,
			`update kubernetes_object.database["ConfigMap/default/database"]`)
		p.Converge()
		p.Run("plan", "--destroy", "--details")
		p.Plan("--destroy")
		p.Run("state", "show", "kubernetes_object.database")
		p.Run("state", "pull")
		p.Run("output")

		secrets := storedSecrets(t, p)
		secrets["old password"], secrets["password"] = password, nextPassword
		inCluster := p.Kubectl("get", "secrets", "--all-namespaces", "-o=json")
		if !reveals(inCluster, nextPassword) || !reveals(inCluster, secrets["demo--join/1"]) ||
			!reveals(p.Run("kubeconfig", "--certificate=ci").Stdout, secrets["demo-ci/1"]) ||
			secrets["demo--ca/1"] == "" {
			t.Fatal("the search does not find secrets where they belong")
		}
		texts := visibleTexts(t, p)
		data, err := os.ReadFile(journal)
		harness.Must(t, err)
		texts["journal"] = string(data)
		for _, place := range []string{
			"journal", "state.json$", "backup$", "instanceTemplates", "control-plane-0$", "apiserver.*log$",
		} {
			if len(matching(slices.Collect(maps.Keys(texts)), place)) == 0 {
				t.Errorf("the search lacks %s", place)
			}
		}
		for place, text := range texts {
			for name, secret := range secrets {
				if reveals(text, secret) {
					t.Errorf("%s is in %s", name, place)
				}
			}
		}
		p.Env = append(p.Env, "SLIPWAY_VAR_password="+password)
		p.Apply()
	})

	p.Step("a new machine type gets a new template before the old one goes", func(t *testing.T, p *harness.Project) {
		before := machines(p)
		p.Edit("e2-standard-4", "e2-standard-8")
		writes := p.Writes(func() { p.Converge().Says("will replace 2 machines in pool demo-workers") })
		inOrder(t, writes, "^POST /global/instanceTemplates$", "^PATCH .*/demo-workers$", "/createInstances$",
			"/deleteInstances$",
			"/createInstances$", "/deleteInstances$", "^DELETE /global/instanceTemplates/")
		nodesAreTheMachines(t, p, 3)
		maps.DeleteFunc(before, func(name string, id uint64) bool { return machines(p)[name] != id })
		equal(t, "the machines that stayed", slices.Collect(maps.Keys(before)), []string{"demo--control-plane-0"})
	})

	p.Step("a larger pool keeps its machines", func(t *testing.T, p *harness.Project) {
		before := machines(p)
		p.Edit("size         = 2", "size         = 3")
		p.Plan().Only(`update gce_instance_group_manager.workers["us-central1-a"]`,
			"update kubernetes_node_pool.workers")
		p.Converge()
		nodesAreTheMachines(t, p, 4)
		after := machines(p)
		maps.DeleteFunc(after, func(name string, _ uint64) bool { return before[name] == 0 })
		equal(t, "the machines from before", after, before)
	})

	p.Step("a wrong api_access is mended with a target", func(t *testing.T, p *harness.Project) {
		p.Edit("203.0.113.0/24", "192.0.2.0/24")
		p.Apply()
		state := p.StateFiles()
		p.Edit("192.0.2.0/24", "203.0.113.0/24")
		p.Fails("plan").Says("could not read", "--target gce_firewall.cluster.api_access")
		equal(t, "state", p.StateFiles(), state)
		p.Converge("--target", "gce_firewall.cluster.api_access")
	})

	p.Step("losing the control plane needs --allow-data-loss", func(_ *testing.T, p *harness.Project) {
		p.Spec(cluster("demo"))
		p.Remove("passwords.hcl")
		p.WritesNothing(func() {
			p.Fails("apply", "--auto-approve").Says("--allow-data-loss", "etcd's data", "the cluster's CA")
		})
	})

	p.Step("destroy leaves the project empty", func(t *testing.T, p *harness.Project) {
		p.Destroy()
		equal(t, "state", p.Run("state", "list").Stdout, "")
	})
}

func TestAClusterWithTheLongestNamesThroughMishaps(t *testing.T) {
	t.Parallel()
	project, name, pool := strings.Repeat("p", 30), strings.Repeat("c", 32), strings.Repeat("w", 21)
	p := harness.New(t, harness.Options{Boot: sandbox.BootProcess})
	p.Spec(strings.Replace(cluster(name), harness.ProjectID, project, 1), `
node_pool "`+pool+`" { size = 1 }
control_plane {
  api_access = ["203.0.113.0/24"]
  replicas   = 1
}`)
	first := name + "--control-plane-0"
	deleteFirst := func(p *harness.Project) {
		p.REST(http.MethodDelete, "/compute/v1/projects/"+project+"/zones/us-central1-a/instances/"+first, "")
	}
	dataIsKept := func(t *testing.T, p *harness.Project) {
		t.Helper()
		equal(t, "data", p.Kubectl("get", "configmap/precious", "-o=name"), "configmap/precious")
	}

	p.Step("one more character is refused", func(_ *testing.T, p *harness.Project) {
		for _, label := range []string{name, pool} {
			p.Edit(label, label+"x")
			p.Fails("validate").Says("shorten it by 1")
			p.Edit(label+"x", label)
		}
	})

	p.Step("an apply that is killed twice converges", func(t *testing.T, p *harness.Project) {
		for _, path := range []string{"--ca:addVersion$", "/instances$"} {
			p.KillAt(cloud.Fault{Method: http.MethodPost, Path: path}, "apply", "--auto-approve")
		}
		p.Converge()
		nodesAreTheMachines(t, p, 2)
		p.Kubectl("create", "configmap", "precious")
	})

	p.Step("its only machine is deleted by hand, and comes back with its data", func(t *testing.T, p *harness.Project) {
		deleteFirst(p)
		p.Converge().Says("deleted outside Slipway")
		nodesAreTheMachines(t, p, 2)
		dataIsKept(t, p)
	})

	p.Step("it grows to three machines in three zones, and the first stays", func(t *testing.T, p *harness.Project) {
		before := machines(p)[first]
		p.Edit("replicas   = 1", "replicas   = 3")
		p.Edit(`["us-central1-a"]`, `["us-central1-c", "us-central1-b", "us-central1-a"]`)
		p.Converge()
		nodesAreTheMachines(t, p, 4)
		equal(t, "the first machine", machines(p)[first], before)
		equal(t, "zones with a machine", len(matching(p.Cloud.Inventory(""), "/instanceGroups/.*--control-plane$")), 3)
		dataIsKept(t, p)
	})

	p.Step("the first of three is deleted by hand, and the others stay", func(t *testing.T, p *harness.Project) {
		before := machines(p)
		deleteFirst(p)
		p.Converge()
		nodesAreTheMachines(t, p, 4)
		after := machines(p)
		after[first] = before[first]
		equal(t, "the other machines", after, before)
		dataIsKept(t, p)
	})

	p.Step("destroy leaves the project empty", func(_ *testing.T, p *harness.Project) { p.Destroy() })
}
