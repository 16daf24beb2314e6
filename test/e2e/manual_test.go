package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func emptyProject(t *testing.T) *harness.Project {
	t.Parallel()
	return harness.New(t, harness.Options{})
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(harness.Root(), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func glob(t *testing.T, patterns ...string) (names []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, _ := fs.Glob(os.DirFS(harness.Root()), pattern)
		if names = append(names, found...); found == nil {
			t.Fatalf("nothing matches %s", pattern)
		}
	}
	return names
}

func pages(t *testing.T) []string {
	return glob(t, "*.md", "docs/*.md", "docs/reference/*.md", "test/*/README.md")
}

func TestTheReferencesAreCurrent(t *testing.T) {
	p := emptyProject(t)
	p.Run("manual", ".")
	for _, name := range glob(t, "docs/reference/*.md") {
		if p.Read(filepath.Base(name)) != read(t, name) {
			t.Errorf("%s is stale: run `make docs`", name)
		}
	}
}

var fenced = regexp.MustCompile("(?s)```hcl\n(.*?)```")

// A page may leave out the two blocks that nearly every spec has.
func TestEverySpecInTheDocsIsValidAndFormatted(t *testing.T) {
	p := emptyProject(t)
	p.Write("modules/service/main.hcl", "variable \"port\" {}\noutput \"address\" { value = \"\" }\n"+
		"firewall \"web\" {\n source_ranges = [\"10.0.0.0/8\"]\n allow { protocol = \"tcp\" }\n}")
	for _, page := range pages(t) {
		for _, match := range fenced.FindAllStringSubmatch(read(t, page), -1) {
			parts := []string{strings.TrimSpace(match[1])}
			if !strings.Contains(match[1], `cluster "`) {
				parts = append(parts, "cluster \"demo\" {\n  project            = \"demo-project\"\n"+
					"  region             = \"us-central1\"\n"+
					"  zones              = [\"us-central1-a\"]\n  kubernetes_version = \"1.34.3\"\n}")
				if !strings.Contains(match[1], "control_plane {") {
					parts = append(parts, "control_plane { api_access = [] }")
				}
			}
			p.Spec(parts...)
			for _, result := range []harness.Result{p.Try("validate"), p.Try("fmt", "--check")} {
				if result.Code != 0 {
					t.Errorf("in %s:\n%s\n%s", page, match[1], result)
				}
			}
		}
	}
}

func TestEveryExampleIsValidAndFormatted(t *testing.T) {
	p := emptyProject(t)
	for _, file := range glob(t, "examples/*/*.hcl") {
		dir := filepath.Join(harness.Root(), filepath.Dir(file))
		p.Run("-C", dir, "validate")
		p.Run("fmt", "--check", dir)
	}
	for _, file := range glob(t, "examples/platform/*/*/*.hcl") {
		p.Run("fmt", "--check", filepath.Join(harness.Root(), file))
	}
}

var (
	link     = regexp.MustCompile(`\]\(([^):#]*)(#[^)]+)?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInURL = regexp.MustCompile(`[^\w -]`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(filepath.Join(harness.Root(), target))
			found := err == nil && match[2] == ""
			if err == nil && !found {
				for _, title := range heading.FindAllStringSubmatch(read(t, target), -1) {
					anchor := strings.ReplaceAll(notInURL.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
					found = found || match[2] == "#"+anchor
				}
			}
			if !found {
				t.Errorf("%s links to %s%s", page, match[1], match[2])
			}
		}
	}
	for _, page := range glob(t, "docs/*.md", "docs/reference/*.md") {
		if !strings.Contains(read(t, "README.md"), "("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	p := emptyProject(t)
	commands := regexp.MustCompile(`(?m)^## slipway(.*)$`).
		FindAllStringSubmatch(read(t, "docs/reference/commands.md"), -1)
	if len(commands) < 20 {
		t.Fatalf("the reference has %d commands", len(commands))
	}
	for _, command := range commands {
		p.Run(append(strings.Fields(command[1]), "--help")...).Says("\nExamples:\n")
	}
}

func TestSchemaDescribesEveryBlockAndAddon(t *testing.T) {
	p := emptyProject(t)
	var blocks []struct{ Path, Header string }
	if err := json.Unmarshal([]byte(p.Run("schema", "--json").Stdout), &blocks); err != nil || len(blocks) < 30 {
		t.Fatalf("%d blocks: %v", len(blocks), err)
	}
	for _, block := range blocks {
		p.Run("schema", block.Path).Says(block.Header + " {")
	}
	p.Run("schema", "rollout").Says("max_surge (number, by default 1)")
	p.Run("schema", "addon", "logging").Says("destination")
	p.Fails("schema", "api_access").Says("is an attribute", "control_plane")
	p.Fails("schema", "nodepool").Says("`slipway schema` lists them")
}

var inlineCommand = regexp.MustCompile("`slipway ([a-z-][^`#>|\n]*)")

// With --help, a command does nothing, but still refuses a flag that it does not have. The commands in code
// blocks are really run, by test/e2e/manual.
func TestEveryInlineCommandInTheDocsHasItsFlags(t *testing.T) {
	p, tried := emptyProject(t), map[string]bool{}
	for _, page := range glob(t, "README.md", "CHANGELOG.md", "docs/*.md") {
		for _, match := range inlineCommand.FindAllStringSubmatch(read(t, page), -1) {
			args := strings.Fields(match[1])
			if line := strings.Join(args, " "); !tried[line] {
				tried[line] = true
				if result := p.Try(append(args, "--help")...); result.Code != 0 {
					t.Errorf("in %s:\n%s", page, result)
				}
			}
		}
	}
	if len(tried) < 20 {
		t.Errorf("only %d commands were found", len(tried))
	}
	p.Fails("plan", "--no-such-flag", "--help")
	p.Fails("no-such-command", "--help")
}
