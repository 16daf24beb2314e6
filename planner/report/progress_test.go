package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/schemas"
)

func event(name string, phase apply.Phase, text string) apply.Event {
	return apply.Event{
		Address: schemas.Address{Type: "vm", Name: name}, Action: schemas.Create,
		Phase: phase, Text: text, Elapsed: 1500 * time.Millisecond,
	}
}

func TestLogHasALinePerPieceOfNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := NewProgress(&out, 3, false, nil, Style{})
		p.Event(event("a", apply.Started, ""))
		p.Event(event("b", apply.Started, ""))
		p.Event(event("a", apply.Progressed, "booting"))
		p.Event(event("a", apply.Progressed, "booting"))
		p.Event(event("b", apply.Failed, "no quota\nat great length"))
		p.Event(event("c", apply.Skipped, ""))
		time.Sleep(65 * time.Second)
		p.Event(event("a", apply.Warned, "slow"))
		p.Event(event("a", apply.Done, ""))
		time.Sleep(time.Minute)
		p.Close()
		p.Close()
		if diff := cmp.Diff(`vm.a: creating
vm.b: creating
vm.a: booting
vm.b: failed after 1.5s: no quota
vm.a: still creating after 30s: booting
vm.a: still creating after 1m0s: booting
vm.a: warning: slow
vm.a: created in 1.5s
1 step skipped.
`, out.String()); diff != "" {
			t.Error(diff)
		}
	})
}

// screen is a terminal that knows how to erase lines.
type screen struct {
	lines  []string
	writes int
}

var erasure = regexp.MustCompile(`^\r\x1b\[(\d+)A\x1b\[J`)

func (s *screen) Write(data []byte) (int, error) {
	s.writes++
	text := string(data)
	if match := erasure.FindStringSubmatch(text); match != nil {
		n, _ := strconv.Atoi(match[1])
		s.lines, text = s.lines[:len(s.lines)-n], text[len(match[0]):]
	}
	if text != "" {
		s.lines = append(s.lines, splitLines(text)...)
	}
	return len(data), nil
}

func TestLiveBlockIsSmallCutAndRarelyRedrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s screen
		p := NewProgress(&s, 9, true, func() int { return 36 }, Style{})
		for _, name := range "abcdefgh" {
			p.Event(event(string(name), apply.Started, ""))
		}
		for i := range 100 {
			p.Event(event("b", apply.Progressed, fmt.Sprint(i, " of many more than fit")))
			time.Sleep(10 * time.Millisecond)
		}
		p.Event(event("a", apply.Done, ""))
		time.Sleep(150 * time.Millisecond)
		synctest.Wait()
		if diff := cmp.Diff([]string{
			"vm.a: created in 1.5s",
			"1 of 9 done, 7 running",
			"     1s creating vm.b: 99 of man...",
			"     1s creating vm.c", "     1s creating vm.d", "     1s creating vm.e", "     1s creating vm.f",
		}, s.lines); diff != "" || s.writes > 11 {
			t.Errorf("after %d writes: %s", s.writes, diff)
		}
		p.Announce("Stopping")
		p.Event(event("b", apply.Done, ""))
		p.Close()
		if diff := cmp.Diff([]string{"vm.a: created in 1.5s", "Stopping", "vm.b: created in 1.5s"},
			s.lines); diff != "" {
			t.Error(diff)
		}
	})
}
