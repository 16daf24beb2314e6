package main

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// spareCollector lets a command take a modest amount of memory before any garbage is collected. Go would start at
// 4 MiB, and spend a quarter of a small plan collecting. Once that amount is tight, Go's own pacing takes over.
func spareCollector() {
	const modest, tight = 46 << 20, 22 << 20
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	usual := debug.SetGCPercent(-1)
	debug.SetMemoryLimit(modest)
	var collected func(struct{})
	collected = func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		if metrics.Read(live); live[0].Value.Uint64() < tight {
			runtime.AddCleanup(new(*byte), collected, struct{}{}) // runs after the next collection
			return
		}
		debug.SetGCPercent(usual)
		debug.SetMemoryLimit(math.MaxInt64)
	}
	collected(struct{}{})
}
