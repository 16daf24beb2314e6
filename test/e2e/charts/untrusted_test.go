package charts

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

// unasked returns the URL of a server that fails the test if it gets a request.
func unasked(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s was fetched", r.URL)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAChartIsRefusedWithItsCause(t *testing.T) {
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: NAME}\n"
	const chart = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
	for name, test := range map[string]struct{ file, text, want string }{
		"the environment":   {"a.yaml", `{{ env "HOME" }}`, `"env" not defined`},
		"a long list":       {"a.yaml", `{{ range until 2000000000 }}{{ end }}`, "larger than"},
		"a long text":       {"a.yaml", `{{ repeat 2000000000 "ab" }}`, "larger than"},
		"a doubling text":   {"a.yaml", `{{ $x := "ab" }}{{ range 60 }}{{ $x = print $x $x }}{{ end }}`, "ran away"},
		"a map in itself":   {"a.yaml", `{{ $x := dict }}{{ $_ := set $x "x" $x }}{{ print $x }}`, "ran away"},
		"a random name":     {"a.yaml", strings.Replace(configMap, "NAME", "a{{ randNumeric 5 }}", 1), "/a.yaml"},
		"bad YAML":          {"a.yaml", "a: b: c", "templates/a.yaml gives YAML that is not valid"},
		"a missing chart":   {"./Chart.yaml", chart + "dependencies: [{name: db, version: 1.0.0}]", "the chart db"},
		"a library":         {"./Chart.yaml", chart + "type: library", "library chart"},
		"an old Kubernetes": {"./Chart.yaml", chart + "kubeVersion: <1.20.0", "needs Kubernetes <1.20.0"},
		"the schema": {
			"./values.schema.json", `{"properties": {"colour": {"type": "integer"}}}`, "refuses colour: got string",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := offline(t)
			writeChart(p, map[string]string{test.file: test.text})
			p.Spec(theirCluster, hookedChart)
			p.Fails("validate").Says(test.want, harness.SpecFile+":")
		})
	}
}

func TestAChartReadsNothingOutsideTheRepository(t *testing.T) {
	p := offline(t)
	writeChart(p, map[string]string{
		"./values.schema.json": `{"properties": {"colour": {"$ref": "` + unasked(t) + `/colour.json"}}}`,
		"a.yaml":               `{{ if lookup "v1" "Secret" "kube-system" "token" }}{{ fail "found" }}{{ end }}`,
	})
	p.Spec(theirCluster, hookedChart)
	p.Run("validate").Says("values.schema.json of shop cannot be used", "looks up Secret kube-system/token")

	outside := filepath.Join(t.TempDir(), "private")
	harness.Must(t, os.WriteFile(outside, []byte("private"), 0o600))
	harness.Must(t, os.Symlink(outside, filepath.Join(p.Dir, "shop/file")))
	p.Fails("validate").Says("shop/file lies outside")
}
