package spec_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

func TestFilesBesideTheSpecHaveTerraformsPrecedence(t *testing.T) {
	dir := write(t, files{
		"a.hcl": cluster + numbered("variable \"v%[2]d\" {}\n", 6) +
			`output "o" { value = [var.v0, var.v1, var.v2, var.v3, var.v4, var.v5] }`,
		"terraform.tfvars":      "v1 = \"main\"\nv2 = \"main\"",
		"terraform.tfvars.json": `{"v2": "json", "v3": "json"}`,
		"a.auto.tfvars.json":    `{"v3": "${a}", "v4": "a"}`,
		"b.auto.tfvars":         "v4 = \"b\"\nv5 = \"b\"",
		"other.tfvars":          `v0 = "other"`, "below/c.auto.tfvars": `v0 = "below"`,
	})
	options := spec.Options{
		Dir: dir, Environ: []string{"SLIPWAY_VAR_v0=env", "SLIPWAY_VAR_v1=env"},
		Vars: []spec.Var{{Assignment: "v5=flag"}},
	}
	want := schemas.Value(list{
		schemas.String("env"), schemas.String("main"), schemas.String("json"), schemas.String("${a}"),
		schemas.String("b"), schemas.String("flag"),
	})
	same(t, mustLoad(t, options).Outputs[0].Value, want)

	// A saved plan gets none of the files' values, and what it does hold still wins over them.
	saved := map[string]json.RawMessage{"v0": []byte(`"env"`), "v5": []byte(`"flag"`)}
	same(t, spec.GivenVariables(t.Context(), options), map[string]json.RawMessage{
		"v0": saved["v0"], "v1": nil, "v2": nil, "v3": nil, "v4": nil, "v5": saved["v5"],
	})
	same(t, mustLoad(t, spec.Options{Dir: dir, Saved: saved}).Outputs[0].Value, want)
}

func TestAFileBesideTheSpecLocatesStateOrIsNamed(t *testing.T) {
	dir := write(t, files{
		"a.hcl": strings.Replace(cluster, `"demo-project"`, "var.p", 1) +
			`variable "p" { default = "demo-project" }`,
		"terraform.tfvars": `p = "prod-project"`,
	})
	found, _, _ := spec.LoadState(t.Context(), spec.Options{Dir: dir})
	same(t, found.Project, "prod-project")

	outside := filepath.Join(write(t, files{"v": `p = "other-project"`}), "v")
	for name, create := range map[string]func(path string) error{
		"broken.auto.tfvars": func(path string) error { return os.WriteFile(path, []byte("p = "), 0o600) },
		"link.auto.tfvars":   func(path string) error { return os.Symlink(outside, path) },
	} {
		if err := create(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
		if _, _, diags := spec.LoadState(t.Context(), spec.Options{Dir: dir}); !diags.HasErrors() ||
			!strings.Contains(printed(diags), name) {
			t.Errorf("%s gives\n%s", name, printed(diags))
		}
	}
}
