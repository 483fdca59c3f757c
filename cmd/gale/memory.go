package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// memoryBesideTables is for the batches in flight, Badger and the runtime.
const memoryBesideTables = 320 << 20

// limitMemory keeps the heap from doubling between collections, until stop is
// called, unless the user has set a limit. The limit gives way to a job that needs
// more, which would otherwise spend half its time collecting.
func limitMemory(budget int64) (stop func()) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	least := budget*3/2 + memoryBesideTables
	before := debug.SetMemoryLimit(least)
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		live, ticks := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, time.Tick(time.Second)
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				metrics.Read(live)
				debug.SetMemoryLimit(max(least, int64(live[0].Value.Uint64())*4/3))
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
		debug.SetMemoryLimit(before)
	}
}
