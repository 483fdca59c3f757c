package backoff

import (
	"math"
	"testing"
	"time"
)

func TestWaits(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: 3, 1: 6, 4: 48, 5: 50, math.MaxInt: 50} {
		if got := Doubling(failures, 3, 50); got != want {
			t.Errorf("Doubling after %d failures is %d, not %d", failures, got, want)
		}
	}
	for failures, most := range map[int]time.Duration{0: 0, 1: time.Second / 32, 3: time.Second / 8, math.MaxInt: time.Second} {
		if got := Request(failures); got > most || got < most*3/4 {
			t.Errorf("Request after %d failures is %v, not just below %v", failures, got, most)
		}
	}
}
