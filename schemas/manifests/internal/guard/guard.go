// Package guard limits the time and memory of work on files that may come from anyone's pull request.
package guard

import (
	"errors"
	"fmt"
	"runtime/metrics"
	"time"
)

// Limits are what one piece of work may take.
type Limits struct {
	Time time.Duration
	// Heap and Stack are how much the whole process may grow meanwhile.
	Heap, Stack uint64
}

// Default is many times what the largest published charts need.
var Default = Limits{Time: 30 * time.Second, Heap: 1 << 30, Stack: 128 << 20}

// ErrRunaway is in the error of work that went past its limits. Go cannot stop such work, so it goes on until the
// process ends.
var ErrRunaway = errors.New("it ran away")

// Run returns what the work returns, or else ErrRunaway. A panic becomes an error.
func Run[T any](limits Limits, work func() (T, error)) (result T, err error) {
	type outcome struct {
		result T
		err    error
	}
	done := make(chan outcome, 1)
	heap, stack := memory()
	go func() {
		var o outcome
		defer func() {
			if cause := recover(); cause != nil {
				o.err = fmt.Errorf("%v", cause)
			}
			done <- o
		}()
		o.result, o.err = work()
	}()
	for deadline, ticks := time.After(limits.Time), time.Tick(10*time.Millisecond); ; {
		select {
		case o := <-done:
			return o.result, o.err
		case <-deadline:
			return result, fmt.Errorf("%w: it was not done after %s", ErrRunaway, limits.Time)
		case <-ticks:
			if heapNow, stackNow := memory(); heapNow > heap+limits.Heap {
				return result, fmt.Errorf("%w: it took more than %d MiB", ErrRunaway, limits.Heap>>20)
			} else if stackNow > stack+limits.Stack {
				return result, fmt.Errorf("%w: something in it calls or holds itself without end", ErrRunaway)
			}
		}
	}
}

func memory() (heap, stack uint64) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64(), samples[1].Value.Uint64()
}
