// Package objects tests what published manifests need: checks, Jobs and deletions, on a real API server.
package objects

import (
	"fmt"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// onOwnAPIServer returns a project on an API server of its own, with one hollow node.
func onOwnAPIServer(t *testing.T) *harness.Project {
	t.Helper()
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.StartAPIServer(sandboxtest.WithNode)
	p.Spec(`cluster "theirs" { kubeconfig = "admin.conf" }`)
	return p
}

// declare writes a manifest block, and the file that it reads.
func declare(p *harness.Project, name, yaml, settings string) {
	p.Write(name+".yaml", yaml)
	p.Write(name+".hcl", fmt.Sprintf("manifest %q {\n  files = [\"%[1]s.yaml\"]\n  %s\n}\n", name, settings))
}

func exists(p *harness.Project, args ...string) bool {
	return p.Kubectl(append([]string{"get", "--ignore-not-found", "-o=name"}, args...)...) != ""
}

func namespace(name, labels string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {%s}}\n---\n", name, labels)
}

func configMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\n---\n", name)
}

func deployment(name, label, pod string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  selector: {matchLabels: {app: %s}}
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: "app:1"}], %s}}
---
`, name, label, pod)
}

const definition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true,
     schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
---
`

func widget(name, fields string) string {
	return fmt.Sprintf("apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: %s, finalizers: "+
		"[example.com/clean]}\n%s\n---\n", name, fields)
}
