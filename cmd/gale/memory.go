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
const memoryBesideTables = 256 << 20

// gcPercent lets the heap grow between collections by 64 MiB or by a quarter, whichever
// is more, but never lets it more than double. Tables and batches hold no pointers,
// so a collection costs little however large they are.
func gcPercent(live int64) int { return int(min(max(100*(64<<20)/max(live, 1), 25), 100)) }

// limitMemory keeps the heap from doubling between collections, until stop is
// called, unless the user has tuned the collector. The limit gives way to a job that needs
// more, which would otherwise spend half its time collecting.
func limitMemory(budget int64) (stop func()) {
	if os.Getenv("GOMEMLIMIT")+os.Getenv("GOGC") != "" {
		return func() {}
	}
	least := budget*3/2 + memoryBesideTables
	before, percentBefore := debug.SetMemoryLimit(least), debug.SetGCPercent(100)
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		sample, ticks := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, time.Tick(100*time.Millisecond)
		var live int64
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				// Each setting stops the world, so they change only after a collection.
				metrics.Read(sample)
				if live != int64(sample[0].Value.Uint64()) {
					live = int64(sample[0].Value.Uint64())
					debug.SetMemoryLimit(max(least, live*4/3))
					debug.SetGCPercent(gcPercent(live))
				}
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
		debug.SetMemoryLimit(before)
		debug.SetGCPercent(percentBefore)
	}
}
