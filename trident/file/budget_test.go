package file_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestGzipIsReadOnlyAsFarAsTheLimit(t *testing.T) {
	scenario(t, "bounded", "a.gz", false, func(j *job) {
		member := zipped(strings.Repeat(strings.Repeat("x", 1023)+"\n", 1024))
		j.write("a.gz", strings.Repeat(member, 256))
		j.limit.Bytes = 1 << 20
		before := liveHeap()
		j.must(j.step(quiet))
		if held := liveHeap() - before; len(j.lines) != 1024 || held > 4<<20 {
			j.t.Errorf("%d lines were read, and %d bytes are held", len(j.lines), held)
		}
	})
}

func TestUnfinishedLongLinesKeepToTheBudget(t *testing.T) {
	const files, size = 8, 5 << 20
	scenario(t, "followed", "*.gz", true, func(j *job) {
		half := zipped(strings.Repeat("x", size))
		for i := range files {
			j.write(fmt.Sprint(i, ".gz"), zipped(fmt.Sprint(i))+half)
		}
		before := liveHeap()
		j.must(j.open())
		j.glance()
		if held := liveHeap() - before; len(j.lines) > 0 || held > 28<<20 {
			j.t.Errorf("%d lines were read, and %d bytes are held", len(j.lines), held)
		}
		for i := range files {
			j.add(fmt.Sprint(i, ".gz"), zipped("\n"))
		}
		j.glance()
		if len(j.lines) != files {
			j.t.Fatalf("%d lines were read", len(j.lines))
		}
		for _, l := range j.lines {
			if len(l.text) != 1+size {
				j.t.Errorf("the line of %s has %d bytes", l.partition, len(l.text))
			}
		}
	})
}
