package spec_test

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

func asUTF16(order binary.AppendByteOrder) func(string) string {
	return func(text string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
}

func TestFilesMeanTheSameHoweverTheyAreSaved(t *testing.T) {
	clean := files{
		"main.hcl": base + everyBlock + `variable "v" {}
manifest "files" { files = ["k8s/**/*.yaml"] }
output "read" { value = [var.v, file("a.txt"), templatefile("a.txt", {})] }
`,
		"my.vars": "v = <<EOT\né\nEOT\n", "a.txt": "é\nb\n",
		"k8s/deep/a.yaml": strings.Replace(configMap, ": a", ": b", 1) + "data:\n  a: |\n    é\n    b\n",
	}
	loadAs := func(save func(string) string) *spec.Spec {
		saved := files{}
		for name, text := range clean {
			saved[name] = save(text)
		}
		return mustLoad(t, spec.Options{Dir: write(t, saved), Vars: []spec.Var{{File: "my.vars"}}})
	}
	want := loadAs(strings.Clone)
	for name, save := range map[string]func(string) string{
		"BOM":  func(text string) string { return "\ufeff" + text },
		"CRLF": strings.NewReplacer("\n", "\r\n").Replace,
		"CR":   strings.NewReplacer("\n", "\r").Replace,
		"no final newline": func(text string) string {
			if strings.HasPrefix(text, "é") {
				return text // file() keeps the difference
			}
			return strings.TrimSuffix(text, "\n")
		},
		"UTF-16LE": asUTF16(binary.LittleEndian),
		"UTF-16BE": asUTF16(binary.BigEndian),
	} {
		t.Run(name, func(t *testing.T) { same(t, loadAs(save), want) })
	}
	_, diags := spec.Load(t.Context(), spec.Options{Dir: write(t, files{"a.hcl": base + "# caf\xe9"})})
	if len(diags.List) != 1 || !strings.Contains(printed(diags), "a.hcl is neither UTF-8") {
		t.Error(printed(diags))
	}
}

func TestRangesProtocolsAndPortsHaveOneSpelling(t *testing.T) {
	s := mustLoad(t, spec.Options{
		Dir: write(t, files{"a.hcl": cluster + `control_plane { api_access = ["203.0.113.7/24", "198.51.100.1"] }
firewall "f" {
  source_ranges      = ["2001:DB8:A::/48", "2001:0db8:000b:0000:0000:0000:0000:0001/48"]
  destination_ranges = ["2001:DB8:0::1"]
  dynamic "allow" {
    for_each = ["TCP", 6, "017", 132]
    content {
      protocol = allow.value
      ports    = ["080-80"]
    }
  }
  allow { protocol = 58 }
}`}),
	})
	same(t, s.ControlPlane.APIAccess, []string{"203.0.113.0/24", "198.51.100.1"})
	rule := s.Firewalls[0]
	same(t, fmt.Sprint(rule.SourceRanges, rule.DestinationRanges), "[2001:db8:a::/48 2001:db8:b::/48] [2001:db8::1]")
	same(t, fmt.Sprint(rule.Allow), "[{tcp [80]} {tcp [80]} {udp [80]} {sctp [80]} {58 []}]")
}

func TestFilesWithoutAnObjectGetAWarning(t *testing.T) {
	s, diags := spec.Load(t.Context(),
		spec.Options{Dir: write(t, files{"a.hcl": base + `manifest "m" { files = ["m.yaml"] }`, "m.yaml": ""})})
	if s == nil || !strings.Contains(printed(diags), "warning: the files of manifest.m hold no object") {
		t.Error(printed(diags))
	}
}

func TestTheLastValueOfAVariableWins(t *testing.T) {
	dir := write(t, files{
		"a.vars": "b = \"file\"\nc = \"file\"\nkept = null", "b.json": `{"o": {"name": "x"}}`, "a.hcl": cluster + `
variable "a" { default = "default" }
variable "b" {}
variable "c" {}
variable "l" { type = list(number) }
variable "o" { type = object({ name = string, size = optional(number, 2) }) }
variable "kept" {
  default  = "default"
  nullable = false
}
output "o" { value = [var.a, var.b, var.c, var.l, var.o, var.kept] }`,
	})
	s := mustLoad(t, spec.Options{
		Dir: dir, Environ: []string{"SLIPWAY_VAR_a=env", "SLIPWAY_VAR_b=env", "SLIPWAY_VAR_other=1"},
		Vars: []spec.Var{
			{Assignment: "b=flag"}, {File: "a.vars"}, {Assignment: "c=x=y"}, {Assignment: `l=[1, "2"]`},
			{File: "b.json"},
		},
	})
	same(t, s.Outputs[0].Value, schemas.Value(list{
		schemas.String("env"), schemas.String("file"), schemas.String("x=y"), list{schemas.Int(1), schemas.Int(2)},
		object{"name": schemas.String("x"), "size": schemas.Int(2)}, schemas.String("default"),
	}))
}

func TestAClusterThatExistsNeedsNoProject(t *testing.T) {
	dir := write(t, files{"a.hcl": "cluster \"a\" { kubeconfig = \"~/.kube/config\" }\n" + yamlManifest(configMap)})
	s := mustLoad(t, spec.Options{Dir: dir, Environ: []string{"HOME=/home/ada"}})
	same(t, s.Cluster.Kubeconfig, "/home/ada/.kube/config")
	same(t, s.Network.Used, false)
	same(t, s.Addons, nil)
	same(t, s.State.Dir, filepath.Join(dir, ".slipway/_/a"))
}

func TestStateIsFoundWhileTheRestIsBroken(t *testing.T) {
	lacking := strings.Replace(cluster, `"1.34.3"`, "var.version", 1) + "variable \"version\" {}\n"
	for other, want := range map[string]string{
		`firewall "a" { nonsense = var.none }`:                       ".slipway/demo-project/demo",
		"instance \"a\" {\nname = 1\nname = 2\n}":                    ".slipway/demo-project/demo",
		"state \"local\" { path = \"s/${cluster.name}\" }\nbroken {": "s/demo",
		"broken = {\nstate \"local\" { path = \"s\" }":               "",
		`state "local" { path = var.version }`:                       "",
		`state "local" { paht = "s" }`:                               "",
		`stat "local" { path = "s" }`:                                "",
		cluster:                                                      "",
	} {
		dir := write(t, files{"a.hcl": lacking, "b.hcl": other})
		c, state, diags := spec.LoadState(t.Context(), spec.Options{Dir: dir})
		if want == "" && (!diags.HasErrors() || state.Dir != "") ||
			want != "" && (diags.HasErrors() || state.Dir != filepath.Join(dir, want) || c.Region != "us-central1") {
			t.Errorf("beside %s, state is in %q, want %q\n%s", other, state.Dir, want, printed(diags))
		}
	}
}
