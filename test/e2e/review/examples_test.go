package review

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// tool runs a program from tools.sh in examples/.
func tool(t *testing.T, name string, args ...string) (output string, passed bool) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs " + name)
	}
	cache, err := tools.CacheDir()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(filepath.Join(cache, "review-tools", "bin", name), args...)
	cmd.Dir = filepath.Join(harness.Root(), "examples")
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatalf("%v: run `make tools`", err)
	}
	return string(out), err == nil
}

func TestThePolicyJudgesASavedPlan(t *testing.T) {
	p := smallCluster(t)
	judge := func() (string, bool) {
		p.Run("plan", "--out", "plan.json")
		return tool(t, "conftest", "test", "--no-color", "--policy", "policy", filepath.Join(p.Dir, "plan.json"))
	}
	if output, passed := judge(); !passed {
		t.Error(output)
	}
	p.Write("ssh.hcl", rule("ssh", "0.0.0.0/0", "20-30"))
	p.Edit(`"deployers"`, `"system:masters"`)
	output, passed := judge()
	for _, want := range []string{
		"gce_firewall.ssh opens SSH", "gce_firewall.ssh opens tcp:20-30",
		"pki_certificate.ci puts ci in system:masters",
	} {
		if passed || !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
	var parsed tfjson.Plan
	if err := json.Unmarshal([]byte(p.Read("plan.json")), &parsed); err != nil || len(parsed.ResourceChanges) < 50 {
		t.Errorf("Terraform's reader found %d changes: %v", len(parsed.ResourceChanges), err)
	}
}

func TestTheWorkflowsPassActionlint(t *testing.T) {
	t.Parallel()
	output, passed := tool(t, "actionlint", "ci/github/plan.yml", "ci/github/apply.yml", "ci/github/drift.yml")
	if !passed {
		t.Error(output)
	}
}

func TestTheGitLabJobsAreShellScripts(t *testing.T) {
	t.Parallel()
	var jobs map[string]struct {
		Before []string `json:"before_script"`
		Script []string `json:"script"`
	}
	data, err := os.ReadFile(filepath.Join(harness.Root(), "examples", "ci", "gitlab-ci.yml"))
	if err == nil {
		err = yaml.Unmarshal(data, &jobs)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"plan", "apply", "drift"} {
		script := strings.Join(append(jobs[".slipway"].Before, jobs[name].Script...), "\n")
		output, err := exec.Command("bash", "-n", "-c", script).CombinedOutput()
		if err != nil || len(output) > 0 || !strings.Contains(script, "cluster "+name) {
			t.Errorf("%s: %v %s", name, err, output)
		}
	}
}

func TestOnlyTheApprovedJobMayBeTheOperator(t *testing.T) {
	t.Parallel()
	for file, parts := range map[string][]string{
		"README.md": {
			"assertion.environment", "attribute.stage=$stage", "attribute.stage/refs/heads/main:production",
			"services enable iamcredentials.googleapis.com sts.googleapis.com",
		},
		"github/apply.yml": {"environment: production"}, "github/plan.yml": nil, "github/drift.yml": nil,
		"gitlab-ci.yml": {"environment: production\n  timeout: "},
	} {
		data, err := os.ReadFile(filepath.Join(harness.Root(), "examples", "ci", file))
		if err != nil {
			t.Fatal(err)
		}
		for _, part := range parts {
			if !strings.Contains(string(data), part) {
				t.Errorf("%s lacks %q", file, part)
			}
		}
		text := string(data)
		if strings.Count(text, "environment: ") > min(len(parts), 1) || strings.Contains(text, "attribute.ref/") {
			t.Errorf("%s lets another job be the operator", file)
		}
	}
}
