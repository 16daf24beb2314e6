package spec_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/spec"
)

func TestExposeFindsTheVariablesThatReachASecret(t *testing.T) {
	dir := write(t, files{"a.hcl": base + `variable "hidden" { default = "a" }
variable "shown" { default = "b" }
variable "unsure" { default = "c" }
locals { encoded = base64encode(var.hidden) }
manifest "secret" {
  object = { apiVersion = "v1", kind = "Secret", metadata = { name = "a" }, data = { a = local.encoded } }
}
output "plain" { value = var.shown }
output "broken" { value = var.unsure.none }`})
	exposure := spec.Expose(t.Context(), spec.Options{Dir: dir})
	same(t, exposure.Hidden, map[string][]string{"hidden": {"manifest.secret"}, "unsure": {"output.broken"}})
	same(t, fmt.Sprint(exposure.Values["output.plain"]), "[b]")
}

func TestFormatKeepsLineEndings(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\r\n": "", "a=1\n": "a = 1\n", "a=1\r\n": "a = 1\r\n", asUTF16(binary.LittleEndian)("a=1\n"): "a = 1\r\n",
		"\xff": "error: f is neither UTF-8 text nor UTF-16 text with a byte order mark\n" +
			"  fix: name files of HCL text, or their folder\n",
	} {
		formatted, diags := spec.Format(write(t, files{"f": text}), "f")
		same(t, string(formatted)+printed(diags), want)
	}
}

func TestDescriptionsSayWhichBlocksTakeALifecycle(t *testing.T) {
	var paths []string
	for _, d := range append(spec.Describe(), spec.DescribeAddons()...) {
		if slices.Contains(d.Meta, "lifecycle") {
			paths = append(paths, d.Path)
		}
	}
	same(t, strings.Join(paths, " "),
		"network control_plane node_pool instance firewall certificate identity addon manifest chart")
}

func TestAddonOverrides(t *testing.T) {
	addon := func(settings string) string { return "addon \"coredns\" {\n" + settings + "\n}" }
	patch := func(content string) string {
		return addon("patch {\ntarget = \"Service\"\ncontent = " + content + "\n}")
	}
	for _, m := range []mistake{
		{addon("version = \"v1\"\nimage = »\"a/b:1\""), "both version and image", "keep one"},
		{addon("container \"a\" {}\n»container \"a\" {}"), "two blocks for the container", "merge"},
		{addon(`container "a" { limits = { »cpu = "lots" } }`), "not an amount", "250m"},
		{patch(`»"a: 1"`), "not an object", "yamldecode"},
		{patch("»{ a = control_plane.address }"), "not known until apply", "ConfigMap"},
		{secretVar + patch("»{ a = var.pw }"), "sensitive", "Secret"},
	} {
		m.check(t, base)
	}
	got := load(t, patch("{ a = null }")).Addons[1].Patches[0]
	same(t, fmt.Sprintln(got.Target, got.Strategic, got.Content), "Service true map[a:<nil>]\n")
}
