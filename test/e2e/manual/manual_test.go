//go:build e2e

// Package manual runs the commands in the code blocks of the README and the docs, as they are written.
package manual

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

func TestMain(m *testing.M) { harness.Main(m) }

// reader is someone who follows a page. A page starts in the folder of the one running cluster.
type reader struct {
	*harness.Project
	t *testing.T
	// answers are typed ahead for the next command.
	answers string
}

func TestEveryCommandInTheDocsRuns(t *testing.T) {
	cluster := harness.New(t, harness.Options{Boot: sandbox.BootProcess, Buckets: []string{"acme-state", "acme-etcd"}})
	env := environment(t)
	met := map[string]bool{} // commands and placeholders
	for _, page := range pages(t) {
		r := &reader{Project: cluster.With(t), t: t}
		for _, c := range commands(t, page) {
			if met[c.line] {
				continue
			}
			met[c.line] = true
			if notRun[c.line] != "" {
				continue
			}
			r.answers = "yes\nyes\n" // a restore may ask twice
			if prepare := preparations[c.line]; prepare != nil {
				prepare(r)
			}
			line := word.ReplaceAllStringFunc(c.line, func(word string) string {
				if fill := placeholders[word]; fill != nil {
					met[word] = true
					return fill(r)
				}
				return word
			})
			r.Step(filepath.Base(page)+": "+c.line, func(_ *testing.T, p *harness.Project) {
				p.Program, p.Env = "bash", append(p.Env, env...)
				p.Try("-ec", onTerminal, "-", line, r.answers).Exits(c.code)
			})
		}
	}

	for _, entry := range slices.Concat(slices.Collect(maps.Keys(preparations)),
		slices.Collect(maps.Keys(placeholders)), slices.Collect(maps.Keys(notRun))) {
		if !met[entry] {
			t.Errorf("the docs no longer have %q: remove its entry", entry)
		}
	}
	for line, reason := range notRun {
		test := regexp.MustCompile(`Test\w+`).FindString(reason)
		if test != "" && exec.Command("grep", "-rqF", "func "+test+"(", harness.Root()+"/test").Run() != nil {
			t.Errorf("%q is left to %s, which does not exist", line, test)
		}
	}
}

// onTerminal runs $1 in a terminal, and types $2. The input stays open, since at its end script pauses for seconds.
const onTerminal = `keys=$(mktemp -u); mkfifo "$keys"; exec <>"$keys"; printf %s "$2" >&0
SHELL=$BASH exec script --quiet --return --command "set -eo pipefail; $1" /dev/null`

func environment(t *testing.T) []string {
	cache, err := tools.CacheDir()
	harness.Must(t, err)
	path := []string{harness.Programs(t), filepath.Dir(sandboxtest.Tools(t).Path("kubectl")), os.Getenv("PATH")}
	return append(github(t), "PATH="+strings.Join(path, ":"), "SLIPWAY_CACHE="+cache, "TERM=dumb")
}

// pages starts with the page that creates the cluster, and ends with the one that destroys it.
func pages(t *testing.T) []string {
	names, err := fs.Glob(os.DirFS(harness.Root()), "docs/*.md")
	harness.Must(t, err)
	names = append(names, "README.md")
	rank := map[string]int{"docs/first-cluster.md": -1, "docs/operations.md": 1}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank[a], rank[b]) })
	return names
}

type command struct {
	line string
	code int
}

var (
	word    = regexp.MustCompile(`[\w.-]+`)
	program = regexp.MustCompile(`(^|[\s('"/])(slipway|slipway-sandbox|kubectl) `)
	exits   = regexp.MustCompile(`exits with (\d+)`)
)

// commands returns each line of a page's code blocks that calls one of the programs, wherever in the line. It must
// succeed, unless its comment says "exits with N". In a block of output or HCL, only a line after "$ " is a command.
func commands(t *testing.T, page string) (found []command) {
	text, err := os.ReadFile(filepath.Join(harness.Root(), page))
	harness.Must(t, err)
	fenced, shell := false, false
	for raw := range strings.Lines(strings.ReplaceAll(string(text), "\\\n", "")) {
		line, prompt := strings.CutPrefix(strings.TrimSpace(raw), "$ ")
		if language, fence := strings.CutPrefix(line, "```"); fence {
			fenced, shell = !fenced, language != "text" && language != "hcl"
			continue
		}
		indented := strings.HasPrefix(raw, "    ") || strings.HasPrefix(raw, "\t")
		line, comment, _ := strings.Cut(" "+line, " # ")
		if (prompt || fenced && shell || !fenced && indented) && program.MatchString(line) {
			c := command{line: strings.TrimSpace(line)}
			if match := exits.FindStringSubmatch(comment); match != nil {
				c.code, _ = strconv.Atoi(match[1]) // it is all digits
			}
			found = append(found, c)
		}
	}
	return found
}
