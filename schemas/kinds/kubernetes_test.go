package kinds_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// parse reads YAML in which "unknown" is unknown until apply, and "secret/TEXT" is a secret.
func parse(t *testing.T, text string) (parsed schemas.Map) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return schemas.MapLeaves(parsed, func(leaf schemas.Value) schemas.Value {
		if hidden, ok := strings.CutPrefix(schemas.Text(leaf), "secret/"); ok {
			return schemas.NewSecret(schemas.String(hidden))
		} else if schemas.Text(leaf) == "unknown" {
			return schemas.Unknown{}
		}
		return leaf
	}).(schemas.Map)
}

// wantValue fails unless got is what parse makes of want. Unlike schemas.Equal, it tells a secret from its text.
func wantValue(t *testing.T, got schemas.Map, want string) {
	t.Helper()
	spell := func(leaf schemas.Value) schemas.Value {
		if schemas.Is[schemas.Secret](leaf) {
			return schemas.String(fmt.Sprint("secret/", schemas.Reveal(leaf)))
		}
		return leaf
	}
	if got := schemas.MapLeaves(got, spell); !reflect.DeepEqual(got, schemas.MapLeaves(parse(t, want), spell)) {
		t.Errorf("got %v, want %s", got, want)
	}
}

// dotted joins the paths that a kind's Forces returns.
func dotted(paths [][]string) string {
	var all []string
	for _, path := range paths {
		all = append(all, strings.Join(path, "."))
	}
	return strings.Join(all, " ")
}

func TestNewObjectNormalizesACopyOfTheManifest(t *testing.T) {
	crds := []schemas.Map{
		parse(t, `{spec: {group: a.io, names: {kind: Local}, scope: Namespaced}}`),
		parse(t, `{spec: {group: a.io, names: {kind: Global}, scope: Cluster}}`),
	}
	for _, c := range []struct{ apiVersion, kind, given, want string }{
		{
			"apps/v1", "Deployment", `metadata: {name: a, uid: "1", creationTimestamp: null}, status: {}`,
			`metadata: {name: a, namespace: default}`,
		},
		{"v1", "Namespace", `metadata: {namespace: x}`, `metadata: {}`},
		{"a.io/v1", "Local", `metadata: {}`, `metadata: {namespace: default}`},
		{"a.io/v1", "Global", `metadata: {namespace: x}`, `metadata: {}`},
		{"b.io/v1", "Local", `metadata: {}`, `metadata: {}`},
		{"rbac.authorization.k8s.io/v1", "ClusterRole", `aggregationRule: {}, rules: []`, `aggregationRule: {}`},
		{
			"v1", "Node", `metadata: {annotations: {a: b, ` + kinds.LastApplied + `: c}}`,
			`metadata: {annotations: {a: b}}`,
		},

		{
			"v1", "Secret", `data: {a: "Yg\n=="}, stringData: {c: d}`,
			`data: {a: secret/Yg==}, stringData: {c: secret/d}`,
		},
		{"v1", "Secret", `stringData: {a: null, b: unknown}`, `stringData: {a: secret/, b: unknown}`},
		{"v1", "Secret", `type: a, immutable: true, dta: b`, `type: a, immutable: true, dta: secret/b`},
		{"v1", "Secret", `data: text`, `data: secret/text`},
		{
			"v1", "Secret", `metadata: {name: a, labels: {b: c}}`,
			`metadata: {name: a, namespace: default, labels: {b: secret/c}}`,
		},
		{"v1", "secrets", `data: {a: b}`, `data: {a: secret/b}`},
		{"a.io/v1", "Secret", `data: {a: b}`, `data: {a: secret/b}`},
		{"a.io/v1", "Secret", `spec: {a: b}`, `spec: {a: b}`},
	} {
		head := "{apiVersion: " + c.apiVersion + ", kind: " + c.kind + ", "
		manifest := parse(t, head+c.given+"}")
		wantValue(t, kinds.NewObject(manifest, crds).Manifest, head+c.want+"}")
		wantValue(t, manifest, head+c.given+"}")
	}
}

func TestTheKeysOfSensitiveDataStayInSight(t *testing.T) {
	manifest := parse(t, `{kind: Secret}`)
	manifest["stringData"] = schemas.NewSecret(parse(t, `{a: b}`))
	wantValue(t, kinds.NewObject(manifest, nil).Manifest, `{kind: Secret, stringData: {a: secret/b}}`)
}

func TestMigrationHidesWhatEarlierReleasesRecordedInTheClear(t *testing.T) {
	for _, c := range []struct{ recorded, want string }{
		{
			`{manifest: {kind: Secret, metadata: {labels: {a: b}}}, respelled: {/a: {kept: b}}, uid: u}`,
			`{manifest: {kind: Secret, metadata: {labels: {a: secret/b}}}, uid: u}`,
		},
		{
			`{manifest: {kind: Pod, metadata: {annotations: {` + kinds.LastApplied + `: a}}}, respelled: {}}`,
			`{manifest: {kind: Pod, metadata: {annotations: {}}}, respelled: {}}`,
		},
	} {
		attrs := parse(t, c.recorded)
		wantValue(t, kinds.ObjectKind.Migrate(attrs), c.want)
		wantValue(t, attrs, c.recorded)
	}
	if got := kinds.ObjectKind.Migrate(parse(t, `{manifest: {kind: ConfigMap, data: {a: b}}}`)); got != nil {
		t.Errorf("a record that needs no change became %v", got)
	}
}

func TestAChangeToAnImmutableFieldForcesAReplacement(t *testing.T) {
	const (
		service = `{apiVersion: v1, kind: Service, spec: {%s}}`
		secret  = `{apiVersion: v1, kind: Secret, %s}`
		class   = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, %s}`
		job     = `{apiVersion: batch/v1, kind: Job, spec: {%s}}`
		jobPod  = `{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: [{name: c, %s}]}}}}`
		custom  = `{apiVersion: a.io/v1, kind: Deployment, spec: {%s}}`
	)
	for _, c := range []struct{ format, before, after, want string }{
		{service, "clusterIP: 10.0.0.1", "clusterIP: 10.0.0.2", "manifest.spec.clusterIP"},
		{service, "clusterIP: 10.0.0.1", "", ""},
		{service, "", "clusterIP: None", "manifest.spec.clusterIP"},
		{service, "clusterIP: None", "type: ExternalName", ""},
		{secret, "", "type: Opaque", ""},
		{secret, "", "type: kubernetes.io/tls", "manifest.type"},
		{secret, "stringData: {a: secret/b}", "stringData: {a: secret/c}, immutable: true", ""},
		{
			secret, "stringData: {a: secret/b}, immutable: true", "stringData: {a: secret/c}",
			"manifest.immutable manifest.stringData",
		},
		{class, "parameters: {}", "reclaimPolicy: Delete, allowVolumeExpansion: true", ""},
		{class, "parameters: {a: b}", "parameters: {a: unknown}", "manifest.parameters"},
		{job, "", "completions: 1, parallelism: 2", ""},
		{job, "", "completions: 2", "manifest.spec.completions"},
		{job, "completionMode: Indexed, completions: 2", "completionMode: Indexed, completions: 3", ""},
		{jobPod, "image: a", "image: b", "manifest.spec.template"},
		{jobPod, "image: a", "image: a, imagePullPolicy: Always", ""},
		{jobPod, "resources: {limits: {cpu: 1000m}}", "resources: {limits: {cpu: 1}}", ""},
		{custom, "selector: a", "selector: b", ""},
	} {
		attrs := func(fields string) schemas.Attrs {
			return schemas.Attrs{"manifest": parse(t, fmt.Sprintf(c.format, fields))}
		}
		if got := dotted(kinds.ObjectKind.Forces(attrs(c.before), attrs(c.after))); got != c.want {
			t.Errorf("%q to %q in %s forces %q, want %q", c.before, c.after, c.format, got, c.want)
		}
	}
}

func TestAnyChangeToAFailedJobForcesAReplacement(t *testing.T) {
	const job = `{outcome: %s, manifest: {apiVersion: batch/v1, kind: Job, spec: {backoffLimit: %d}}}`
	for _, c := range []struct {
		outcome string
		limit   int
		want    string
	}{{kinds.JobFailed, 2, "manifest"}, {kinds.JobFailed, 1, ""}, {kinds.JobComplete, 2, ""}} {
		before, after := parse(t, fmt.Sprintf(job, c.outcome, 1)), parse(t, fmt.Sprintf(job, "null", c.limit))
		if got := dotted(kinds.ObjectKind.Forces(before, after)); got != c.want {
			t.Errorf("%+v forces %q", c, got)
		}
	}
}

func TestIdentity(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind, metadata, id string
		custom, clusterWide, system    bool
	}{
		{"apps/v1", "Deployment", "namespace: a, name: b", "Deployment.apps/a/b", false, false, false},
		{"a.io/v1", "Namespace", "name: default", "Namespace.a.io/default", true, false, false},
		{"v1", "Namespace", "name: a", "Namespace/a", false, true, false},
		{"v1", "Namespace", "name: kube-system", "Namespace/kube-system", false, true, true},
		{"v1", "ServiceAccount", "namespace: a, name: default", "ServiceAccount/a/default", false, false, true},
		{"v1", "ConfigMap", "namespace: a, name: kube-root-ca.crt", "ConfigMap/a/kube-root-ca.crt", false, false, true},
		{"v1", "Service", "namespace: default, name: kubernetes", "Service/default/kubernetes", false, false, true},
		{"v1", "Service", "namespace: a, name: kubernetes", "Service/a/kubernetes", false, false, false},
		{
			"scheduling.k8s.io/v1", "PriorityClass", "name: system-node-critical",
			"PriorityClass.scheduling.k8s.io/system-node-critical", false, true, true,
		},
	} {
		i := kinds.IdentityOf(parse(t, fmt.Sprintf(
			`{manifest: {apiVersion: %s, kind: %s, metadata: {%s}}}`, c.apiVersion, c.kind, c.metadata)))
		if i.ID() != c.id || kinds.ParseIdentity(c.id) != i {
			t.Errorf("%+v has the ID %s, and %s parses as %+v", i, i.ID(), c.id, kinds.ParseIdentity(c.id))
		}
		if i.Custom() != c.custom || i.ClusterWide() != c.clusterWide || i.MadeByKubernetes() != c.system {
			t.Errorf("%s: custom %t, cluster-wide %t, system %t", c.id, i.Custom(), i.ClusterWide(),
				i.MadeByKubernetes())
		}
	}
}
