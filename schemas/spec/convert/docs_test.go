package convert

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var codeSpan = regexp.MustCompile("`([^`]+)`")

func spans(cell string) (list []string) {
	for _, match := range codeSpan.FindAllStringSubmatch(cell, -1) {
		list = append(list, match[1])
	}
	return list
}

// dump writes NAME=VALUE pairs as a kube-env, from which no default follows.
func dump(pairs ...string) string {
	text := "UNUSED: ''\n"
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		text += name + ": " + strconv.Quote(value) + "\n"
	}
	return text
}

func TestEachRowOfTheManualIsWhatConvertDoes(t *testing.T) {
	if testing.Short() {
		t.Skip("it converts every example of the manual")
	}
	t.Parallel()
	page, err := os.ReadFile("../../../docs/kube-up.md")
	if err != nil {
		t.Fatal(err)
	}
	var documented []string
	baselines := map[string]map[string]bool{} // the lines that an example's other variables give
	for line := range strings.Lines(string(page)) {
		cells := strings.Split(line, "|")
		if len(cells) != 5 || len(spans(cells[2])) == 0 {
			continue // it is not about a variable
		}
		example, becomes := spans(cells[2]), strings.TrimSpace(cells[3])
		for _, name := range spans(cells[1]) {
			documented = append(documented, name)
			t.Run(name, func(t *testing.T) {
				got := run(t, dump(append(example[1:], name+"="+example[0])...))
				if reason, ok := strings.CutPrefix(becomes, "Not carried over: "); ok {
					if !regexp.MustCompile(`(?m)^  ` + name + `( \(.*\))?: ` + regexp.QuoteMeta(reason) + `$`).
						MatchString(got.Report) {
						t.Errorf("the reason is not %q:\n%s", reason, got.Report)
					}
					return
				}
				want, others := spans(becomes), dump(example[1:]...)
				if baselines[others] == nil {
					baselines[others] = run(t, others).lines
				}
				got.has(want...).omits("  "+name+":", "  "+name+" (")
				if !slices.ContainsFunc(want, func(line string) bool { return !baselines[others][line] }) {
					t.Errorf("the spec has %q without the variable too", want)
				}
			})
		}
	}
	for _, r := range table() {
		for pattern := range strings.FieldsSeq(r.names) {
			if !slices.ContainsFunc(documented, func(name string) bool {
				matches, err := path.Match(pattern, name)
				return matches && err == nil
			}) {
				t.Errorf("the manual has no row for %s", pattern)
			}
		}
	}
}
