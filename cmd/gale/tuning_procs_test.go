package main

import (
	"runtime"
	"testing"
)

func TestProcessorsAreAddedOnlyToGosDefault(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	cores := runtime.NumCPU()
	for _, c := range []struct {
		variable     string
		before, want int
	}{
		{"", cores, 2*cores + 4},
		{"", cores + 1, cores + 1}, // any other number, as a quota gives
		{"2", cores, cores},
	} {
		t.Setenv("GOMAXPROCS", c.variable)
		runtime.GOMAXPROCS(c.before)
		restore := addProcessors()
		got := runtime.GOMAXPROCS(0)
		restore()
		if after := runtime.GOMAXPROCS(0); got != c.want || after > c.before {
			t.Errorf("%+v: GOMAXPROCS was %d, and then %d", c, got, after)
		}
	}
}
