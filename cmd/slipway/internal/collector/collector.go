// Package collector tunes garbage collection. It is a package with few imports so that it starts before the libraries,
// whose own start would otherwise be interrupted by several collections.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// init delays garbage collection until the heap has 42 MiB, and then 96 MiB. Go would start at 4 MiB, which
// makes a small plan a fifth slower. A higher GOGC would do as much, but would also raise the peak of a large plan.
func init() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	stages := []struct{ allowed, tight int64 }{{42 << 20, 20 << 20}, {96 << 20, 48 << 20}}
	usual := debug.SetGCPercent(-1)
	var collected func(struct{})
	collected = func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		for ; len(stages) > 0; stages = stages[1:] {
			if int64(live[0].Value.Uint64()) < stages[0].tight {
				debug.SetMemoryLimit(stages[0].allowed)
				runtime.AddCleanup(new(*byte), collected, struct{}{}) // runs after the next collection
				return
			}
		}
		debug.SetGCPercent(usual)
		// Go would let the heap double. Near 1 GiB it may grow only by half.
		debug.SetMemoryLimit(max(832<<20, int64(live[0].Value.Uint64())*3/2))
		runtime.AddCleanup(new(*byte), collected, struct{}{})
	}
	collected(struct{}{})
}
