package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// spareCollector lets a command take a modest amount of memory before any garbage is collected. Go would start at
// 4 MiB, and spend a quarter of a small plan collecting. Once what is in use makes that amount tight there is a second
// one, and after that Go's own pacing takes over.
func spareCollector() {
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
