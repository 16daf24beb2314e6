package boot

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
)

// FuzzKubeEnv checks that the startup script and a YAML reader both read the given text, and that none of it runs.
func FuzzKubeEnv(f *testing.F) {
	for _, seed := range []string{
		"", "it's ''", "$(touch ran) `touch ran` ${A[$(touch ran)]} & %s \\c",
		"$(touch ran)\n`touch ran` \"\\n\\c\\u0041\\", "'\nZ: 'other",
		"\n---\n", "a\r\n\n", "\x1b[2J\x01\x7f1", "é\t世界 😀 ", "é\u0085\u2028\ufeff\uffff\u009f😀",
	} {
		f.Add(seed)
	}
	functions, err := scriptParts.ReadFile("script/10-metadata.sh")
	if err != nil {
		f.Fatal(err)
	}
	program := "set -euo pipefail; export LC_ALL=C; declare -A env peers\n" +
		strings.ReplaceAll(string(functions), "/etc/slipway/", "./") + `
fetch() { :; }
metadata() { :; }
load
printf '%s\0' "${#env[@]}" "${env[V]}" "${env[Z]}"`
	f.Fuzz(func(t *testing.T, value string) {
		if !utf8.ValidString(value) || strings.Contains(value, "\x00") {
			return // a spec refuses these
		}
		want, formulas := map[string]string{"V": value, "Z": "last"}, schemas.Formulas{}
		rendered, err := schemas.Resolve(formulas.Link(schemas.String(kubeEnv(formulas, want))), nil)
		if err != nil {
			t.Fatal(err)
		}
		text := []byte(schemas.Text(rendered))
		var got map[string]string
		if err := yaml.UnmarshalStrict(text, &got); err != nil || !maps.Equal(got, want) {
			t.Errorf("YAML reads %q as %q (%v)", text, got, err)
		}
		bash := exec.Command("bash", "-c", program)
		bash.Dir = t.TempDir()
		if err := os.WriteFile(filepath.Join(bash.Dir, "kube-env"), text, 0o600); err != nil {
			t.Fatal(err)
		}
		if output, err := bash.CombinedOutput(); err != nil || string(output) != "2\x00"+value+"\x00last\x00" {
			t.Errorf("the script reads %q as %q (%v)", text, output, err)
		}
		if _, err := os.Stat(filepath.Join(bash.Dir, "ran")); err == nil {
			t.Errorf("%q ran", value)
		}
	})
}
