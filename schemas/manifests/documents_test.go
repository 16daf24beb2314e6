package manifests

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"

func heredoc(text string) string { return "yaml = <<EOT\n" + text + "EOT" }

var known = map[string]string{"site.ip": "10.40.0.2", "site.url": "https://site", "site.pem": "one\ntwo\n"}

func TestOnlyTheFieldsThatHoldALateOrSensitiveValueAreMarked(t *testing.T) {
	const text = configMap + `data:
  plain: text
  url: ${site.url}/healthz
  ip: "${site.ip}"
  password: ${local.pw}
  dsn: ${local.pw}@${site.ip}
  ca: |
    ${indent(4, site.pem)}
`
	for name, settings := range map[string]string{
		"heredoc":      heredoc(text),
		"templatefile": `yaml = templatefile("t.yaml", { site = site, local = { pw = local.pw } })`,
		"object": `object = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "a" }, data = {
  plain = "text", url = "${site.url}/healthz", ip = site.ip, password = local.pw, none = null
  dsn = "${local.pw}@${site.ip}", ca = site.pem
} }`,
	} {
		t.Run(name, func(t *testing.T) {
			r := mustRead(t, settings, files{"t.yaml": text})
			data := r.objects[0].Fields["data"]
			same(t, show(r.Formulas, data), "map[ca:late(site.pem) dsn:secret(late(site.ip)) ip:late(site.ip) "+
				"password:secret(walnut) plain:text url:late(site.url)]")
			same(t, applied(r.Formulas, data, known), "map[ca:one\ntwo\n dsn:secret(walnut@10.40.0.2) ip:10.40.0.2 "+
				"password:secret(walnut) plain:text url:https://site/healthz]")
		})
	}
}

func TestATemplateFileMayCallSensitive(t *testing.T) {
	r := mustRead(t, `yaml = templatefile("t.yaml", {})`, files{"t.yaml": configMap + `pw: ${sensitive("x")}`})
	same(t, show(nil, r.objects[0].Fields["pw"]), "secret(x)")
}

func TestYAMLMeansWhatItMeansToKubectl(t *testing.T) {
	const (
		asJSON = `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "%s"},
  "on": true, "n": 9007199254740993, "mode": 420, "f": 1.5}`
		asYAML = "{apiVersion: v1, kind: A, metadata: {name: %s}, 'on': yes, 'n': 9007199254740993, mode: 0644, f: 1.5}"
	)
	for _, layout := range []string{
		"---\n# nothing\n---\n" + asYAML + "\n--- # next\n\n---\n" + asYAML + "\n---",
		"kind: List\nitems:\n- " + asYAML + "\n- " + asYAML,
		asJSON + "\n\t" + asJSON,
	} {
		r := mustRead(t, `files = ["m.yaml", "*.yaml"]`, files{"m.yaml": fmt.Sprintf(layout, "a", "b")})
		same(t, len(r.objects), 2)
		same(t, r.objects[1].Fields, schemas.Map{
			"apiVersion": schemas.String("v1"), "kind": schemas.String("A"),
			"metadata": schemas.Map{"name": schemas.String("b")},
			"on":       schemas.Bool(true), "n": schemas.Int(9007199254740993), "mode": schemas.Int(420),
			"f": schemas.Float(1.5),
		})
	}
}

func TestObjectsGetAnIDAndTheDefaultNamespace(t *testing.T) {
	r := mustRead(t, "namespace = \"web\"\n"+heredoc(`apiVersion: apps/v1
kind: DeploymentList
items: [{metadata: {name: a}}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: b}}
---
{apiVersion: v1, kind: Pod, metadata: {name: c, namespace: other}}
`), nil)
	var ids []string
	for _, object := range r.objects {
		ids = append(ids, object.ID)
	}
	same(t, ids, []string{"Deployment.apps web/a", "Namespace b", "Pod other/c"})
	same(t, r.elsewhere, []string{"yaml, document 3, line 7"})
}

func TestEachMistakeGetsOneErrorThatQuotesNoSecret(t *testing.T) {
	secret := func(fields string) string {
		return heredoc("{apiVersion: v1, kind: Secret, metadata: {name: a}, " + fields + "}\n")
	}
	named := func(name string) string { return heredoc(strings.Replace(configMap, ": a", ": "+name, 1)) }
	for _, c := range [][2]string{
		{`yaml = []`, "yaml is not text"},
		{`yaml = split("40", site.ip)[1]`, "cannot be worked out before apply tells"},
		{`yaml = "a: *${local.pw}"`, "the cause is hidden"},
		{`yaml = "a: \"\\0<\""`, "holds a NUL character"},
		{`yaml = "--- a"`, "only a comment may follow"},
		{`yaml = local.pw == "walnut" ? "a: 1" : ""`, "a sensitive value decides the structure"},
		{`yaml = site.ip == "" ? "a: 1" : "a: 2"`, "the structure of yaml depends on site.ip"},
		{heredoc(configMap + "---\napiVersion: v1\n"), "document 2, line 6: kind is missing"},
		{heredoc("a: " + strings.Repeat("[", 101) + "\n"), "line 1: this is nested"},
		{named("${site.ip}"), "metadata.name is not known until apply"},
		{named("${local.pw}"), "metadata.name is sensitive"},
		{named("1"), "metadata.name is not text"},
		{`object = { apiVersion = "v1", kind = "A", kind = "B", metadata = { name = "a" } }`, "this key is repeated"},
		{`files = []`, "files is empty"},
		{`files = ["none/*"]`, `no file matches "none/*"`},
		{`files = ["../*"]`, "outside the spec's repository"},
		{`files = ["binary"]`, "binary is neither UTF-8"},
		{secret("data: {a: walnut}"), "data.a is not base64"},
		{secret("stringData: {a: [walnut]}"), "stringData.a is not text"},
		{secret("stringData: walnut"), "stringData is not a map"},
		{secret(`stringData: {"a:walnut": x}`), "a key of stringData is not valid"},
		{secret("walnut: x"), "the Secret has an unknown field"},
		{strings.Replace(secret(""), "name: a", `name: a, labels: {"a:walnut": x}`, 1), "a key of metadata.labels"},
	} {
		r := read(t, c[0], files{"binary": "\xff"}, Downloader{})
		if len(r.List) != 1 ||
			!strings.Contains(r.List[0].Summary, c[1]) || strings.Contains(r.List[0].Error(), "walnut") {
			t.Errorf("%s gives\n%s\nwant %s", c[0], printed(r.Diagnostics), c[1])
		}
	}
}

func TestDownloadsAreCheckedAndCached(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path != "/a.yaml" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write([]byte(configMap))
	}))
	defer server.Close()
	settings := func(path, content string) string {
		return fmt.Sprintf("url = %q\nsha256 = \"%x\"", server.URL+path, sha256.Sum256([]byte(content)))
	}
	offline := Downloader{CacheDir: t.TempDir()}
	online := Downloader{HTTP: server.Client(), CacheDir: offline.CacheDir}
	var counts []int
	for _, downloader := range []Downloader{offline, online, online, offline} {
		r := read(t, settings("/a.yaml", configMap), nil, downloader)
		same(t, printed(r.Diagnostics), "")
		counts = append(counts, len(r.objects))
	}
	same(t, counts, []int{0, 1, 1, 1})
	same(t, requests.Load(), 1)
	for path, want := range map[string]string{"/a.yaml": "has another SHA-256 digest", "/none": "answered with 404"} {
		if out := printed(read(t, settings(path, "other"), nil, online).Diagnostics); !strings.Contains(out, want) {
			t.Errorf("%s gives %s", path, out)
		}
	}
}
