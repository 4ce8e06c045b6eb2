package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// minGarbage is how much may always be allocated between two collections.
const minGarbage = 12 << 20

// tuneRuntime has the collector leave room for garbage of a quarter of the memory in use, and at least minGarbage.
// By itself Go collects a small heap far too often, and lets a burst of goroutines or a few large feeds double the
// process. GOMEMLIMIT turns this off.
func tuneRuntime() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	limitMemory([]metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	})
}

// limitMemory sets the limit, and has itself called again after the next collection.
func limitMemory(samples []metrics.Sample) {
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) } //nolint:gosec // a size in memory
	inUse := bytes(0) + bytes(1) - bytes(2) - bytes(3) - bytes(4)
	debug.SetMemoryLimit(inUse + max(inUse/4, minGarbage))
	runtime.AddCleanup(new(*byte), limitMemory, samples)
}
