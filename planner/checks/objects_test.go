package checks

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// manifest returns an object that is named a, in the namespace apps.
func manifest(apiVersion, kind, rest string) string {
	return fmt.Sprintf("apiVersion: %s, kind: %s, metadata: {name: a, namespace: apps}, %s", apiVersion, kind, rest)
}

func namespace(labels string) string {
	return "apiVersion: v1, kind: Namespace, metadata: {name: apps, labels: {" + labels + "}}"
}

func deployment(spec, pod string) string {
	return manifest("apps/v1", "Deployment", `spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}], `+pod+`}}, `+spec+`}`)
}

func webhook(group, resource string) string {
	return `apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a},
		webhooks: [{name: a.example.com, rules: [{apiGroups: ["` + group + `"], resources: ["` + resource + `"]}]}]`
}

const widgets = `apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
	metadata: {name: widgets.example.com},
	spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
			spec: {type: object, required: [size], properties: {size: {type: integer}}}}}}}]}`

// objectPlan returns a plan of the user's objects. Each is a manifest to create, or "BEFORE -> AFTER".
func objectPlan(t *testing.T, objects ...string) *planner.Plan {
	t.Helper()
	plan := planOf()
	for _, text := range objects {
		before, after, exists := strings.Cut(text, " -> ")
		if !exists {
			before, after = "", text
		}
		c := changeOf(t, kinds.ObjectKind, before, after)
		if c.Resource = (&schemas.Resource{Source: "app.yaml:1"}); before == after {
			c.Action = schemas.NoOp
		}
		plan.Changes = append(plan.Changes, c)
	}
	return plan
}

func TestObjectsMustBeValidAndServed(t *testing.T) {
	const (
		fails = "object-valid fails: kubernetes_object.x (app.yaml:1): "
		warns = "object-valid warns: kubernetes_object.x (app.yaml:1): "
	)
	settings, misspelt := manifest("v1", "ConfigMap", ""), manifest("v1", "ConfigMap", "dta: {}")
	widget := func(spec string) string { return manifest("example.com/v1", "Widget", "spec: {"+spec+"}") }
	operator := strings.Replace(deployment("", ""), "namespace: apps", "namespace: operators", 1)
	var (
		offline     kinds.ClusterFacts
		newer       = kinds.ClusterFacts{Version: fmt.Sprintf("v1.%d.0", builtin.Minor+1)}
		noNamespace = kinds.ClusterFacts{Labels: map[string]map[string]string{"apps": nil}}
		noWidgets   = kinds.ClusterFacts{
			Served: map[schema.GroupVersionKind]bool{{Group: "example.com", Version: "v1", Kind: "Widget"}: false},
		}
		hasWidgets = kinds.ClusterFacts{
			Definitions: []schemas.Map{kinds.ManifestOf(objectPlan(t, widgets).Changes[0].After)},
		}
	)
	for name, test := range map[string]struct {
		objects []string
		facts   kinds.ClusterFacts
		want    string
	}{
		"valid":                 {[]string{settings}, offline, ""},
		"a misspelt field":      {[]string{misspelt}, offline, fails + "dta: unknown field"},
		"perhaps a newer field": {[]string{misspelt}, newer, warns + "dta: unknown field"},
		"an old fault":          {[]string{misspelt + " -> " + misspelt + ", data: {a: b}"}, offline, ""},
		"a new fault":           {[]string{settings + " -> " + misspelt}, offline, fails + "dta"},
		"not written":           {[]string{misspelt + " -> " + misspelt, settings}, offline, ""},
		"a misspelt kind":       {[]string{manifest("v1", "Confmap", "")}, offline, fails + "the cluster has no kind"},
		"perhaps a newer kind":  {[]string{manifest("v1", "Confmap", "")}, newer, warns + "the cluster has no kind"},
		"no namespace": {
			[]string{settings}, noNamespace, `fails: user.x has objects in the namespace "apps"`,
		},
		"a declared namespace":   {[]string{settings, namespace("")}, noNamespace, ""},
		"an operator's space":    {[]string{settings, operator}, noNamespace, "warns: user.x has objects in"},
		"a custom kind, offline": {[]string{widget("")}, offline, ""},
		"no such custom kind":    {[]string{widget("")}, noWidgets, fails + "the cluster has no kind Widget"},
		"an operator's kind":     {[]string{widget(""), operator}, noWidgets, warns + "the cluster has no kind Widget"},
		"a declared kind":        {[]string{widget("size: 1"), widgets}, noWidgets, ""},
		"a declared schema":      {[]string{widget("size: big"), widgets}, noWidgets, fails + "spec.size"},
		"a live schema":          {[]string{widget("")}, hasWidgets, fails + "spec.size: Required"},
		"a webhook may fill it":  {[]string{widget(""), webhook("*", "*")}, hasWidgets, warns + "spec.size: Required"},
		"another's webhook":      {[]string{widget(""), webhook("apps", "*")}, hasWidgets, fails + "spec.size"},
		"a removed version": {
			[]string{manifest("batch/v1beta1", "CronJob", "")}, offline,
			fails + "Kubernetes 1.25 stopped serving CronJob as batch/v1beta1",
		},
		"a version that is not served": {
			[]string{manifest("example.com/v2", "Widget", "")}, hasWidgets,
			fails + "its CustomResourceDefinition serves the versions [v1], and not v2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantFindings(t, Objects(objectPlan(t, test.objects...), &spec.Spec{}, test.facts), test.want)
		})
	}
}

func TestPodSecurityMustAdmitThePods(t *testing.T) {
	const (
		label   = "pod-security.kubernetes.io/enforce: "
		rejects = `: kubernetes_object.x (app.yaml:1): Pod Security "baseline" rejects its new pods for host namespaces`
		fails   = "pod-security fails" + rejects
		warns   = "pod-security warns" + rejects
	)
	plain, onHost := deployment("", ""), deployment("", "hostNetwork: true")
	enforcing := func(settings spec.PodSecurity) *spec.ControlPlane {
		settings.Enforce = "baseline"
		controlPlane := &spec.ControlPlane{}
		controlPlane.PodSecurity = settings
		return controlPlane
	}
	baseline, disabled := enforcing(spec.PodSecurity{}), enforcing(spec.PodSecurity{})
	disabled.Admission.Disable = []string{"PodSecurity"}
	for name, test := range map[string]struct {
		objects      []string
		controlPlane *spec.ControlPlane
		want         string
	}{
		"admitted": {[]string{plain}, baseline, ""},
		"rejected": {
			[]string{onHost}, baseline,
			fails + " (hostNetwork=true): change the pods, or give the Namespace apps the label " + label +
				"privileged",
		},
		"not Slipway's cluster": {[]string{onHost}, nil, ""},
		"labelled there":        {[]string{onHost, namespace(label + "baseline")}, nil, fails},
		"labelled privileged":   {[]string{onHost, namespace(label + "privileged")}, baseline, ""},
		"no replicas":           {[]string{deployment("replicas: 0", "hostNetwork: true")}, baseline, warns},
		"unchanged":             {[]string{onHost + " -> " + onHost, plain}, baseline, ""},
		"the label is removed": {
			[]string{onHost + " -> " + onHost, namespace(label+"privileged") + " -> " + namespace("")}, baseline, warns,
		},
		"the plugin is off":   {[]string{onHost}, disabled, ""},
		"kube-system":         {[]string{strings.Replace(onHost, "apps}", "kube-system}", 1)}, baseline, ""},
		"an exempt namespace": {[]string{onHost}, enforcing(spec.PodSecurity{ExemptNamespaces: []string{"apps"}}), ""},
		"an exempt user":      {[]string{onHost}, enforcing(spec.PodSecurity{ExemptUsers: []string{"ann"}}), warns},
		"an exempt runtime": {
			[]string{deployment("", "hostNetwork: true, runtimeClassName: gvisor")},
			enforcing(spec.PodSecurity{ExemptRuntimeClasses: []string{"gvisor"}}), "",
		},
		"restricted": {[]string{plain, namespace(label + "restricted")}, baseline, "the label " + label + "baseline"},
		"a webhook may mend it": {
			[]string{plain, namespace(label + "restricted"), webhook("", "pods")}, baseline, "pod-security warns",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &spec.Spec{ControlPlane: test.controlPlane}
			s.Cluster.KubernetesVersion = "1.34.3"
			facts := kinds.ClusterFacts{Labels: map[string]map[string]string{"apps": {}, "kube-system": {}}}
			wantFindings(t, Objects(objectPlan(t, test.objects...), s, facts), test.want)
		})
	}
}

func TestAnUpgradeNamesEachObjectWhoseAPIItDrops(t *testing.T) {
	unchanged := func(name string) string {
		text := "apiVersion: scheduling.k8s.io/v1alpha1, kind: Workload, metadata: {name: " + name +
			", namespace: apps}"
		return text + " -> " + text
	}
	plan, s := objectPlan(t, unchanged("a"), unchanged("b")), &spec.Spec{ControlPlane: &spec.ControlPlane{}}
	plan.Changes = append(plan.Changes, &planner.Change{Kind: kinds.ControlPlaneKind, Action: schemas.Update})
	s.Cluster.KubernetesVersion = "1.35.12"
	wantFindings(t, Objects(plan, s, kinds.ClusterFacts{}))
	s.Cluster.KubernetesVersion = "1.36.8"
	const want = "Kubernetes 1.36 stopped serving Workload as scheduling.k8s.io/v1alpha1"
	wantFindings(t, Objects(plan, s, kinds.ClusterFacts{}), want, want)
}

func TestTheClusterIsAskedOnlyAboutObjectsThatAreWritten(t *testing.T) {
	unchanged := "apiVersion: v1, kind: Secret, metadata: {name: a, namespace: other}"
	plan := objectPlan(t, namespace(""), deployment("", ""), deployment("", ""), unchanged+" -> "+unchanged)
	const want = "{[/v1, Kind=Namespace apps/v1, Kind=Deployment] [apps] false}"
	if got := fmt.Sprint(InquireCluster(plan)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
