package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

func moved(from, to string) string { return "moved {\nfrom = " + from + "\nto = " + to + "\n}\n" }

func TestMovedAndImportedBlocksKeepTheirNames(t *testing.T) {
	existing := map[string]schemas.Naming{
		"instance.old":      {Name: "demo-old"},
		`instance.old["k"]`: {Name: "demo-old-k"},
		"instance.kept":     {Name: "theirs", Kept: true},
	}
	const a, keyed = "instance \"a\" {}\n", "instance \"a\" { for_each = { k = 1 } }\n"
	for text, want := range map[string]string{
		a:                                       "demo-a [] []",
		`instance "kept" {}`:                    "theirs [] []",
		a + moved("instance.old", "instance.a"): "demo-old [instance.old] []",
		a + moved("gce_instance.old", "instance.b") +
			moved("instance.b", "instance.a"): "demo-old [instance.b instance.old] []",
		keyed + moved("instance.old",
			"instance.a"): `demo-old-k [instance.old["k"]] []`,
		keyed + `import {
  for_each = { k = "https://compute.example/projects/p/zones/z/instances/vm" }
  to       = instance.a[each.key]
  id       = each.value
}`: "vm [] [projects/p/zones/z/instances/vm]",
	} {
		i := mustLoad(t, spec.Options{Dir: write(t, files{"a.hcl": base + text}), Existing: existing}).Instances[0]
		same(t, fmt.Sprint(i.Name, " ", i.Formerly, i.Imports), want)
	}
}

func TestGuardsAreReadWhileTheRestIsBroken(t *testing.T) {
	protected := func(value string) string {
		return "instance \"a\" {\nnonsense = 1\nlifecycle { prevent_destroy = " + value + " }\n}\n"
	}
	for text, want := range map[string]string{
		protected("false"):    "[] []",
		protected("var.none"): "[instance.a] []",
		protected("true") + moved("instance.old", "instance.a"):                    "[instance.a instance.old] []",
		"removed {\nfrom = firewall.x\nlifecycle { destroy = false }\n}\nbroken {": "[] [firewall.x]",
		"broken = {\n" + protected("true"):                                         "hides a prevent_destroy",
		"removed { from = 1 }":                                                     "not the address of a block",
	} {
		guards, diags := spec.LoadGuards(t.Context(), spec.Options{Dir: write(t, files{"a.hcl": base + text})})
		got := fmt.Sprint(guards.Protect, guards.Forget)
		if diags.HasErrors() {
			got = printed(diags)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestLifecycleReachesEveryKey(t *testing.T) {
	s := load(t, `instance "a" {
  for_each = { x = 1, y = 2 }
  lifecycle {
    prevent_destroy = true
    ignore_changes  = [tags, labels["team"]]
  }
}`)
	same(t, s.Instances[1].Lifecycle, spec.Lifecycle{
		PreventDestroy: true,
		IgnoreChanges:  []spec.IgnoredChange{{Path: []string{"tags"}}, {Path: []string{"labels", "team"}}},
	})
	same(t, s.Protect, []string{"instance.a"})
}
