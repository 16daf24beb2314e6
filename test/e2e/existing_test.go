package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

// The custom object comes before its namespace, and that before its definition.
const widgets = `
apiVersion: example.com/v1
kind: Widget
metadata: {name: first, namespace: shop}
spec: {colour: red}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

const agent = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: default}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      containers:
      - name: agent
        image: example.com/agent:1
        resources: {requests: {cpu: 1000m, memory: 1.5Gi}}
`

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: default}, data: {colour: red}}"
}

func TestManifestsOnAClusterThatExists(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.StartAPIServer(sandboxtest.WithNode)
	kubeconfig := p.Read("admin.conf")
	p.Spec(`cluster "theirs" { kubeconfig = "admin.conf" }`, `manifest "app" { files = ["app/*.yaml"] }`)
	p.Write("app/settings.yaml", configMap("settings"))
	const (
		settings  = `kubernetes_object.app["ConfigMap/default/settings"]`
		daemonSet = `kubernetes_object.app["DaemonSet/default/agent"]`
	)

	p.Step("a custom object is planned and made together with its definition", func(t *testing.T, p *harness.Project) {
		p.Write("app/widgets.yaml", widgets)
		p.Plan().Only("create "+settings, `create kubernetes_object.app["Widget/shop/first"]`,
			`create kubernetes_object.app["Namespace/shop"]`,
			`create kubernetes_object.app["CustomResourceDefinition/widgets.example.com"]`)
		p.Converge()
		equal(t, "colour", p.Kubectl("get", "widget/first", "-n=shop", "-o=jsonpath={.spec.colour}"), "red")
	})

	p.Step("a change keeps a controller's fields, and removes a person's", func(t *testing.T, p *harness.Project) {
		p.Kubectl("patch", "configmap/settings", "--field-manager=sizer", `-p={"data": {"size": "large"}}`)
		p.NoChanges()
		p.Kubectl("patch", "configmap/settings", `-p={"data": {"debug": "on"}}`)
		p.Try("drift").Exits(2).Says("manifest.data.debug", "by kubectl-patch")
		p.EditFile("app/settings.yaml", "red", "blue")
		p.Plan().Only("update " + settings)
		p.Converge()
		equal(t, "data", p.Kubectl("get", "configmap/settings", "-o=jsonpath={.data}"),
			`{"colour":"blue","size":"large"}`)
	})

	p.Step("a respelled value is no change, and an image set by hand is", func(t *testing.T, p *harness.Project) {
		p.Write("app/agent.yaml", agent)
		p.Apply()
		container := "-o=jsonpath={.spec.template.spec.containers[0]"
		equal(t, "requests", p.Kubectl("get", "daemonset/agent", container+".resources.requests}"),
			`{"cpu":"1","memory":"1536Mi"}`)
		p.Kubectl("rollout", "restart", "daemonset/agent")
		p.NoChanges()

		p.Kubectl("set", "image", "daemonset/agent", "agent=example.com/agent:2")
		equal(t, "drift", p.Plan().Only("update " + daemonSet).Drift[daemonSet].Action, "update")
		p.Converge()
		equal(t, "image", p.Kubectl("get", "daemonset/agent", container+".image}"), "example.com/agent:1")
	})

	p.Step("a stranger's object is not taken over", func(t *testing.T, p *harness.Project) {
		p.Kubectl("create", "configmap", "strangers", "--from-literal=colour=green")
		p.Write("app/clash.yaml", configMap("strangers"))
		p.Fails("apply", "--auto-approve").Says("ConfigMap/default/strangers", "did not make it")
		p.Remove("app/clash.yaml")
		p.NoChanges()
		equal(t, "colour", p.Kubectl("get", "configmap/strangers", "-o=jsonpath={.data.colour}"), "green")
	})

	p.Step("an API that times out or is not named changes nothing", func(t *testing.T, p *harness.Project) {
		state := p.StateFiles()
		gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "upstream timed out", http.StatusGatewayTimeout)
		}))
		defer gateway.Close()
		p.Write("admin.conf",
			`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}],
  clusters: [{name: c, cluster: {server: "`+gateway.URL+`"}}]}`)
		p.Fails("apply", "--auto-approve").Says("could not read")
		p.Write("admin.conf", "")
		p.Fails("apply", "--auto-approve").Says("cluster.kubeconfig").Omits("localhost")
		p.Remove("admin.conf")
		p.Fails("apply", "--auto-approve").Says("admin.conf")
		equal(t, "state", p.StateFiles(), state)
		p.Write("admin.conf", kubeconfig)
	})

	p.Step("another cluster is refused", func(t *testing.T, p *harness.Project) {
		state, other := p.StateFiles(), sandboxtest.APIServer(t)
		text, err := os.ReadFile(other)
		harness.Must(t, err)
		p.Write("admin.conf", string(text))
		p.Write("app/more.yaml", configMap("more"))
		for _, command := range [][]string{
			{"plan"}, {"apply", "--auto-approve"}, {"apply", "--auto-approve", "--refresh=false"},
			{"destroy", "--auto-approve"},
		} {
			p.Fails(command...).Says("another cluster", "context")
		}
		equal(t, "written there",
			p.Kubectl("get", "configmap", "settings", "more", "--ignore-not-found", "--kubeconfig="+other), "")
		equal(t, "state", p.StateFiles(), state)
		p.Remove("app/more.yaml")
		p.Write("admin.conf", kubeconfig)
	})

	p.Step("what leaves the spec is pruned", func(t *testing.T, p *harness.Project) {
		p.Remove("app/agent.yaml")
		p.Plan().Only("delete " + daemonSet)
		p.Converge()
		equal(t, "DaemonSets", p.Kubectl("get", "daemonsets", "-o=name"), "")
	})

	p.Step("a namespace that holds the objects of others needs --allow-data-loss",
		func(t *testing.T, p *harness.Project) {
			p.Kubectl("create", "configmap", "ledger", "-n=shop")
			p.Remove("app/widgets.yaml")
			p.Fails("apply", "--auto-approve").Says("--allow-data-loss", "ConfigMap/shop/ledger")
			equal(t, "kept", strings.Fields(p.Kubectl("get", "configmap/ledger", "widget/first", "-n=shop", "-o=name")),
				[]string{"configmap/ledger", "widget.example.com/first"})
			p.Converge("--allow-data-loss")
			equal(t, "left", p.Kubectl("get", "namespace/shop", "crd/widgets.example.com", "--ignore-not-found"), "")
		})

	p.Step("destroy deletes only its own, and Google was never asked", func(t *testing.T, p *harness.Project) {
		p.Destroy()
		equal(t, "left", p.Kubectl("get", "configmap", "settings", "strangers", "--ignore-not-found", "-o=name"),
			"configmap/strangers")
		equal(t, "requests to Google", len(p.Cloud.Requests()), 0)
	})
}
