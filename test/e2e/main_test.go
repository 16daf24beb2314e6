// Package e2e tests the slipway program as its users meet it: a spec folder, commands, and a sandbox for a cloud.
package e2e

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func cluster(name string) string {
	return strings.Replace(harness.Cluster, `"demo"`, strconv.Quote(name), 1)
}

const webRule = `firewall "web" {
  source_ranges = ["198.51.100.0/24"]
  allow {
    protocol = "tcp"
    ports    = ["443"]
  }
}`

// unbooted returns a project whose instances are only records, with a spec of cluster "demo" and these blocks.
func unbooted(t *testing.T, blocks ...string) *harness.Project {
	t.Helper()
	t.Parallel()
	p := harness.New(t, harness.Options{})
	p.Spec(append([]string{cluster("demo")}, blocks...)...)
	return p
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

const (
	bastion      = `instance "bastion" {}`
	controlPlane = `control_plane { api_access = ["203.0.113.0/24"] }`
	workers      = `node_pool "workers" { size = 2 }`
)

// machines returns each machine's id by its name. One that is made anew has another id.
func machines(p *harness.Project) map[string]uint64 {
	ids := map[string]uint64{}
	for _, instance := range p.Cloud.Instances() {
		ids[instance.Name] = instance.ID
	}
	return ids
}

// matching returns the lines that match a regular expression.
func matching(lines []string, pattern string) []string {
	expression := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !expression.MatchString(line) })
}

// inOrder checks that each pattern matches one write, and that they came in this order.
func inOrder(t *testing.T, writes []string, patterns ...string) {
	t.Helper()
	writes = matching(writes, strings.Join(patterns, "|"))
	if !slices.EqualFunc(writes, patterns, func(write, pattern string) bool {
		return regexp.MustCompile(pattern).MatchString(write)
	}) {
		t.Fatalf("want %q, in that order, and got:\n%s", patterns, strings.Join(writes, "\n"))
	}
}
