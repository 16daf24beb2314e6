package spec_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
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
		"my.vars": "v = <<EOT\né\nEOT\n", "a.txt": "é\nb\n", "k8s/deep/a.yaml": strings.Replace(configMap, ": a", ": b", 1) + "data:\n  a: |\n    é\n    b\n",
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

func TestDigestsAndBase64AreOfTheStoredBytes(t *testing.T) {
	for _, stored := range []string{"a\r\nb\r\n", "a\rb", "\ufeffa\n", asUTF16(binary.LittleEndian)("a\n"), "e\u0301", "\xff\x00"} {
		dir := write(t, files{"f": stored, "a.hcl": cluster + `output "o" { value = [filebase64("f"), filesha256("f")] }`})
		want := list{schemas.String(base64.StdEncoding.EncodeToString([]byte(stored))), schemas.String(fmt.Sprintf("%x", sha256.Sum256([]byte(stored))))}
		same(t, mustLoad(t, spec.Options{Dir: dir}).Outputs[0].Value, schemas.Value(want))
	}
}

func TestRangesProtocolsAndPortsHaveOneSpelling(t *testing.T) {
	s := mustLoad(t, spec.Options{Dir: write(t, files{"a.hcl": cluster + `control_plane { api_access = ["203.0.113.7/24", "198.51.100.1"] }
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
}`})})
	same(t, s.ControlPlane.APIAccess, []string{"203.0.113.0/24", "198.51.100.1"})
	rule := s.Firewalls[0]
	same(t, fmt.Sprint(rule.SourceRanges, rule.DestinationRanges), "[2001:db8:a::/48 2001:db8:b::/48] [2001:db8::1]")
	same(t, fmt.Sprint(rule.Allow), "[{tcp [80]} {tcp [80]} {udp [80]} {sctp [80]} {58 []}]")
}

func TestYAMLMeansWhatItMeansToKubectl(t *testing.T) {
	const asJSON = `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "%s"}, "on": true, "n": 9007199254740993, "mode": 420, "f": 1.5}`
	const asYAML = "{apiVersion: v1, kind: A, metadata: {name: %s}, 'on': yes, 'n': 9007199254740993, mode: 0644, f: 1.5}"
	var want []object
	for _, name := range []string{"a", "b"} {
		want = append(want, object{
			"apiVersion": schemas.String("v1"), "kind": schemas.String("A"), "metadata": object{"name": schemas.String(name)}, "on": schemas.Bool(true), "n": schemas.Int(9007199254740993), "mode": schemas.Int(420), "f": schemas.Float(1.5),
		})
	}
	for _, layout := range []string{
		"---\n# nothing\n---\n" + asYAML + "\n--- # next\n\n---\n" + asYAML + "\n---",
		"kind: List\nitems:\n- " + asYAML + "\n- " + asYAML,
		asJSON + "\n\t" + asJSON,
	} {
		dir := write(t, files{"a.hcl": base + `manifest "m" { files = ["m.yaml", "*.yaml"] }`, "m.yaml": fmt.Sprintf(layout, "a", "b")})
		same(t, mustLoad(t, spec.Options{Dir: dir}).Manifests[0].Objects, want)
	}
}

func TestFilesWithoutAnObjectGetAWarning(t *testing.T) {
	s, diags := spec.Load(t.Context(), spec.Options{Dir: write(t, files{"a.hcl": base + `manifest "m" { files = ["m.yaml"] }`, "m.yaml": ""})})
	if s == nil || !strings.Contains(printed(diags), "warning: the files of manifest.m hold no object") {
		t.Error(printed(diags))
	}
}

func TestASpaceAfterAHeredocsMarkerIsNamed(t *testing.T) {
	_, diags := spec.Load(t.Context(), spec.Options{Dir: write(t, files{"a.hcl": base + "locals {\na = <<-EOT \nb\nEOT\n}"})})
	if !strings.Contains(printed(diags), "remove the space at the end of this line") {
		t.Error(printed(diags))
	}
}

func TestFilesStayInsideTheRepository(t *testing.T) {
	dir := write(t, files{"out/a.yaml": configMap, "repo/.git/config": "token", "repo/in.txt": "inside", "repo/spec/base.hcl": base})
	for link, target := range map[string]string{"link.yaml": "../../out/a.yaml", "folder": "../../out", "broken": "../../none", "fine": "../in.txt"} {
		if err := os.Symlink(target, filepath.Join(dir, "repo/spec", link)); err != nil {
			t.Fatal(err)
		}
	}
	try := func(text string) string {
		if err := os.WriteFile(filepath.Join(dir, "repo/spec/main.hcl"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, diags := spec.Load(t.Context(), spec.Options{Dir: filepath.Join(dir, "repo/spec")})
		return printed(diags)
	}
	same(t, try(`locals { a = [file("../in.txt"), file("fine")] }`), "")
	for _, text := range []string{
		`locals { a = file("../../out/a.yaml") }`, `locals { a = filebase64("link.yaml") }`, `locals { a = templatefile("folder/a.yaml", {}) }`,
		`locals { a = fileexists("folder/none") }`, `locals { a = fileexists("broken") }`, `locals { a = fileset("../..", "*") }`,
		`locals { a = file("../.git/config") }`, fmt.Sprintf(`locals { a = file(%q) }`, filepath.Join(dir, "out/a.yaml")),
		`manifest "m" { files = ["*.yaml"] }`, `manifest "m" { files = ["folder/*"] }`,
	} {
		if out := try(text); !strings.Contains(out, "outside the spec's repository") {
			t.Errorf("%s gives %q", text, out)
		}
	}
}

func TestTheLastValueOfAVariableWins(t *testing.T) {
	dir := write(t, files{"a.vars": "b = \"file\"\nc = \"file\"\nkept = null", "b.json": `{"o": {"name": "x"}}`, "a.hcl": cluster + `
variable "a" { default = "default" }
variable "b" {}
variable "c" {}
variable "l" { type = list(number) }
variable "o" { type = object({ name = string, size = optional(number, 2) }) }
variable "kept" {
  default  = "default"
  nullable = false
}
output "o" { value = [var.a, var.b, var.c, var.l, var.o, var.kept] }`})
	s := mustLoad(t, spec.Options{
		Dir: dir, Environ: []string{"SLIPWAY_VAR_a=env", "SLIPWAY_VAR_b=env", "SLIPWAY_VAR_other=1"},
		Vars: []spec.Var{{Assignment: "b=flag"}, {File: "a.vars"}, {Assignment: "c=x=y"}, {Assignment: `l=[1, "2"]`}, {File: "b.json"}},
	})
	same(t, s.Outputs[0].Value, schemas.Value(list{schemas.String("env"), schemas.String("file"), schemas.String("x=y"), list{schemas.Int(1), schemas.Int(2)}, object{"name": schemas.String("x"), "size": schemas.Int(2)}, schemas.String("default")}))
}

func TestVariableFilesAreNeverQuoted(t *testing.T) {
	for _, text := range []string{"v = " + secret, `v = "` + secret + `"`, `v = "` + secret, `{"v": ` + secret + "}"} {
		dir := write(t, files{"a.vars": text, "a.hcl": cluster + "variable \"v\" {\ntype = number\nsensitive = true\n}"})
		_, diags := spec.Load(t.Context(), spec.Options{Dir: dir, Vars: []spec.Var{{File: "a.vars"}}})
		if out := printed(diags); len(diags.List) != 1 || !strings.HasPrefix(out, "a.vars:1:") || strings.Contains(out, secret) {
			t.Errorf("%s gives\n%s", text, out)
		}
	}
}

func TestDownloadsAreCheckedAndCached(t *testing.T) {
	requests := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests++
		_, _ = w.Write([]byte(configMap))
	}))
	defer server.Close()
	dirFor := func(content string) string {
		return write(t, files{"a.hcl": base + fmt.Sprintf("manifest \"m\" {\nurl = %q\nsha256 = \"%x\"\n}", server.URL, sha256.Sum256([]byte(content)))})
	}
	offline := spec.Options{Dir: dirFor(configMap), CacheDir: t.TempDir()}
	online := offline
	online.HTTP = server.Client()
	var counts []int
	for _, options := range []spec.Options{offline, online, online, offline} {
		counts = append(counts, len(mustLoad(t, options).Manifests[0].Objects))
	}
	same(t, counts, []int{0, 1, 1, 1})
	same(t, requests, 1)
	online.Dir = dirFor("other")
	if _, diags := spec.Load(t.Context(), online); !strings.Contains(printed(diags), "has another SHA-256 digest") {
		t.Error(printed(diags))
	}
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
