package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
)

// A meter counts the allocations of the timed part, and takes its profiles.
type meter struct {
	records int64
	mallocs uint64
	cpu     *os.File
}

func startMeter(records int64) (m *meter, err error) {
	m = &meter{records: records, mallocs: mallocs()}
	if *profile == "" {
		return m, nil
	}
	if err := writeAllocs(".allocs-base.prof"); err != nil {
		return nil, err
	}
	if m.cpu, err = os.Create(*profile + ".cpu.prof"); err != nil {
		return nil, err
	}
	return m, pprof.StartCPUProfile(m.cpu)
}

// stop does nothing for a nil meter: the clock never started.
func (m *meter) stop(records int64) error {
	if m == nil {
		return nil
	}
	fmt.Println("allocations", mallocs()-m.mallocs, records-m.records)
	if m.cpu == nil {
		return nil
	}
	pprof.StopCPUProfile()
	return errors.Join(m.cpu.Close(), writeAllocs(".allocs.prof"))
}

func mallocs() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

func writeAllocs(ending string) error {
	f, err := os.Create(*profile + ending)
	if err != nil {
		return err
	}
	runtime.GC() // the profile is as of the last collection
	return errors.Join(pprof.Lookup("allocs").WriteTo(f, 0), f.Close())
}
