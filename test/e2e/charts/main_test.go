// Package charts tests charts and kustomizations on a real API server.
package charts

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

const theirCluster = `cluster "theirs" { kubeconfig = "admin.conf" }`

// onOwnAPIServer returns a project on an API server of its own, with one hollow node.
func onOwnAPIServer(t *testing.T) *harness.Project {
	t.Helper()
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.StartAPIServer(sandboxtest.WithNode)
	return p
}

// offline returns a project that only `validate` can work on.
func offline(t *testing.T) *harness.Project {
	t.Helper()
	t.Parallel()
	return harness.New(t, harness.Options{})
}

// writeChart writes the chart shop. Its files are by path, and those with no folder in that are templates.
func writeChart(p *harness.Project, files map[string]string) {
	p.Write("shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
	for path, text := range files {
		if !strings.Contains(path, "/") {
			path = "templates/" + path
		}
		p.Write("shop/"+path, text)
	}
}

func exists(p *harness.Project, args ...string) bool {
	return p.Kubectl(append([]string{"get", "--ignore-not-found", "-o=name"}, args...)...) != ""
}

// field returns a field of an object in the namespace shop.
func field(p *harness.Project, object, path string) string {
	return p.Kubectl("get", "-n=shop", object, "-o=jsonpath={"+path+"}")
}

func secretValue(t *testing.T, p *harness.Project, name, key string) string {
	t.Helper()
	value, err := base64.StdEncoding.DecodeString(field(p, "secret/"+name, ".data."+key))
	harness.Must(t, err)
	return string(value)
}

// nowhere fails the test if state, a saved plan or anything that slipway printed has one of the texts.
func nowhere(t *testing.T, p *harness.Project, more string, texts ...string) {
	t.Helper()
	all := more
	for _, text := range p.StateFiles() {
		all += text
	}
	for _, result := range p.History() {
		all += result.Stdout + result.Stderr
	}
	for _, text := range texts {
		encoded := base64.StdEncoding.EncodeToString([]byte(text))
		if text == "" || strings.Contains(all, text) || strings.Contains(all, encoded) {
			t.Errorf("%q is empty, or is in state or the output", text)
		}
	}
}

const web = `apiVersion: apps/v1
kind: Deployment
metadata: {name: "{{ .Release.Name }}-web"}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum | quote }}
    spec:
      containers: [{name: web, image: {{ .Values.image | default "web:1" | quote }}}]
`
