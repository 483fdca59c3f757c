package state

import (
	"fmt"
	"testing"
)

func TestAPatchedHeadIsReadBack(t *testing.T) {
	// The larger record is more than a dictionary holds.
	for _, numbers := range []int{100, 12_000} {
		j, patched := newJob(t, 0), 0
		for i := range 12 {
			var record []byte
			for n := range numbers {
				// Every fourth record has nothing in common with those before it.
				record = fmt.Appendf(record, "%d,", (n+1)*(i/4*7919+31)%99991)
			}
			record = fmt.Append(record, i)
			must(t, j.store.Commit(j.nextID(), record))
			if j.store.base.patched > 0 {
				patched++
			}
			if i%3 == 2 {
				j.reopen()
			}
			if got := j.store.Head().Record; string(got) != string(record) {
				t.Fatalf("after commit %d the record is %.100s", i, got)
			}
		}
		if patched == 0 {
			t.Errorf("no record of %d numbers was stored as a patch", numbers)
		}
	}
}
