package spec_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-dev/slipway/schemas/spec"
)

func TestAFolderLoadsTheSameFromAnyWorkingDirectory(t *testing.T) {
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(configMap)))
	top := write(t, files{
		"deep/spec/a.hcl": `cluster "a" { kubeconfig = var.file }
variable "file" {}
state "local" { path = "../state" }
manifest "m" {
  url    = "https://example.com/a.yaml"
  sha256 = "` + sum + `"
}`,
		"deep/spec/cache/sha256-" + sum: configMap,
		"deep/spec/ugly.txt":            "a   = 1",
		"deep/spec/broken.txt":          "a = ",
		"deep/my.vars":                  "file = \"kubeconfig\"\nother = 1",
	})
	if err := os.Symlink("deep/spec", filepath.Join(top, "link")); err != nil {
		t.Fatal(err)
	}
	describe := func(dir string) []string {
		options := spec.Options{Dir: dir, Vars: []spec.Var{{File: "../my.vars"}}, CacheDir: "cache"}
		s, diags := spec.Load(t.Context(), options)
		if s == nil {
			t.Fatal(printed(diags))
		}
		_, state, _ := spec.LoadState(t.Context(), options)
		formatted, _ := spec.Format(dir, "ugly.txt")
		_, broken := spec.Format(dir, "broken.txt")
		return slices.Concat(diags.Read, []string{
			s.State.Dir, state.Dir, s.Cluster.Kubeconfig, fmt.Sprint(len(s.Manifests[0].Objects)), string(formatted),
			string(spec.GivenVariables(t.Context(), options)["file"]),
			strings.Fields(printed(diags))[0], strings.Fields(printed(broken))[0],
		})
	}
	deep, _ := filepath.EvalSymlinks(filepath.Join(top, "deep"))
	want := []string{
		deep + "/spec/a.hcl", deep + "/state", deep + "/state", deep + "/spec/kubeconfig", "1", "a = 1",
		`"kubeconfig"`, "../my.vars:2:1:", "broken.txt:1:5:",
	}
	t.Chdir(deep + "/spec")
	same(t, describe("."), want)
	t.Chdir(top)
	for _, dir := range []string{"deep/spec", "link", "link/../spec", top + "/link"} {
		same(t, describe(dir), want)
	}
}

func TestFoldersLoadAtTheSameTime(t *testing.T) {
	var loads sync.WaitGroup
	for i := range 4 {
		name := fmt.Sprint("c", i)
		dir := write(t, files{
			"a.hcl": strings.Replace(base, "demo", name, 1) + everyBlock + `output "o" { value = file("name") }`,
			"name":  name,
		})
		loads.Go(func() {
			s, diags := spec.Load(t.Context(), spec.Options{Dir: dir})
			if s == nil {
				t.Error(printed(diags))
				return
			}
			same(t, fmt.Sprintln(s.Instances[0].Name, s.Outputs[1].Value), name+"-bastion "+name+"\n")
		})
	}
	loads.Wait()
}
