package kubernetes

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/schemas"
)

const defaultedPod = `serviceAccountName: default, hostNetwork: false,
	initContainers: [{name: first,
	image: "tool@sha256:0000000000000000000000000000000000000000000000000000000000000000"}],
	containers: [{name: main, image: web, ports: [{containerPort: 80}],
	resources: {limits: {cpu: 1000m, memory: 1.5Gi}},
		env: [{name: A, value: ""}, {name: B, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}},
			{name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}],
		lifecycle: {preStop: {httpGet: {port: 80}}},
		livenessProbe: {httpGet: {port: 80}}, readinessProbe: {grpc: {port: 80}},
		startupProbe: {tcpSocket: {port: 80}}},
		{name: side, image: "registry.test:5000/side:1"}],
	volumes: [{name: a, configMap: {name: a}}, {name: b, secret: {secretName: b}}, {name: c, hostPath: {path: /c}},
		{name: d, projected: {sources: [{serviceAccountToken: {path: t}},
		{downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.name}}]}}]}},
		{name: e, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce],
		resources: {requests: {storage: 1024Mi}}}}}}]`

// When kubectl creates an object, kubectl owns each defaulted field, and state has no record of what the server
// changed.
func TestWhatTheServerDefaultsIsNoChangeWithoutARecord(t *testing.T) {
	const (
		selected = `selector: {matchLabels: {app: defaulted}},
			template: {metadata: {labels: {app: defaulted}}, spec: {nodeName: none, ` + defaultedPod + `}}`
		job  = `suspend: true, template: {spec: {restartPolicy: Never, ` + defaultedPod + `}}`
		hook = `webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1],
			clientConfig: {service: {namespace: a, name: b}},
			rules: [{apiGroups: [none.example.com], apiVersions: [v1], resources: [things], operations: [CREATE]}]}]`
		claim = `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}`
	)
	r := newRig(t)
	for i, c := range [][3]string{
		{"apps/v1", "Deployment", `spec: {replicas: 0, ` + selected + `}`},
		{"apps/v1", "Deployment", `spec: {paused: true, strategy: {rollingUpdate: {maxSurge: 1}}, ` + selected + `}`},
		{"apps/v1", "DaemonSet", `spec: {` + selected + `}`},
		{
			"apps/v1", "StatefulSet", `spec: {replicas: 0, volumeClaimTemplates: [{metadata: {name: data}, ` +
				claim + `}], ` + selected + `}`,
		},
		{"batch/v1", "Job", `spec: {` + job + `}`},
		{"batch/v1", "CronJob", `spec: {schedule: "0 0 1 1 *", jobTemplate: {spec: {` + job + `}}}`},
		{"v1", "Namespace", ``},
		{"v1", "Secret", `stringData: {a: b}`},
		{"v1", "Service", `spec: {ports: [{port: 80}]}`},
		{"v1", "Service", `spec: {type: LoadBalancer, sessionAffinity: ClientIP, ports: [{port: 80}]}`},
		{"v1", "Service", `spec: {clusterIP: None}`},
		{"v1", "Endpoints", `subsets: [{addresses: [{ip: 10.0.0.1}], ports: [{port: 80}]}]`},
		{"v1", "PersistentVolumeClaim", claim},
		{
			"v1", "PersistentVolume",
			`spec: {accessModes: [ReadOnlyMany], capacity: {storage: 1Gi}, hostPath: {path: /a}}`,
		},
		{"v1", "ResourceQuota", `spec: {hard: {count/things.none.example.com: 1000}}`},
		{
			"discovery.k8s.io/v1", "EndpointSlice",
			`addressType: IPv4, ports: [{port: 80}], endpoints: [{addresses: [10.0.0.1]}]`,
		},
		{
			"networking.k8s.io/v1", "NetworkPolicy",
			`spec: {podSelector: {matchLabels: {a: none}}, egress: [{ports: [{port: 53}]}]}`,
		},
		{"networking.k8s.io/v1", "IngressClass", `spec: {controller: a.test/b, parameters: {kind: A, name: b}}`},
		{
			"autoscaling/v2", "HorizontalPodAutoscaler",
			`spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none},
				behavior: {scaleDown: {stabilizationWindowSeconds: 9}}}`,
		},
		{
			"rbac.authorization.k8s.io/v1", "RoleBinding",
			`roleRef: {kind: Role, name: a}, subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: b}]`,
		},
		{"rbac.authorization.k8s.io/v1", "Role", `rules: []`},
		{"storage.k8s.io/v1", "StorageClass", `provisioner: a.test/b`},
		{"storage.k8s.io/v1", "CSIDriver", `spec: {}`},
		{"scheduling.k8s.io/v1", "PriorityClass", `value: 1`},
		{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", hook},
		{"admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", hook},
		{"admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", `spec: {validations: [{expression: "true"}],
			matchConstraints: {resourceRules: [{apiGroups: [a.test], apiVersions: [v1], resources: [b],
			operations: [CREATE]}]}}`},
	} {
		object := parse(`{apiVersion: %s, kind: %s, metadata: {name: defaulted-%d}, %s}`, c[0], c[1], i, c[2])
		r.createByHand(object)
		if got := r.see(schemas.Encode(object)).Attrs["manifest"]; !schemas.Equal(got, object.Manifest) {
			t.Errorf("%s (-want +got):\n%s", c[1], cmp.Diff(object.Manifest, got))
		}
		r.adopt(object)
		r.deleteByHand(object)
	}
}

func TestWhatADefinitionDefaultsIsNoChangeWithoutARecord(t *testing.T) {
	r := newRig(t)
	crd := parse(
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
			metadata: {name: routes.defaults.example.com},
		spec: {group: defaults.example.com, scope: Cluster, names: {kind: Route, plural: routes},
		versions: [{name: v1, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
			retries: {type: object, default: {}, properties: {count: {type: integer, default: 3}}},
			backends: {type: array, items: {type: object,
			properties: {name: {type: string}, weight: {type: integer, default: 1}}}}}}}}}}]}}`)
	r.createByHand(crd)
	r.apply(r.adopt(crd), within("30s", crd))
	route := func(weight string) string {
		return fmt.Sprintf(
			`{apiVersion: defaults.example.com/v1, kind: Route, metadata: {name: a}, spec: {backends: [{name: a%s}]}}`,
			weight)
	}
	r.eventually("the kind", func() bool { _, err := r.try(nil, parse("%s", route(""))); return err == nil })
	r.shows(schemas.Encode(parse("%s", route(""))), parse("%s", route("")))
	r.patchByHand(parse("%s", route("")), `[{op: replace, path: /spec/backends/0/weight, value: 2}]`)
	r.shows(schemas.Encode(parse("%s", route(""))), parse("%s", route(", weight: 2")))
}
