package protocol

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestFewTimesAreKeptAndNoneIsReachedEarly(t *testing.T) {
	for _, c := range []struct{ ahead, delay time.Duration }{
		{3 * time.Second, time.Second},
		{time.Hour, time.Minute},
		{10 * 366 * 24 * time.Hour, 30 * 24 * time.Hour},
	} {
		rng := rand.New(rand.NewPCG(uint64(c.ahead), 0))
		var kept Times
		var all []int64
		clock := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC).UnixNano()
		for batch := range 400 {
			var rows []int64
			for i := 0; i < 20 && batch < 200; i++ {
				rows = append(rows, clock+1+rng.Int64N(int64(c.ahead)))
			}
			kept, all = kept.With(rows, clock), append(all, rows...)
			if len(kept) > maxAhead+1 {
				t.Fatalf("%v ahead: %d times are kept", c.ahead, len(kept))
			}
			clock += int64(c.ahead / 100)
			want := NoTime
			for _, at := range all {
				if at <= clock {
					want = max(want, at)
				}
			}
			if got := kept.Reached(clock); got > want || got != want && got <= want-int64(c.delay) {
				t.Fatalf("%v ahead, batch %d: the clock has reached %d, not %d", c.ahead, batch, want, got)
			}
		}
		kept = kept.With(nil, clock)
		if !slices.Equal(kept, Times{slices.Max(all)}) {
			t.Errorf("%v ahead: %d is left, not the largest", c.ahead, kept)
		}
	}
}
