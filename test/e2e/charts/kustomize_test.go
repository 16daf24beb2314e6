package charts

import (
	"strings"
	"testing"
)

func TestAGeneratedConfigMapGoesOnlyOnceItsPodsHave(t *testing.T) {
	p := onOwnAPIServer(t)
	p.Write("base/kustomization.yaml",
		"resources: [web.yaml]\r\nconfigMapGenerator: [{name: settings, literals: [a=1]}]")
	p.Write("base/web.yaml", `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web}]
      volumes: [{name: settings, configMap: {name: settings}}]
`)
	p.Write("two/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"+
		"replicas: [{name: web, count: 2}]")
	p.Write("prod/kustomization.yaml", "\ufeffresources: [../base]\ncomponents: [../two]\nnamespace: shop\n"+
		"images: [{name: web, newTag: '1'}]")
	p.Kubectl("create", "namespace", "shop")
	p.Spec(theirCluster, "manifest \"app\" {\n kustomize = \"prod\"\n timeout = \"10s\"\n}")
	p.Converge()
	old := "configmap/" + field(p, "deploy/web", ".spec.template.spec.volumes[0].configMap.name")
	if !strings.HasPrefix(old, "configmap/settings-") || field(p, "deploy/web", ".spec.replicas") != "2" {
		t.Fatalf("the generator or the component has had no effect: %s", old)
	}

	p.EditFile("base/kustomization.yaml", "a=1", "a=2")
	p.EditFile("prod/kustomization.yaml", "'1'", "missing")
	p.Fails("apply", "--auto-approve").Says("not ready").Omits("high ")
	if !exists(p, "-n=shop", old) {
		t.Fatal("the old pods have lost their ConfigMap")
	}
	p.EditFile("prod/kustomization.yaml", "missing", "'1'")
	if p.Converge(); exists(p, "-n=shop", old) {
		t.Error("the old ConfigMap is left")
	}
}
