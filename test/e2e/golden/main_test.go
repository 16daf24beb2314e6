// Package golden compares whole outputs of the program with the files in testdata, so that no change to a plan, a
// report or the state goes unnoticed. After a change that is meant, rewrite the files and review their diff:
//
//	go test ./test/e2e/golden -update
package golden

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) { harness.Main(m) }

// maxGoldenSize is the size above which an output is too long to review, so that only its SHA-256 is kept.
const maxGoldenSize = 40_000

// varying matches what differs between runs or builds, with the text that replaces it.
var varying = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`), "<time>"},
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "<uuid>"},
	{regexp.MustCompile(`(uid: )"<uuid>"`), "$1<uuid>"}, // a text plan quotes a UUID that starts with a digit
	{regexp.MustCompile(`("uid": )"\d+"`), `$1"<id>"`},
	{regexp.MustCompile(`("checksum": )"\w+"`), `$1"<checksum>"`},
	{regexp.MustCompile(`("terraform_version": |"slipway": \{\s+"version": )"[^"]*"`), `$1"<version>"`},
	{regexp.MustCompile(`("complete": true,\s+"version": )"[^"]*"`), `$1"<version>"`},
	{regexp.MustCompile(`(_timestamp_seconds\{.*\}) \d+`), "$1 <time>"},
}

// normalise hides what varies, and spreads JSON that is on one line over many, so that its diffs can be read.
func normalise(text string) string {
	var indented bytes.Buffer
	if strings.Count(text, "\n") <= 1 && json.Indent(&indented, []byte(text), "", " ") == nil {
		text = indented.String()
	}
	for _, v := range varying {
		text = v.pattern.ReplaceAllString(text, v.replacement)
	}
	return text
}

// pin runs slipway, and compares its exit code and both of its streams with a golden file.
func pin(t *testing.T, p *harness.Project, name string, args ...string) {
	t.Helper()
	result := p.Try(args...)
	text := normalise(result.Stdout)
	if result.Stderr != "" {
		text += "[standard error]\n" + result.Stderr
	}
	if result.Code != 0 {
		text += fmt.Sprintf("[exit %d]\n", result.Code)
	}
	compare(t, name, text)
}

// pinPlan pins a plan in each format.
func pinPlan(t *testing.T, p *harness.Project, name string, args ...string) {
	t.Helper()
	for extension, format := range map[string]string{".txt": "text", ".md": "markdown", ".json": "json"} {
		pin(t, p, name+extension, append([]string{"plan", "--format=" + format}, args...)...)
	}
}

// pinSavedPlan pins the file that plan --out writes, and what show prints of it.
func pinSavedPlan(t *testing.T, p *harness.Project, name string) {
	t.Helper()
	p.Run("plan", "--out=saved.json")
	compare(t, name+"-saved.json", p.Read("saved.json"))
	pin(t, p, name+"-show.txt", "show", "saved.json")
}

// pinDrift pins the drift report in each format.
func pinDrift(t *testing.T, p *harness.Project, name string) {
	t.Helper()
	formats := map[string]string{".txt": "text", ".md": "markdown", ".json": "json", ".prom": "prometheus"}
	for extension, format := range formats {
		pin(t, p, name+extension, "drift", "--format="+format)
	}
}

// compare checks a text against testdata/NAME, or its SHA-256 against testdata/NAME.sha256 if it is long.
// To see how a long text changed, remove its golden file and run the test again with an older SLIPWAY_TEST_BIN.
func compare(t *testing.T, name, text string) {
	t.Helper()
	text = normalise(text)
	path, got := filepath.Join("testdata", name), text
	if len(text) > maxGoldenSize {
		path, got = path+".sha256", fmt.Sprintf("%x\n", sha256.Sum256([]byte(text)))
	}
	if *update {
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		harness.Must(t, os.WriteFile(path, []byte(got), 0o644))
		return
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Error(err)
	}
	if got != string(want) {
		// Not in t.TempDir, since the file must outlive the test.
		output, err := os.CreateTemp("", "golden-*-"+strings.ReplaceAll(name, "/", "-"))
		harness.Must(t, err)
		_, err = output.WriteString(text)
		harness.Must(t, err)
		harness.Must(t, output.Close())
		t.Errorf("%s differs; the whole output is in %s (-want +got):\n%s",
			path, output.Name(), cmp.Diff(string(want), got))
	}
}
