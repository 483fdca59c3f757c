package main

import (
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

func TestMemoryLimitGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := debug.SetMemoryLimit(-1)
		t.Setenv("GOMEMLIMIT", "off")
		stop := limitMemory(2 << 20)
		equal(t, debug.SetMemoryLimit(-1), before)
		stop()

		t.Setenv("GOMEMLIMIT", "")
		t.Setenv("GOGC", "")
		stop = limitMemory(2 << 20)
		equal(t, debug.SetMemoryLimit(-1), memoryBesideTables+3<<20)
		needed := make([]byte, memoryBesideTables)
		runtime.GC()
		<-time.After(2 * time.Second)
		equal(t, debug.SetMemoryLimit(-1) > memoryBesideTables*5/4, true)
		equal(t, debug.SetGCPercent(25), 25)
		runtime.KeepAlive(needed)
		stop()
		equal(t, debug.SetMemoryLimit(-1), before)
	})
}
