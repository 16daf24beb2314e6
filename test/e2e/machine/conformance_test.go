//go:build e2e && conformance

package machine

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const conformanceSpec = `
control_plane { api_access = ["203.0.113.0/24"] }

node_pool "workers" { size = 2 }
`

// notRunnable has a part of the name of each test that cannot pass in the sandbox, and why. They run all the same.
var notRunnable = map[string]string{
	"ImageVolume should succeed with pod and pull policy of Always": "it wants an image that is made of Alpine",
	"Secrets should be consumable via the environment":              oddNames,
	"Secrets should be consumable as environment variable names":    oddNames,
	"ConfigMap should be consumable via the environment":            oddNames,
	"ConfigMap should be consumable as environment variable names":  oddNames,
}

const oddNames = "the sh of Debian's busybox drops variables with names such as data-1"

// ginkgoSpec is one test in Ginkgo's JSON report.
type ginkgoSpec struct {
	ContainerHierarchyTexts           []string
	LeafNodeType, LeafNodeText, State string
	Failure                           struct{ Message string }
}

func TestUpstreamConformance(t *testing.T) {
	suite, err := tools.LookupConformance()
	harness.Must(t, err)
	c := newCluster(t)
	c.Spec(strings.Replace(harness.Cluster, tools.DefaultKubernetesVersion, tools.ConformanceVersion, 1),
		conformanceSpec, allowCgroupV1())
	c.Converge()

	passed, excused, failed := 0, 0, 0
	for _, spec := range c.runConformance(suite) {
		name := strings.Join(append(spec.ContainerHierarchyTexts, spec.LeafNodeText), " ")
		switch why := whyNotRunnable(name); {
		case spec.State == "skipped" && spec.Failure.Message == "": // not a conformance test
		case spec.State == "passed":
			if spec.LeafNodeType == "It" {
				passed++
			}
		case why != "":
			excused++
			t.Logf("not runnable, since %s: %s\n%.500s", why, name, spec.Failure.Message)
		default:
			failed++
			t.Errorf("%s: %s\n%.2000s", spec.State, name, spec.Failure.Message)
		}
	}
	t.Logf("%d passed, %d failed, %d not runnable", passed, failed, excused)
	if passed == 0 {
		t.Error("no test passed")
	}
	c.NoChanges()
	c.Destroy()
}

func whyNotRunnable(name string) string {
	for part, why := range notRunnable {
		if strings.Contains(name, part) {
			return why
		}
	}
	return ""
}

// runConformance leaves the tests' log and report in a folder beside the program under test.
func (c cluster) runConformance(suite tools.Conformance) []ginkgoSpec {
	set, err := tools.Lookup(tools.ConformanceVersion)
	harness.Must(c.t, err)
	dir := filepath.Join(filepath.Dir(os.Getenv("SLIPWAY_TEST_BIN")), "conformance")
	harness.Must(c.t, os.RemoveAll(dir))
	harness.Must(c.t, os.Mkdir(dir, 0o755))
	log, err := os.Create(filepath.Join(dir, "log"))
	harness.Must(c.t, err)
	defer func() { _ = log.Close() }()
	c.Write("admin.conf", c.Run("kubeconfig").Stdout)

	// Much of a test is waiting. Those that must be alone run after the others.
	cmd := exec.CommandContext(c.t.Context(), suite.Ginkgo, "--procs=10", "--timeout=150m", "--no-color",
		"--label-filter=Conformance", "--focus="+os.Getenv("SLIPWAY_TEST_FOCUS"), "--silence-skips",
		"--output-dir="+dir, "--json-report=report.json", suite.Tests, "--", "--provider=skeleton",
		"--kubeconfig="+filepath.Join(c.Dir, "admin.conf"), "--kubectl-path="+set.Path("kubectl"),
		"--dump-logs-on-failure=false")
	cmd.Env, cmd.Stdout, cmd.Stderr = c.Env, log, log
	c.t.Logf("the log is %s", log.Name())
	if err := cmd.Run(); err != nil {
		c.t.Logf("ginkgo: %v", err) // the report says which tests failed
	}
	text, err := os.ReadFile(filepath.Join(dir, "report.json"))
	harness.Must(c.t, err)
	var suites []struct {
		SpecialSuiteFailureReasons []string
		SpecReports                []ginkgoSpec
	}
	harness.Must(c.t, json.Unmarshal(text, &suites))
	if reasons := suites[0].SpecialSuiteFailureReasons; len(reasons) > 0 {
		c.t.Errorf("the run did not end in order: %q", reasons)
	}
	return suites[0].SpecReports
}
