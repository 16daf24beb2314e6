package builtin_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
)

func parse(t *testing.T, text string) (manifest schemas.Map) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &manifest); err != nil {
		t.Fatal(err)
	}
	return manifest
}

func TestStripRemovesOnlyDefaults(t *testing.T) {
	for _, c := range []struct{ path, value, want string }{
		{"Service.spec", `{type: ClusterIP, sessionAffinity: ClientIP, selector: null}`, `{sessionAffinity: ClientIP}`},
		{"Widget.spec", `{type: ClusterIP}`, `{type: ClusterIP}`},
		{
			"Service.spec", `{ports: [{port: 80, targetPort: 80, protocol: TCP}, {port: 53, targetPort: 54}]}`,
			`{ports: [{port: 80}, {port: 53, targetPort: 54}]}`,
		},
		// A map that holds only defaults goes too, unless an empty one means something.
		{"Deployment.spec", `{strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%}}}`, `{}`},
		{"Pod.spec", `{volumes: [{emptyDir: {}}], securityContext: {}}`, `{volumes: [{emptyDir: {}}]}`},
		{"Pod.spec.initContainers", `{startupProbe: {periodSeconds: 10}}`, `{startupProbe: {}}`},
		{"Pod.spec", `{serviceAccountName: a, serviceAccount: a}`, `{serviceAccountName: a}`},
		{"RoleBinding.subjects", `{kind: ServiceAccount, apiGroup: ""}`, `{kind: ServiceAccount}`},
		{"RoleBinding.subjects", `{kind: User, apiGroup: rbac.authorization.k8s.io}`, `{kind: User}`},
		{"CustomResourceDefinition.spec.names", `{kind: Box, singular: box, listKind: BoxList}`, `{kind: Box}`},
		{"Job.spec", `{podReplacementPolicy: TerminatingOrFailed}`, `{}`},
		{"Job.spec", `{podReplacementPolicy: Failed}`, `{podReplacementPolicy: Failed}`},
		{"Job.spec", `{podReplacementPolicy: Failed, podFailurePolicy: {}}`, `{podFailurePolicy: {}}`},
		{"NetworkPolicy.spec", `{policyTypes: [Ingress]}`, `{}`},
		{"NetworkPolicy.spec", `{policyTypes: [Ingress, Egress]}`, `{policyTypes: [Ingress, Egress]}`},
		{"NetworkPolicy.spec", `{policyTypes: [Ingress, Egress], egress: [{}]}`, `{egress: [{}]}`},
		{"Namespace.metadata", `{labels: {kubernetes.io/metadata.name: a}}`, `{}`},
	} {
		got := builtin.Defaults(builtin.IsDefault).Strip(strings.Split(c.path, "."), parse(t, c.value))
		if !schemas.Equal(got, parse(t, c.want)) {
			t.Errorf("%s %s becomes %v, want %s", c.path, c.value, got, c.want)
		}
	}
}

func TestTheDefaultPullPolicyFollowsTheImage(t *testing.T) {
	path := []string{"Pod", "spec", "containers", "imagePullPolicy"}
	for image, want := range map[schemas.String]schemas.String{
		"web":                    "Always",
		"web:latest":             "Always",
		"registry.test:5000/web": "Always",
		"web:latest@sha256:00":   "Always",
		"web:1":                  "IfNotPresent",
		"web@sha256:00":          "IfNotPresent",
	} {
		if !builtin.IsDefault(path, schemas.Map{"image": image}, want) {
			t.Errorf("the default of %s is not %s", image, want)
		}
	}
}

func TestDecode(t *testing.T) {
	manifest := parse(t, `{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2, replica: 3}}`)
	manifest.Map("spec")["minReadySeconds"] = schemas.Unknown{}
	manifest.Map("spec")["paused"] = schemas.NewSecret(schemas.Bool(true))
	object, unknownFields, err := builtin.Decode(manifest)
	if d, ok := object.(*appsv1.Deployment); err != nil || !ok || *d.Spec.Replicas != 2 || d.Spec.Paused {
		t.Errorf("got %v and the error %v", object, err)
	}
	if got, want := fmt.Sprint(unknownFields), `[unknown field "spec.replica"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	object, _, err = builtin.Decode(parse(t, `{apiVersion: apps/v1, kind: Deployment, spec: {replicas: two}}`))
	if object != nil || err == nil {
		t.Errorf("a value of the wrong type gives %v and the error %v", object, err)
	}
	if object, _, err = builtin.Decode(parse(t, `{apiVersion: a.io/v1, kind: Widget}`)); object != nil || err != nil {
		t.Errorf("a custom kind gives %v and the error %v", object, err)
	}
}

func TestRespell(t *testing.T) {
	quota := parse(t, `{apiVersion: v1, kind: ResourceQuota, spec: {hard: {cpu: 1000m, memory: 1.5Gi}, scopes: []}}`)
	got := builtin.Respell(quota)["spec"]
	if want := parse(t, `{hard: {cpu: "1", memory: 1536Mi}}`); !schemas.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := builtin.Respell(parse(t, `{apiVersion: a.io/v1, kind: Widget}`)); got != nil {
		t.Errorf("a custom kind becomes %v", got)
	}
}

func TestRemoval(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind string
		minor            uint
		advice           string
	}{
		{"batch/v1beta1", "CronJob", 25, "rewrite it for batch/v1"},
		{"events.k8s.io/v1beta1", "Event", 25, "rewrite it for a current version"},
		{"batch/v1", "CronJob", 0, ""},
		{"a.io/v1beta1", "Widget", 0, ""},
	} {
		minor, advice := builtin.Removal(schema.FromAPIVersionAndKind(c.apiVersion, c.kind))
		if minor != c.minor || advice != c.advice {
			t.Errorf("%s %s gives %d and %q, want %d and %q", c.apiVersion, c.kind, minor, advice, c.minor, c.advice)
		}
	}
}
