package charts

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

// job returns a hook. more holds annotations of the Job, and pod those of its pod.
func job(name, events, more, pod string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata: {name: %s, annotations: {helm.sh/hook: %q, %s}}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: {{ .Values.ttl | default 600 | int }}
  template:
    metadata: {annotations: {%s}}
    spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}
---
`, name, events, more, pod)
}

const quick = "sandbox.slipway.dev/run-for: 10ms"

const settings = `apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: {{ .Values.colour }}, mode: {{ ternary "open" "closed" .Release.IsInstall }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: one}
size: {{ ternary 1 0 (.Capabilities.APIVersions.Has "example.com/v1/Widget") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: passing
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-5", helm.sh/hook-delete-policy: hook-succeeded}
---
apiVersion: v1
kind: Pod
metadata: {name: "test-{{ randAlpha 5 | lower }}", annotations: {helm.sh/hook: test}}
`

const widgets = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true,
     schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
`

const hookedChart = `
chart "shop" {
  path             = "./shop"
  namespace        = "shop"
  create_namespace = true
  values           = { colour = "red" }
}`

func TestHooksRunWhenHelmWouldRunThem(t *testing.T) {
	p := onOwnAPIServer(t)
	var hooks string
	for _, event := range []string{"install", "upgrade", "delete"} {
		hooks += job("pre-"+event, "pre-"+event, "", quick) + job("post-"+event, "post-"+event, "", quick)
	}
	hooks += job("first", "pre-install", `helm.sh/hook-weight: "-1"`, quick)
	writeChart(p, map[string]string{"hooks.yaml": hooks, "settings.yaml": settings, "crds/w.yaml": widgets})
	p.Spec(theirCluster, hookedChart)
	seen := map[string]bool{}
	// ran checks which Jobs are new, and whether the ConfigMap was written between them.
	ran := func(t *testing.T, p *harness.Project, want ...string) {
		t.Helper()
		const format = `-o=jsonpath={range .items[*]}{.metadata.resourceVersion},{.metadata.name} {end}`
		lines := strings.Fields(p.Kubectl("get", "-n=shop", "jobs,configmaps", format))
		lines = slices.DeleteFunc(lines, func(line string) bool {
			old := seen[line]
			seen[line] = true
			return old || strings.Contains(line, ",k")
		})
		slices.SortFunc(lines, func(a, b string) int { return strings.Compare(padded(a), padded(b)) })
		for i := range lines {
			_, lines[i], _ = strings.Cut(lines[i], ",")
		}
		if !slices.Equal(lines, want) {
			t.Errorf("want %q in order, not %q", want, lines)
		}
	}

	p.Step("an install", func(t *testing.T, p *harness.Project) {
		p.Converge().Says("runs ConfigMap/shop/passing, Job/shop/first, Job/shop/pre-install", "chart-settles")
		ran(t, p, "first", "pre-install", "post-install", "settings")
		if field(p, "configmap/settings", ".data.mode")+field(p, "widget/one", ".size") != "closed1" {
			t.Error("the chart has not been rendered as an upgrade, or does not see its own definition")
		}
		p.Apply()
		p.Run("drift")
		ran(t, p)
	})
	p.Step("an upgrade, of a definition too", func(t *testing.T, p *harness.Project) {
		p.Edit("red", "blue")
		p.EditFile("shop/crds/w.yaml", "{size:", "{weight: {type: integer}, size:")
		p.Run("plan", "--out=plan.json").Says("runs Job/shop/pre-upgrade", "runs Job/shop/post-upgrade", "weight")
		p.Run("apply", "plan.json")
		p.NoChanges()
		ran(t, p, "pre-upgrade", "settings", "post-upgrade")
	})
	p.Step("a failed hook stops what follows, and runs again", func(t *testing.T, p *harness.Project) {
		p.Write("shop/templates/bad.yaml", job("bad", "post-upgrade", "", quick+`, sandbox.slipway.dev/exit-code: "3"`))
		p.Fails("apply", "--auto-approve").Says("the hook Job/shop/bad", "the next apply runs it again")
		ran(t, p, "pre-upgrade", "bad")
		p.Remove("shop/templates/bad.yaml")
		p.Converge()
		ran(t, p, "pre-upgrade", "post-upgrade")
	})
	p.Step("a removal", func(t *testing.T, p *harness.Project) {
		p.Spec(theirCluster)
		p.Converge()
		ran(t, p, "pre-delete", "post-delete")
		if exists(p, "-n=shop", "configmap/settings") || !exists(p, "-n=shop", "configmap/kept") ||
			!exists(p, "crd/widgets.example.com") {
			t.Error("want only the kept ConfigMap and the definition left")
		}
	})
	p.Step("a new install takes back what was kept, and a chart that drops its hooks stays",
		func(t *testing.T, p *harness.Project) {
			p.Spec(theirCluster, hookedChart)
			p.Converge()
			ran(t, p, "first", "pre-install", "post-install", "settings")
			p.Remove("shop/templates/hooks.yaml")
			p.EditFile("shop/templates/settings.yaml", "helm.sh/hook: pre-install", "helm.sh/hook: test")
			p.Converge()
			ran(t, p)
		})
}

func padded(line string) string { return fmt.Sprintf("%20s", line[:strings.IndexByte(line, ',')]) }

func TestAHookThatIsGoneAtOnceStillCounts(t *testing.T) {
	p := onOwnAPIServer(t)
	writeChart(p, map[string]string{"hook.yaml": job("brief", "pre-install", "", quick)})
	p.Spec(theirCluster, strings.Replace(hookedChart, `colour = "red"`, `ttl = "0"`, 1))
	p.Converge()
}

func TestAHookNeverReplacesAnotherObject(t *testing.T) {
	p := onOwnAPIServer(t)
	writeChart(p, map[string]string{"settings.yaml": settings, "crds/w.yaml": widgets})
	p.Kubectl("create", "namespace", "shop")
	p.Kubectl("create", "-n=shop", "configmap", "passing", "--from-literal=whose=theirs")
	p.Spec(theirCluster, hookedChart)
	p.Fails("apply", "--auto-approve").Says("is no hook")
	if field(p, "configmap/passing", ".data.whose") != "theirs" {
		t.Error("their ConfigMap has changed")
	}
}
