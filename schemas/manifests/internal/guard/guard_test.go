package guard

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestWorkEndsAtItsLimits(t *testing.T) {
	roomy := Limits{Time: time.Minute, Heap: 1 << 40, Stack: 1 << 40}
	var descend func(depth int)
	descend = func(depth int) {
		if depth == 0 {
			<-t.Context().Done()
		} else {
			descend(depth - 1)
		}
	}
	for want, test := range map[string]struct {
		limits Limits
		work   func()
	}{
		"not done after 1ms": {Limits{time.Millisecond, roomy.Heap, roomy.Stack}, func() { descend(0) }},
		"more than 1 MiB": {Limits{roomy.Time, 1 << 20, roomy.Stack}, func() {
			defer runtime.KeepAlive(make([]byte, 64<<20))
			descend(0)
		}},
		"without end": {Limits{roomy.Time, roomy.Heap, 1 << 20}, func() { descend(1 << 20) }},
	} {
		_, err := Run(test.limits, func() (bool, error) {
			test.work()
			return true, nil
		})
		if !errors.Is(err, ErrRunaway) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPanicIsAnError(t *testing.T) {
	if _, err := Run(Default, func() (int, error) { panic("bad index") }); err == nil || err.Error() != "bad index" {
		t.Errorf("got %v", err)
	}
}
