package starter_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas/spec/starter"
)

func TestAnswersBecomeASpec(t *testing.T) {
	for _, c := range []struct {
		answers starter.Answers
		line    string
		valid   bool
	}{
		{starter.Answers{}, `zones              = ["us-east1-b"]`, true},
		{starter.Answers{Zones: "us-east1-c, us-east1-d"}, `= ["us-east1-c", "us-east1-d"]`, true},
		{starter.Answers{APIAccess: "none"}, `api_access = []`, true},
		{starter.Answers{APIAccess: "203.0.113.0/24"}, `api_access = ["203.0.113.0/24"]`, true},
		{starter.Answers{APIAccess: "office"}, `api_access = ["office"]`, false},
		{starter.Answers{Project: `a"${b}`}, `= "a\"$${b}"`, false},
	} {
		answers := c.answers
		answers.Name, answers.Region, answers.KubernetesVersion = "demo", "us-east1", "1.34.3"
		if text := answers.Spec(); !strings.Contains(text, c.line) {
			t.Errorf("%+v: the spec lacks %s:\n%s", c.answers, c.line, text)
		}
		if diags, err := answers.Check(t.Context()); err != nil || diags.HasErrors() == c.valid {
			t.Errorf("%+v: Check gave %v and %v, but valid is %t", c.answers, diags.List, err, c.valid)
		}
	}
}

func TestWriteAddsToAGitignoreOnce(t *testing.T) {
	for before, want := range map[string]string{
		"": ".slipway/\n", "bin": "bin\n.slipway/\n", ".slipway/\n": ".slipway/\n",
	} {
		dir := t.TempDir()
		ignore := filepath.Join(dir, ".gitignore")
		var err error
		if before != "" {
			err = os.WriteFile(ignore, []byte(before), 0o600)
		}
		err = errors.Join(err, starter.Answers{Name: "demo"}.Write(dir))
		got, _ := os.ReadFile(ignore)
		written, _ := os.ReadFile(filepath.Join(dir, "cluster.hcl"))
		if err != nil || string(got) != want || !strings.Contains(string(written), `cluster "demo"`) {
			t.Errorf("%q became %q, beside the spec %q: %v", before, got, written, err)
		}
	}
}
