package validate

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

// parse reads a manifest, in which a text that starts with "secret:" is sensitive, and "unknown" is not known yet.
func parse(t *testing.T, text string) schemas.Map {
	t.Helper()
	var manifest schemas.Map
	if err := yaml.UnmarshalStrict([]byte(text), &manifest); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return kinds.NewObject(schemas.MapLeaves(manifest, func(leaf schemas.Value) schemas.Value {
		if text := schemas.Text(leaf); strings.HasPrefix(text, "secret:") {
			return schemas.NewSecret(schemas.String(strings.TrimPrefix(text, "secret:")))
		} else if text == "unknown" {
			return schemas.Unknown{}
		}
		return leaf
	}).(schemas.Map), nil).Manifest
}

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: a}, %s}`, apiVersion, kind, rest)
}

func deployment(spec, pod string) string {
	return object("apps/v1", "Deployment",
		`spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {`+pod+`}}, `+spec+`}`)
}

func container(fields string) string {
	return deployment("", `containers: [{name: a, image: a, `+fields+`}]`)
}

const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
	metadata: {name: widgets.example.com},
	spec: {group: example.com, scope: Cluster, names: {kind: Widget, plural: widgets},
	versions: [{name: v1, served: true, storage: true,
	schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, required: [size, mode],
		x-kubernetes-validations: [{rule: "self.mode != 'big' || self.size > 5",
			messageExpression: "'too small for ' + self.mode"}],
		properties: {size: {type: integer, minimum: 1}, mode: {type: string, default: small, enum: [small, big]},
			parts: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}}}}}]}}`

func widget(spec string) string { return object("example.com/v1", "Widget", "spec: {"+spec+"}") }

func problemsIn(t *testing.T, manifest schemas.Map) string {
	t.Helper()
	if manifest.Text("kind") != "Widget" {
		return fmt.Sprint(BuiltIn(manifest))
	}
	schema, err := NewSchema(parse(t, definition), "v1")
	if err != nil || schema == nil {
		t.Fatalf("no schema: %v", err)
	}
	return fmt.Sprint(schema.Check(manifest))
}

// cases returns manifests, each with a part of the text of its problem, or with "" if it is valid.
func cases() [][2]string {
	const rbac, one = "rbac.authorization.k8s.io/v1", `containers: [{name: a, image: a}]`
	crd := func(from, to string) string {
		return strings.Replace(strings.ReplaceAll(definition, "idget", "adget"), from, to, 1)
	}
	return [][2]string{
		{container(`ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}], args: [a, a],
			resources: {limits: {cpu: 1}}`), ""},
		{deployment("replica: 2", one), "spec.replica: unknown field"},
		{deployment(`replicas: "2"`, one), "spec.replicas: must be a whole number"},
		{deployment("replicas: -1", one), "spec.replicas"},
		{deployment("strategy: {type: recreate}", one), "spec.strategy.type"},
		{deployment("strategy: {type: Recreate, rollingUpdate: {}}", one), "spec.strategy.rollingUpdate"},
		{strings.Replace(container(""), "matchLabels: {a: b}", "matchLabels: {a: c}", 1), "do not match spec.selector"},
		{strings.Replace(container(""), "matchLabels: {a: b}", "", 1), "spec.selector: Required"},
		{deployment("", ""), "containers: Required"},
		{deployment("", one+", restartPolicy: Never"), "restartPolicy"},
		{deployment("", one+", initContainers: [{name: a, image: a}]"), "initContainers[0].name: Duplicate"},
		{deployment("", one+", volumes: [{name: v, emptyDir: {}, configMap: {name: a}}]"), "volumes[0]"},
		{deployment("", one+", volumes: [{name: v}, {name: v}]"), "volumes[1].name: v is in this list twice"},
		{deployment("", "containers: [{name: A, image: a}]"), "containers[0].name"},
		{deployment("", "containers: [{name: a}]"), "containers[0].image"},
		{deployment("", "containers: {name: a}"), "containers: must be a list"},
		{container("env: [{name: A}, {name: B, value: 80}]"), "env[1].value: must be text"},
		{container("env: [{name: A}, {name: A}]"), "A is in this list twice"},
		{
			container("env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]"),
			"env[0].valueFrom",
		},
		{container("ports: [{containerPort: 80}, {containerPort: 80, protocol: TCP}]"), "80/TCP is in this list twice"},
		{container("ports: [{containerPort: 70000}]"), "containerPort"},
		{container("ports: [{containerPort: 80, name: much-too-long-for-a-port}]"), "ports[0].name"},
		{container("imagePullPolicy: always"), "imagePullPolicy"},
		{container("volumeMounts: [{name: v, mountPath: /v}]"), "no such volume"},
		{container("livenessProbe: {periodSeconds: 1}"), "livenessProbe"},
		{container("resources: {limits: {memory: 1GB}}"), "limits.memory: must be a quantity"},
		{container("resources: {limits: {cpu: 1}, requests: {cpu: 2}}"), "more cpu than its limit"},
		{
			object("apps/v1", "StatefulSet",
				`spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},
			spec: {containers: [{name: a, image: a, volumeMounts: [{name: v, mountPath: /v}]}]}},
			volumeClaimTemplates: [{metadata: {name: v},
				spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}]}`), "",
		},
		{object("batch/v1", "Job", `spec: {template: {spec: {`+one+`}}}`), "restartPolicy: Required"},
		{
			object("batch/v1", "CronJob",
				`spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, `+one+`}}}}}`),
			"",
		},
		{
			object("batch/v1", "CronJob",
				`spec: {schedule: "0 3", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, `+one+`}}}}}`),
			"schedule",
		},
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: A}}`, "metadata.name"},
		{`{apiVersion: v1, kind: Namespace, metadata: {name: a.b}}`, "metadata.name"},
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: "b c"}}}`, "metadata.labels"},
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: [a.test/b, a.test/b]}}`, "twice"},
		{object("v1", "ConfigMap", `data: {"a b": c}`), "data[a b]"},
		{object("v1", "ConfigMap", `data: {a: `+strings.Repeat("x", 1<<20+1)+`}`), "Too long"},
		{object("v1", "Secret", `type: kubernetes.io/tls, data: {tls.crt: "", tls.key: ""}`), ""},
		{object("v1", "Secret", `type: kubernetes.io/tls, data: {tls.crt: ""}`), "tls.key"},
		{object("v1", "Service", `spec: {clusterIP: None}`), ""},
		{object("v1", "Service", `spec: {}`), "spec.ports: Required"},
		{object("v1", "Service", `spec: {ports: [{port: 80}, {port: 81}]}`), "ports[0].name"},
		{object("v1", "Service", `spec: {ports: [{port: 80, targetPort: "80"}]}`), "targetPort"},
		{object("v1", "Service", `spec: {type: Loadbalancer, ports: [{port: 80}]}`), "spec.type"},
		{object("v1", "PersistentVolumeClaim", `spec: {accessModes: [ReadWriteOnce]}`), "storage"},
		{object("v1", "PersistentVolumeClaim", `spec: {resources: {requests: {storage: 1}}}`), "accessModes"},
		{
			object("networking.k8s.io/v1", "Ingress",
				`spec: {rules: [{http: {paths: [{path: /, backend: {service: {name: a, port: {number: 80}}}}]}}]}`),
			"pathType",
		},
		{
			object("autoscaling/v2", "HorizontalPodAutoscaler",
				`spec: {scaleTargetRef: {apiVersion: apps/v1, kind: A, name: a}, minReplicas: 3, maxReplicas: 2}`),
			"maxReplicas",
		},
		{object("policy/v1", "PodDisruptionBudget", `spec: {minAvailable: 1, maxUnavailable: 1}`), "maxUnavailable"},
		{
			`{apiVersion: ` + rbac +
				`, kind: ClusterRole, metadata: {name: "A:b"}, rules: [{nonResourceURLs: [/a], verbs: [get]}]}`, "",
		},
		{object(rbac, "Role", `rules: [{resources: [pods], verbs: [get]}]`), "apiGroups"},
		{
			object(rbac, "RoleBinding", `roleRef: {kind: Role, name: a}, subjects: [{kind: ServiceAccount, name: a}]`),
			"",
		},
		{object(rbac, "ClusterRoleBinding", `roleRef: {kind: Role, name: a}`), "roleRef.kind"},
		{
			object(rbac, "ClusterRoleBinding",
				`roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: ServiceAccount, name: a}]`),
			"subjects[0].namespace",
		},
		{crd("", ""), ""},
		{crd("name: wadgets", "name: wadget"), "the plural and the group"},
		{crd("storage: true", "storage: false"), "storage: true"},
		{widget("size: 1"), ""},
		{widget("size: 1, sise: 2"), "spec.sise: unknown field"},
		{widget(""), "spec.size: Required"},
		{widget("size: 0"), "spec.size"},
		{widget("size: 1, mode: huge"), "spec.mode"},
		{widget("size: 1, parts: [a, a]"), "Duplicate"},
		{widget("size: 1, mode: big"), "too small for big"},
	}
}

func TestProblemsAreFound(t *testing.T) {
	for _, c := range cases() {
		if found := problemsIn(t, parse(t, c[0])); (c[1] == "") != (found == "[]") || !strings.Contains(found, c[1]) {
			t.Errorf("%.400s\nwant %q, found %s", c[0], c[1], found)
		}
	}
}

func TestARealServerRefusesJustTheManifestsWithAProblem(t *testing.T) {
	config, err := clientcmd.BuildConfigFromFlags("", sandboxtest.APIServer(t))
	if err != nil {
		t.Fatal(err)
	}
	config.QPS = -1
	client := dynamic.NewForConfigOrDie(config)
	send := func(manifest schemas.Map, dryRun ...string) error {
		resource, _ := meta.UnsafeGuessKindToResource(builtin.KindOf(manifest))
		identity := kinds.Object{Manifest: manifest}.Identity()
		data, _ := json.Marshal(schemas.Reveal(manifest))
		_, err := client.Resource(resource).Namespace(identity.Namespace).Patch(t.Context(), identity.Name,
			types.ApplyPatchType, data,
			metav1.PatchOptions{FieldManager: "test", FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun})
		return err
	}
	if err := send(parse(t, definition)); err != nil {
		t.Fatal(err)
	}
	for start := time.Now(); send(parse(t, widget("size: 1")), metav1.DryRunAll) != nil &&
		time.Since(start) < time.Minute; {
		time.Sleep(50 * time.Millisecond)
	}
	for _, c := range cases() {
		refusal := send(parse(t, c[0]), metav1.DryRunAll)
		if (c[1] == "") != (refusal == nil) || apierrors.IsNotFound(refusal) {
			t.Errorf("%.400s\nwant %q, and the server says: %v", c[0], c[1], refusal)
		}
	}
}

func TestAValueThatIsNotKnownYetIsNoProblem(t *testing.T) {
	for _, text := range []string{
		deployment("replicas: unknown",
			"containers: [{name: unknown, image: unknown, ports: [{containerPort: unknown}]}]"),
		strings.ReplaceAll(container(""), "{a: b}", "{a: unknown}"),
		strings.Replace(container(""), "{a: b}", "{a: unknown}", 1),
		widget("size: unknown, mode: big"),
	} {
		if found := problemsIn(t, parse(t, text)); found != "[]" {
			t.Errorf("%s has %s", text, found)
		}
	}
}

func TestAProblemQuotesNoSensitiveValue(t *testing.T) {
	for _, c := range [][2]string{
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: "secret:walnut!"}}}`, "metadata.labels"},
		{object("v1", "Secret", `data: {password: "walnut!"}`), "data.password: must be text in base64"},
		{object("v1", "Secret", `stringData: {pin: 5521}`), "stringData.pin: must be text"},
		{object("v1", "Secret", `stringdata: {password: walnut}`), "stringdata: unknown field"},
		{object("v1", "Secret", `stringData: walnut`), "stringData: must be a map"},
		{container(`env: [{name: "secret:walnut"}, {name: "secret:walnut"}]`), "env[1].name"},
		{widget(`size: 1, mode: "secret:walnut"`), "spec.mode"},
		{widget(`size: 1, mode: "secret:big"`), "spec"},
	} {
		found := problemsIn(t, parse(t, c[0]))
		if !strings.Contains(found, c[1]) || strings.Contains(found, "walnut") ||
			strings.Contains(found, "5521") || strings.Contains(found, "for big") {
			t.Errorf("%s has %s, want %q and no secret", c[0], found, c[1])
		}
	}
}
