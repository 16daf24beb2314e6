package spec_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/spec"
)

func TestAGeneratorsFilesAreNotKustomizesOwnSettings(t *testing.T) {
	s := mustLoad(t, spec.Options{Dir: write(t, files{
		"main.hcl":               base + `manifest "app" { kustomize = "app" }`,
		"app/kustomization.yaml": "configMapGenerator: [{name: a, files: [run.sh, app.yaml]}]",
		"app/run.sh":             "builtin cd: : [",
		"app/app.yaml":           "{path: 's3://bucket/x!', resources: ['https://example.test']}",
	})})
	same(t, len(s.Manifests[0].Objects[0].Map("data")), 2)
}

func TestAKustomizationIsRefusedWithItsCause(t *testing.T) {
	const patcher = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: URL/patch.yaml}"
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s was fetched", r.URL)
	}))
	defer server.Close()
	for name, test := range map[string]struct{ text, want string }{
		"a URL":                 {"resources: [URL/a.yaml]", "not in the repository"},
		"in another case":       {"Resources: [URL/a.yaml]", "not in the repository"},
		"a patch's URL":         {"patches: [{path: URL/a.yaml}]", "not in the repository"},
		"a generator's URL":     {"configMapGenerator: [{name: a, files: [key=URL/a]}]", "not in the repository"},
		"a Git address":         {"components: ['git@127.0.0.1:a/b']", "not in the repository"},
		"a plugin's file":       {"transformers: [plugin.yaml]", "not in the repository"},
		"a plugin written out":  {"transformers: ['" + patcher + "']", "not in the repository"},
		"a base outside":        {"resources: [../..]", "lies outside"},
		"a chart":               {"helmCharts: [{name: a}]", "use a chart block"},
		"a digest of a secret":  {"secretGenerator: [{name: a, literals: [key=hunter2]}]", "disableNameSuffixHash"},
		"a secret with no name": {"secretGenerator: [{name: a, literals: [hunter2]}]", "cannot be built"},
	} {
		t.Run(name, func(t *testing.T) {
			refused(t, files{
				"main.hcl":               `manifest "app" { kustomize = "app" }`,
				"app/kustomization.yaml": strings.ReplaceAll(test.text, "URL", server.URL),
				"app/plugin.yaml":        strings.ReplaceAll(patcher, "URL", server.URL),
			}, test.want)
		})
	}
}
