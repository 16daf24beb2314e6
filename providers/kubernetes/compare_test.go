package kubernetes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
)

const respeltPod = `
	hostNetwork: false, nodeSelector: {}, volumes: [{name: tmp, emptyDir: {}}], imagePullSecrets: [],
	containers: [{name: main, image: "%s", args: null,
		resources: {requests: {cpu: 1000m, memory: 1.5Gi}, limits: {cpu: 2}},
		ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}],
		env: [{name: EMPTY, value: ""}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}]`

func TestRespeltValuesAndARestartAreNoChange(t *testing.T) {
	r := newRig(t)
	set := workload("DaemonSet", "respelt", fmt.Sprintf(respeltPod, "web:1"))
	record := r.apply(nil, set)

	r.patchByHand(set, `spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}`)
	r.shows(record, set)

	r.patchByHand(set, `spec: {template: {spec: {containers: [{name: main, image: "web:2"}]}}}`)
	r.shows(record, workload("DaemonSet", "respelt", fmt.Sprintf(respeltPod, "web:2")))
	record = r.apply(record, set)

	r.patchByHand(set, `spec: {template: {spec: {containers: [{name: main, resources: {requests: {cpu: 500m}}}]}}}`)
	r.shows(record,
		workload("DaemonSet", "respelt", strings.Replace(fmt.Sprintf(respeltPod, "web:1"), "1000m", "500m", 1)))
}

func TestFieldThatWeLeftNullIsOthersToFill(t *testing.T) {
	r := newRig(t)
	wanted := parse(
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: nulls, annotations: null},
			spec: {selector: {matchLabels: {a: nulls}},
		template: {metadata: {labels: {a: nulls}, annotations: null},
		spec: {containers: [{name: main, image: web, env: null}]}}}}`)
	record := r.apply(nil, wanted)
	r.patchAs("reloader", wanted,
		`spec: {template: {metadata: {annotations: {restarted: now}},
			spec: {containers: [{name: main, env: [{name: A}]}]}}}`)
	r.shows(record, wanted)
	r.apply(record, wanted)
}

func TestUsualRespellingsNeedNoRecord(t *testing.T) {
	r := newRig(t)
	set := workload("DaemonSet", "unrecorded",
		`hostNetwork: false, containers: [{name: main, image: web, resources: {limits: {cpu: 1000m}}}]`)
	r.apply(nil, set)
	r.shows(schemas.Encode(set), set)
	r.shows(r.see(schemas.Encode(set)).Attrs, set)
}

func TestEditsByHand(t *testing.T) {
	const pod = `nodeSelector: {a: b}, tolerations: [{key: k, operator: Exists}],
		containers: [{name: main, image: web, args: [x, z], env: [{name: A, value: a}, {name: B, value: b}]}]`
	const spec = "/spec/template/spec"
	for name, c := range map[string]struct{ patch, was, now string }{
		"added container": {
			`{op: add, path: @/containers/0, value: {name: sidecar, image: proxy}}`, "b}]}]",
			"b}]}, {name: sidecar, image: proxy}]",
		},
		"added variable": {
			`{op: add, path: @/containers/0/env/0, value: {name: C, value: c}}`, "value: b}",
			"value: b}, {name: C, value: c}",
		},
		"added field": {
			`{op: add, path: @/containers/0/workingDir, value: /}`, "image: web", "image: web, workingDir: /",
		},
		"added empty map": {
			`{op: add, path: @/volumes, value: [{name: v, emptyDir: {}}]}`, "tolerations",
			"volumes: [{name: v, emptyDir: {}}], tolerations",
		},
		"changed default": {
			`{op: add, path: @/dnsPolicy, value: Default}`, "tolerations", "dnsPolicy: Default, tolerations",
		},
		"changed variable":  {`{op: replace, path: @/containers/0/env/1/value, value: c}`, "value: b", "value: c"},
		"removed variable":  {`{op: remove, path: @/containers/0/env/0}`, "{name: A, value: a},", ""},
		"removed field":     {`{op: remove, path: @/nodeSelector}`, "nodeSelector: {a: b},", ""},
		"added argument":    {`{op: add, path: @/containers/0/args/-, value: w}`, "[x, z]", "[x, z, w]"},
		"removed argument":  {`{op: remove, path: @/containers/0/args/0}`, "[x, z]", "[z]"},
		"key in atomic map": {`{op: add, path: @/nodeSelector/c, value: d}`, "{a: b}", "{a: b, c: d}"},
		"key in atomic list": {
			`{op: add, path: @/tolerations/0/effect, value: NoExecute}`, "key: k", "key: k, effect: NoExecute",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			name := strings.NewReplacer(" ", "-", "'", "").Replace(name)
			wanted := workload("Deployment", name, pod)
			record := r.apply(nil, wanted)
			original := r.json(r.live(wanted).Object["spec"])
			r.patchByHand(wanted, "["+strings.Replace(c.patch, "@", spec, 1)+"]")
			r.shows(record, workload("Deployment", name, strings.Replace(pod, c.was, c.now, 1)))
			record = r.apply(record, wanted)
			if live := r.json(r.live(wanted).Object["spec"]); live != original {
				t.Errorf("apply left %s, want %s", live, original)
			}
			r.must(r.remove(record))
		})
	}
}

func TestWhatWeOwnButDidNotRecordIsADifference(t *testing.T) {
	r := newRig(t)
	record := r.apply(nil, workload("Deployment", "stale", `containers: [{name: main, image: web}]`))
	later := workload("Deployment", "stale",
		`hostname: h, containers: [{name: main, image: web}, {name: second, image: proxy}]`)
	r.apply(record, later)
	r.shows(record, later)
}

func TestEmptySelectorThatGainsALabelIsADifference(t *testing.T) {
	r := newRig(t)
	const policy = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny, annotations: {}},
		spec: {%s}}`
	wanted := parse(policy, `podSelector: {}, ingress: []`)
	record := r.apply(nil, wanted)
	r.patchByHand(wanted, `{spec: {podSelector: {matchLabels: {a: b}}, ingress: [{}]}}`)
	r.shows(record, parse(policy, `podSelector: {matchLabels: {a: b}}, ingress: [{}]`))
}

func TestDefaultsAndAdmissionAreNoChange(t *testing.T) {
	r := newRig(t)
	for _, manifest := range []string{
		`{apiVersion: v1, kind: Pod, metadata: {name: admitted, finalizers: [example.com/a]},
			spec: {tolerations: [{key: k, operator: Exists}], containers: [{name: main, image: web}]}}`,
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: claims},
			spec: {replicas: 0, selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: web}]}},
			volumeClaimTemplates: [{metadata: {name: data},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: ports},
			spec: {type: NodePort, ports: [{name: a, port: 53, protocol: UDP}, {name: b, port: 53}]}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: defaults},
			roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: ann}]}`,
		`{apiVersion: batch/v1, kind: Job, metadata: {name: labelled}, spec: {suspend: true,
			template: {spec: {restartPolicy: Never, containers: [{name: main, image: web}]}}}}`,
	} {
		object := parse("%s", manifest)
		r.apply(r.apply(nil, object), object)
	}
}
