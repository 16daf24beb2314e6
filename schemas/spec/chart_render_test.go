package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// rendered returns the errors of some charts, or else all their objects and hooks, with sensitive fields as "hidden".
func rendered(t *testing.T, content files) string {
	t.Helper()
	content["base.hcl"], content["c/Chart.yaml"] = base, "{apiVersion: v2, name: c, version: 1.0.0}"
	s, diags := mustLoad(t, spec.Options{Dir: write(t, content)}).Render(nil, nil)
	if s == nil {
		return printed(diags)
	}
	var all schemas.List
	for _, release := range s.Releases {
		for _, object := range release.Objects {
			all = append(all, object.Fields)
		}
		for _, hook := range release.Install {
			all = append(all, hook)
		}
	}
	return fmt.Sprint(schemas.MapLeaves(all, func(leaf schemas.Value) schemas.Value {
		if schemas.Is[schemas.Secret](leaf) {
			return schemas.String("hidden")
		}
		return leaf
	}))
}

// holding returns the template of a ConfigMap.
func holding(value string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {k: '" + value + "'}}"
}

func TestChartsTakeValuesAsTheyAreGiven(t *testing.T) {
	const hook = "{apiVersion: batch/v1, kind: Job, metadata: {name: 'run-{{ now | date \"2006\" }}', " +
		"annotations: {helm.sh/hook: pre-install}}}"
	for name, test := range map[string]struct{ values, file, text, want string }{
		"sensitive YAML": {`sensitive("a: {b: hunter2}")`, "a.yaml", holding("{{ .Values.a.b }}"), "k:hidden"},
		"a length": {
			`{ a = sensitive("hunter2") }`, "a.yaml",
			`{{ if ne (len .Values.a) 7 }}{{ fail "no" }}{{ end }}` + holding("{{ .Values.a }}"), "k:hidden",
		},
		"an empty one": {`{ a = sensitive("") }`, "a.yaml", "{{ if .Values.a }}" + holding("") + "{{ end }}", "[]"},
		"a sensitive number": {
			`{ pin = sensitive(739) }`, "../values.schema.json", `{"properties": {"pin": {"maximum": 1}}}`,
			"pin: the cause is hidden",
		},
		"a late value that is not used": {`{ a = control_plane.endpoint }`, "a.yaml", holding("v"), "k:v"},
		"a check in the notes": {
			`{ a = sensitive("hunter2") }`, "NOTES.txt", `{{ fail (print "bad " .Values.a) }}`, "bad (sensitive)",
		},
		"a hook with a new name each time": {"{}", "a.yaml", hook, "name:run-2002"},
		"a guard that looks elsewhere": {
			"{}", "a.yaml",
			`{{ if and .Release.IsUpgrade (not (lookup "v1" "Secret" "a" "b")) }}{{ fail "no" }}{{ end }}`,
			"it looks up Secret a/b",
		},
	} {
		got := rendered(t, files{
			"main.hcl":                 "chart \"a\" {\n path = \"c\"\n values = " + test.values + "\n}",
			"c/templates/" + test.file: test.text,
		})
		if !strings.Contains(got, test.want) || strings.Count(got, "hunter2")+strings.Count(got, "739") > 0 {
			t.Errorf("%s: want %q in %s", name, test.want, got)
		}
	}
}

func TestAChartSeesTheAPIsOfThoseThatItDependsOn(t *testing.T) {
	got := rendered(t, files{
		"main.hcl": `chart "a" { path = "crds" }
chart "b" { path = "c" }
module "m" { source = "./m" }
chart "z" {
  path       = "c"
  depends_on = [module.m]
}`,
		"m/main.hcl":      `chart "d" { path = "crds" }`,
		"crds/Chart.yaml": "{apiVersion: v2, name: crds, version: 1.0.0}",
		"crds/templates/a.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
 metadata: {name: ws.{{ .Release.Name }}.test},
 spec: {group: {{ .Release.Name }}.test, names: {kind: W}, versions: [{name: v1, served: true}]}}`,
		"c/templates/a.yaml": holding(`{{ .Release.Name }} {{ .Capabilities.APIVersions.Has "a.test/v1" }} ` +
			`{{ .Capabilities.APIVersions.Has "d.test/v1" }}`),
	})
	if !strings.Contains(got, "k:b false false") || !strings.Contains(got, "k:z false true") {
		t.Error(got)
	}
}
