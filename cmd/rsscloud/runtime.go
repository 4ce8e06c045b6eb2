package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// minGarbage is how much may always be allocated between two collections.
const minGarbage = 12 << 20

// tuneRuntime has the collector run once garbage reaches a quarter of the memory in use, or minGarbage if that is
// more. By default Go collects a small heap far too often, and lets a burst of goroutines or a few large feeds double
// the size of the process. Setting GOMEMLIMIT turns this tuning off.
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

// limitMemory sets the memory limit from the samples, and arranges to be called again after the next collection.
func limitMemory(samples []metrics.Sample) {
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) } //nolint:gosec // a size in memory
	live := bytes(0)
	total := bytes(1)
	heap := bytes(2) + bytes(3) + bytes(4) // objects, free and released
	inUse := live + total - heap
	debug.SetMemoryLimit(inUse + max(inUse/4, minGarbage))
	runtime.AddCleanup(new(*byte), limitMemory, samples)
}
