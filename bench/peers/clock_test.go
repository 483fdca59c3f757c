package main

import (
	"slices"
	"testing"
	"time"
)

func TestClock(t *testing.T) {
	steady := func(n int64) func(int64) int64 { return func(int64) int64 { return n } }
	for name, c := range map[string]struct {
		records, keys int64
		// inSecond gives the records of the commit at each second.
		inSecond   func(second int64) int64
		phase      phase
		begin, end int64
	}{
		"steady":          {million, 0, steady(100), finished, 11, 17},
		"still warming":   {million, 0, func(s int64) int64 { return 100 * min(s, 15) }, finished, 19, 25},
		"never steady":    {1 << 60, 0, func(s int64) int64 { return 1 << s }, finished, 31, 37},
		"loads the keys":  {million, 4000, steady(100), finished, 42, 48},
		"loads too late":  {million, 20_000, steady(100), tooSlow, 1, 41},
		"has just enough": {2000, 0, steady(100), finished, 11, 17},
		"nears the end":   {850, 0, steady(100), finished, 3, 8},
		"reaches the end": {550, 0, steady(110), finished, 2, 4},
	} {
		k, records := clock{records: c.records, keys: c.keys, warm: 10 * time.Second, timed: 6 * time.Second, load: 2 * time.Minute, ready: time.Unix(0, 0)}, int64(0)
		for second := int64(1); k.phase < finished; second++ {
			records = min(c.records, records+c.inSecond(second))
			k.commit(mark{at: time.Unix(second, 0), records: records})
		}
		if k.phase != c.phase || k.begin.at.Unix() != c.begin || k.end.at.Unix() != c.end {
			t.Errorf("%s: phase %d from %d to %d; want %d from %d to %d", name, k.phase, k.begin.at.Unix(), k.end.at.Unix(), c.phase, c.begin, c.end)
		}
	}
	k := clock{records: 100}
	k.commit(mark{at: time.Unix(1, 0), records: 100})
	if k.phase != tooShort {
		t.Errorf("one commit gave phase %d", k.phase)
	}
}

func TestClockTimesOneLongCheckpointInterval(t *testing.T) {
	k := clock{records: million, warm: 10 * time.Second, timed: 30 * time.Second, ready: time.Unix(0, 0)}
	k.commit(mark{at: time.Unix(30, 0), records: 1000})
	k.commit(mark{at: time.Unix(61, 0), records: 2000})
	if k.phase != finished || k.begin.at.Unix() != 30 {
		t.Errorf("phase %d from %d", k.phase, k.begin.at.Unix())
	}
}

func TestLatencyIsFromTheIntendedTime(t *testing.T) {
	s := schedule{start: time.Unix(0, 0), gap: time.Second, first: 1, last: 5}
	// The first commit has events 0, 2 and 4, and the second 1, 3 and 5.
	got := s.latencies([]message{{at: time.Unix(5, 0), numbers: []int64{3, 0}}, {at: time.Unix(10, 0), numbers: []int64{3, 3}}})
	if want := []time.Duration{time.Second, 3 * time.Second, 7 * time.Second, 9 * time.Second}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
