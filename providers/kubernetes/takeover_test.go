package kubernetes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func (r *rig) podSpec(object kinds.Object) string {
	return r.json(r.live(object).Object.Map("spec", "template", "spec"))
}

func TestAFieldThatLeavesAnImportedManifestLeavesTheCluster(t *testing.T) {
	for _, maker := range []string{"kubectl-client-side-apply", "helm", "some-deploy-script"} {
		r := newRig(t)
		const pod = `containers: [{name: main, image: web, env: [{name: A, value: a}%s]}%s]`
		first := workload("Deployment", maker,
			fmt.Sprintf(pod, ", {name: DEBUG, value: x}", ", {name: extra, image: proxy}"))
		r.createAs(maker, first)
		// One field leaves with the import, and one after it.
		record := r.adopt(workload("Deployment", maker, fmt.Sprintf(pod, "", ", {name: extra, image: proxy}")))
		r.apply(record, workload("Deployment", maker, fmt.Sprintf(pod, "", "")))
		if live := r.podSpec(first); strings.Contains(live, "DEBUG") || strings.Contains(live, "extra") {
			t.Errorf("what %s made still has %s", maker, live)
		}
	}
}

func TestWhatARollbackLeavesIsRemoved(t *testing.T) {
	r := newRig(t)
	wanted := workload("Deployment", "rolled-back",
		`containers: [{name: main, image: web, readinessProbe: {tcpSocket: {port: 80}}}]`)
	record := r.apply(nil, wanted)
	r.patchAs("kubectl", wanted,
		`[{op: replace, path: /spec/template/spec/containers/0/readinessProbe, value: {httpGet: {port: 80}}}]`)
	r.apply(record, wanted)
	if live := r.podSpec(wanted); strings.Contains(live, "httpGet") {
		t.Errorf("it still has %s", live)
	}
}

func TestWhatAControllerAddsAndWhatAnyoneMaySetStays(t *testing.T) {
	r := newRig(t)
	wanted := workload("Deployment", "shared", `containers: [{name: main, image: web}]`)
	record := r.apply(nil, wanted)
	r.patchAs("injector", wanted,
		`{metadata: {labels: {injected: "yes"}},
			spec: {template: {spec: {containers: [{name: sidecar, image: "proxy:1"}]}}}}`)
	r.patchByHand(wanted, `{metadata: {annotations: {kubernetes.io/change-cause: test}}, spec: {replicas: 0,
		template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}},
		spec: {containers: [{name: sidecar, image: "proxy:2"}]}}}}`)
	r.shows(record, wanted)
	before := r.json(r.live(wanted).Object["spec"])
	r.apply(record, wanted)
	if live := r.live(wanted); r.json(live.Object["spec"]) != before || live.metadataMap("labels")["injected"] == "" {
		t.Errorf("apply made %s of %s", r.json(live.Object), before)
	}
}

func TestAControllersValueStaysOverAPlaceholder(t *testing.T) {
	const (
		hook = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
			metadata: {name: NAME},
			webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], %s,
			clientConfig: {url: "https://a.test", %s}}]}`
		rule = `[{apiGroups: [none.test], apiVersions: [v1], resources: [things], operations: [CREATE], scope: "*"}]`
	)
	pem := encode("-----BEGIN CERTIFICATE-----\n")
	inject := `[{op: add, path: /webhooks/0/clientConfig/caBundle, value: ` + pem + `}]`
	for i, c := range []struct{ manifest, patch, filled string }{
		{fmt.Sprintf(hook, "rules: null", `caBundle: ""`), inject, pem},
		{fmt.Sprintf(hook, "rules: null", `caBundle: Cg==`), inject, pem},
		{
			fmt.Sprintf(hook, "rules: null", `caBundle: `+encode("-----BEGIN CERTIFICATE-----\nexpired")), inject,
			`"` + pem + `"`,
		},
		{fmt.Sprintf(hook, "rules: null", `caBundle: null`), inject, pem},
		{fmt.Sprintf(hook, "rules: []", ""), `[{op: add, path: /webhooks/0/rules, value: ` + rule + `}]`, "none.test"},
		{
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {id: PLACEHOLDER}}`,
			`data: {id: assigned}`, "assigned",
		},
		{
			`{apiVersion: v1, kind: Secret, metadata: {name: NAME}, data: {tls.key: ""}}`,
			`stringData: {tls.key: issued}`, encode("issued"),
		},
		{
			`{apiVersion: v1, kind: Secret, metadata: {name: NAME}, stringData: {key: ""}}`,
			`stringData: {key: issued}`, encode("issued"),
		},
		{
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: NAME},
				rules: [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: []}]}`,
			`[{op: add, path: /rules/0/resourceNames, value: [chosen]}]`, "chosen",
		},
	} {
		r := newRig(t)
		wanted := parse("%s", strings.Replace(c.manifest, "NAME", fmt.Sprint("filled-", i), 1))
		record := r.apply(nil, wanted)
		r.patchAs("injector", wanted, c.patch)
		r.shows(record, wanted)
		for range 3 {
			record = r.apply(record, wanted)
		}
		if live := r.json(r.live(wanted).Object); !strings.Contains(live, c.filled) {
			t.Errorf("apply wiped %s: %s", c.filled, live)
		}
		r.must(r.remove(record))
	}
}

func TestARealValueIsPutBackAndSoIsAPlaceholderThatAPersonFilled(t *testing.T) {
	r := newRig(t)
	wanted := configMap("overwritten", `real: a, empty: ""`)
	record := r.apply(nil, wanted)
	r.patchAs("some-controller", wanted, `data: {real: b}`)
	r.patchByHand(wanted, `data: {empty: b}`)
	r.shows(record, configMap("overwritten", `real: b, empty: b`))
	r.apply(record, wanted)
}

func TestReplicas(t *testing.T) {
	r := newRig(t)
	sized := func(replicas schemas.Value) kinds.Object {
		object := workload("Deployment", "scaled", `nodeName: none, containers: [{name: main, image: web}]`)
		if replicas != nil {
			object.Manifest.Map("spec")["replicas"] = replicas
		}
		return object
	}
	var record schemas.Attrs
	step := func(what string, declared schemas.Value, want int64) {
		t.Helper()
		record = r.apply(record, sized(declared))
		if got := replicasIn(r.live(sized(nil)).Object); got != schemas.Int(want) {
			t.Fatalf("%s: it has %v replicas, want %d", what, got, want)
		}
	}
	step("at first", schemas.Int(3), 3)
	step("once the number has left the manifest", nil, 3)
	step("and again", nil, 3)
	step("once it is back", schemas.Int(2), 2)
	r.patchAs("kubectl", sized(nil), `spec: {replicas: 4}`, "scale")
	r.shows(record, sized(schemas.Int(4)))
	step("after kubectl scale", schemas.Int(2), 2)
	r.patchAs("kube-controller-manager", sized(nil), `spec: {replicas: 5}`, "scale")
	step("after an autoscaler", schemas.Int(2), 5)
	step("when the manifest asks for another number", schemas.Int(0), 0)
}

func TestWhatKubernetesMakesCanBeDeclaredAndIsNeverDeleted(t *testing.T) {
	r := newRig(t)
	r.apply(nil, namespace("accounts"))
	account := parse(
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: accounts},
			automountServiceAccountToken: false}`)
	r.eventually("the account", func() bool { return r.live(account) != nil })
	role := parse(
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "system:heapster"},
			rules: [{nonResourceURLs: [/a], verbs: [get]}]}`)
	level := parse(
		`{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration,
			metadata: {name: workload-low}}`)
	public := parse(`{apiVersion: v1, kind: Namespace, metadata: {name: kube-public, labels: {a: b}}}`)
	for _, object := range []kinds.Object{account, role, level, public} {
		uid := r.live(object).uid()
		record := r.apply(nil, object)
		if !r.cascadeOf(record).Stays {
			t.Errorf("the plan would delete %s", object.ID(""))
		}
		r.must(r.remove(record))
		live := r.live(object)
		if live == nil || live.uid() != uid || live.terminating() || Marked(live.metadataMap("annotations")) ||
			live.Object["automountServiceAccountToken"] != nil || live.metadataMap("labels")["a"] != "" {
			t.Errorf("%s is now %v", object.ID(""), live)
		}
	}
	if len(r.live(role).Object.Items("rules")) == 0 {
		t.Error("the role has lost its rules")
	}
}

func TestAFieldThatCannotBeRemovedIsNoDifference(t *testing.T) {
	r := newRig(t)
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: imported},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, %s}}`
	r.createByHand(parse(claim, "storageClassName: manual"))
	r.adopt(parse(claim, ""))
}
