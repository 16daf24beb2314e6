package spec

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// FuzzDuration checks that a length of time that is accepted is read exactly.
func FuzzDuration(f *testing.F) {
	for _, seed := range []string{
		"1h30m", "3650d", "1d2h3m4s", "0s", "", "1.5h", "-1h", "99999d999999h9999999m999999999s", "1h\n",
	} {
		f.Add(seed)
	}
	term, seconds := regexp.MustCompile(`(\d+)(\D)`), map[string]int64{"d": 86400, "h": 3600, "m": 60, "s": 1}
	f.Fuzz(func(t *testing.T, text string) {
		if _, p := duration("d, h, m, s", "3650d")(text); p != nil {
			return
		}
		want := new(big.Int)
		for _, match := range term.FindAllStringSubmatch(text, -1) {
			n, _ := new(big.Int).SetString(match[1], 10)
			want.Add(want, n.Mul(n, big.NewInt(seconds[match[2]])))
		}
		if got := parseDuration(text); got <= 0 || want.Cmp(big.NewInt(int64(got/time.Second))) != 0 {
			t.Errorf("%q is read as %v, not %v seconds", text, got, want)
		}
	})
}

// FuzzPorts checks that what is accepted is spelt as Google returns it.
func FuzzPorts(f *testing.F) {
	for _, seed := range []string{"80", "8000-8080", "080", "65536", "9-1", "1-1", " 1", "+1", "-"} {
		f.Add(seed)
	}
	shape := regexp.MustCompile(`^(0|[1-9]\d*)(?:-(0|[1-9]\d*))?$`)
	f.Fuzz(func(t *testing.T, text string) {
		spelt, p := ports(text)
		if p != nil {
			return
		}
		again, _ := ports(spelt)
		last, _ := strconv.Atoi(spelt[strings.LastIndex(spelt, "-")+1:])
		if again != spelt || !shape.MatchString(spelt) || last > 65535 {
			t.Errorf("%q is spelt %q, and then %q", text, spelt, again)
		}
	})
}

// FuzzTaint checks that Kubernetes accepts a taint that a spec does.
func FuzzTaint(f *testing.F) {
	for _, seed := range []string{
		"a=b:NoSchedule", "example.com/a:NoExecute", "a=:PreferNoSchedule", "a=b=c:NoSchedule",
		"a=$(b):NoSchedule", ":",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, p := taint(text); p != nil {
			return
		}
		parsed := parseTaint(text)
		if faults := append(validation.IsQualifiedName(parsed.Key),
			validation.IsValidLabelValue(parsed.Value)...); len(faults) > 0 {
			t.Errorf("%q is accepted: %q", text, faults)
		}
	})
}
