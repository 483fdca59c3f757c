package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"
)

func TestMailboxGivesReceiptsForRemoteRunsInTurn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	box := NewMailbox[int, struct{}](4, &Activity{Quiet: NewBell()})
	var own []bool // for each item ever queued
	var ends []int // of the remote runs, in own
	done, receipts := 0, 0
	for range 5000 {
		n := 1 + random.IntN(3)
		switch random.IntN(3) {
		case 0:
			box.Put(&n)
			own = append(own, true)
		case 1:
			box.PutRemote(make([]int, n), func() { receipts++ })
			own = append(own, make([]bool, n)...)
			ends = append(ends, len(own))
		default:
			n = min(2*n-1, len(own)-done)
			box.Release(n)
			done += n
		}
		if due, _ := slices.BinarySearch(ends, done+1); receipts != due || int(box.released) != lo.Count(own[:done], true) {
			t.Fatalf("after %d items: %d receipts, want %d; %d of its own released", done, receipts, due, box.released)
		}
	}
	box.PutRemote([]int{0}, func() { receipts++ })
	box.Close()
	box.PutRemote([]int{0}, func() { receipts++ })
	if receipts != len(ends)+2 {
		t.Errorf("a closed mailbox gave %d receipts of %d", receipts, len(ends)+2)
	}
}
