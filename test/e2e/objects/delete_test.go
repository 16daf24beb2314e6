package objects

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestDeletions(t *testing.T) {
	p := onOwnAPIServer(t)

	p.Step("a Namespace does not take along what is meant to stay", func(t *testing.T, p *harness.Project) {
		declare(p, "home", namespace("shop", ""), "")
		declare(p, "ledger", configMap("ledger"), `namespace = "shop"`)
		p.Converge()
		refused := func(why string) {
			t.Helper()
			p.Remove("home.hcl")
			p.Fails("apply", "--auto-approve", "--allow-data-loss").Says("ConfigMap/shop/ledger (" + why)
			declare(p, "home", namespace("shop", ""), "")
			p.Converge()
		}
		refused("still declared in manifest.ledger")
		p.Fails("apply", "--auto-approve", `--replace=kubernetes_object.home["Namespace/shop"]`).
			Says("ConfigMap/shop/ledger")
		declare(p, "ledger", configMap("ledger"), "namespace = \"shop\"\nlifecycle { prevent_destroy = true }")
		refused("protected")
		p.Write("ledger.hcl", "removed {\n  from = manifest.ledger\n  lifecycle { destroy = false }\n}\n")
		refused("let go by a removed block")
		p.Remove("ledger.hcl")
		refused("let go earlier")
		p.Kubectl("delete", "configmap/ledger", "-n=shop")
	})

	p.Step("a saved plan does not lose what came after it", func(_ *testing.T, p *harness.Project) {
		p.Kubectl("create", "configmap", "first", "-n=shop")
		p.Remove("home.hcl")
		p.Run("plan", "--out=plan.json").Says("ConfigMap/shop/first  goes with it")
		p.Run("show", "plan.json", "--json").Says(`"also_deletes":[{"id":"ConfigMap/shop/first","origin":"other"}]`)
		p.Kubectl("create", "configmap", "second", "-n=shop")
		p.Fails("apply", "plan.json", "--allow-data-loss").Says("would now also delete ConfigMap/shop/second")
		p.Kubectl("delete", "configmap/second", "-n=shop")
		p.Run("apply", "plan.json", "--allow-data-loss")
	})

	p.Step("an app goes before a custom object, and that before its operator", func(t *testing.T, p *harness.Project) {
		declare(p, "operator", namespace("widgets", "")+definition+deployment("operator", "operator", ""),
			`namespace = "widgets"`)
		declare(p, "database", widget("ours", ""), "")
		declare(p, "app", deployment("app", "app", ""), "depends_on = [manifest.database]")
		p.Converge()
		p.Write("theirs.txt", widget("theirs", ""))
		p.Kubectl("create", "-f=theirs.txt")
		for _, name := range []string{"operator", "database", "app"} {
			p.Remove(name + ".hcl")
		}
		p.Fails("apply", "--auto-approve").Says("--allow-data-loss", "Widget.example.com/default/theirs")

		apply := p.Start("apply", "--auto-approve", "--allow-data-loss")
		for _, name := range []string{"widget/ours", "widget/theirs"} {
			p.Eventually("the deletion of "+name, func() bool {
				return p.Kubectl("get", name, "-o=jsonpath={.metadata.deletionTimestamp}") != ""
			})
			app, operator := exists(p, "deployment/app"), exists(p, "deployment/operator", "-n=widgets")
			if app || !operator {
				t.Errorf("as %s is finalized, the app exists: %t, and the operator: %t", name, app, operator)
			}
			p.Kubectl("patch", name, "--type=merge", `-p={"metadata": {"finalizers": null}}`)
		}
		apply.Wait().Exits(0)
		if exists(p, "crd/widgets.example.com", "namespace/widgets") {
			t.Error("the definition or the Namespace is left")
		}
	})

	p.Step("an object that gets a second name is not deleted under the first", func(t *testing.T, p *harness.Project) {
		p.Write("theirs.txt", strings.Replace(definition, "Namespaced", "Cluster", 1))
		p.Kubectl("create", "-f=theirs.txt")
		p.Kubectl("wait", "--for=condition=Established", "-f=theirs.txt")
		const main = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: main}}"
		declare(p, "widget", main, "")
		p.Converge()
		cache := "--cache-dir=" + t.TempDir() // kubectl remembers the kind as namespaced
		uid := p.Kubectl("get", "widget/main", cache, "-o=jsonpath={.metadata.uid}")
		for _, namespace := range []string{"nowhere", "default"} {
			declare(p, "widget", main, `namespace = "`+namespace+`"`)
			if p.Converge(); p.Kubectl("get", "widget/main", cache, "-o=jsonpath={.metadata.uid}") != uid {
				t.Fatal("it is another object")
			}
		}
	})

	p.Step("neither a scale-down nor a claim takes along what is declared", func(_ *testing.T, p *harness.Project) {
		declare(p, "volume", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk},
  spec: {persistentVolumeReclaimPolicy: Delete,
  accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: example.com, volumeHandle: disk}}}`,
			"wait = false")
		declare(p, "db", `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
  spec: {replicas: 1, selector: {matchLabels: {a: b}},
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}},
  volumeClaimTemplates: [{metadata: {name: data},
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`, "depends_on = [manifest.volume]")
		p.Converge()
		p.EditFile("db.yaml", "replicas: 1", "replicas: 0")
		p.Fails("apply", "--auto-approve", "--allow-data-loss").
			Says("PersistentVolumeClaim/default/data-db-0", "PersistentVolume/disk (still declared")
		p.EditFile("db.yaml", "replicas: 0", "replicas: 1")
	})

	p.Step("a replacement that the server refuses deletes nothing", func(t *testing.T, p *harness.Project) {
		declare(p, "web", deployment("web", "old", ""), "")
		p.Converge()
		declare(p, "web", deployment("web", "new", "dnsPolicy: Wrong"), "")
		p.Fails("apply", "--auto-approve", "--ignore-preflight-errors=all").Says("left as it is", "dnsPolicy")
		if !exists(p, "deployment/web") {
			t.Fatal("the Deployment is gone")
		}
		declare(p, "web", deployment("web", "new", ""), "")
		p.Converge()
	})
}
