package task

import (
	"fmt"
	"slices"
	"testing"

	"github.com/galestream/gale/coordinator/protocol"
)

func TestABudgetForgetsAnAttemptThatHasEnded(t *testing.T) {
	b := NewBudget(64<<20, 1<<20)
	first, second := protocol.Attempt{Epoch: 1}, protocol.Attempt{Epoch: 1, Counter: 1}
	fits := []bool{b.hold(first, 30<<20), b.hold(first, 3<<20), b.hold(second, 16<<20), b.hold(first, 1), b.hold(second, -8<<20)}
	if want := []bool{true, false, true, false, true}; !slices.Equal(fits, want) {
		t.Errorf("got %v; want %v", fits, want)
	}
	if got := fmt.Sprint(b.pressure(), b.pressure(), b.Peak()>>20); got != "50 25 33" {
		t.Errorf("the pressure twice and the peak are %s", got)
	}
}

func TestTheDefaultBatchFollowsMemoryAndCores(t *testing.T) {
	got := []Limit{DefaultBatch(512<<20, 2), DefaultBatch(64<<20, 64), DefaultBatch(1, 2), DefaultBatch(8<<30, 32)}
	if want := []Limit{{1 << 18, 32 << 20}, {1 << 16, 4 << 20}, {1 << 15, 2 << 20}, {1 << 20, 128 << 20}}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
