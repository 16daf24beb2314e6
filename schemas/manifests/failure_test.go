package manifests

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnErrorNamesItsLineAndQuotesNoValue(t *testing.T) {
	for _, c := range []struct {
		text, want string
		line       int
	}{
		{"a: 1\nb: *walnut\n", "alias", 2},
		{"a: 1\nb: {{walnut}}\n", "double braces", 2},
		{"a: 1\nb: !!int walnut\n", "tag", 2},
		{"a: 1\nb: walnut: x\n", "not allowed", 2},
		{"---\nkind: A\ndata: {a: walnut}\nkind: B\n", "put a line with ---", 4},
		{"data:\n  a: walnut\n  a: walnut\n", `"a" is repeated`, 3},
		{`{"data": {"a": "walnut", "a": "walnut"}}`, "repeated", 1},
	} {
		_, failures := parse(c.text)
		if got := fmt.Sprint(failures); len(failures) != 1 ||
			failures[0].line != c.line || !strings.Contains(got, c.want) || strings.Contains(got, "walnut") {
			t.Errorf("%q gives %s, want %q on line %d", c.text, got, c.want, c.line)
		}
	}
}

func TestAKeyMayOverrideAMergedOne(t *testing.T) {
	docs, failures := parse("base: &base {a: 1, b: 2}\nmine:\n  <<: *base\n  a: 3\n")
	if got := fmt.Sprint(docs); failures != nil || !strings.Contains(got, "mine:map[a:3 b:2]") {
		t.Errorf("got %s and %v", got, failures)
	}
}
