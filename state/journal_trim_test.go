package state

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/galestream/gale/state/internal/codec"
)

func TestATrimOfTheNewestEntryGoesWithTheNextCommit(t *testing.T) {
	j := newJob(t, 0)
	commit := func() uint64 {
		id := j.nextID()
		must(t, j.store.Append("j", id, []byte("entry")))
		must(t, j.store.Commit(id, nil))
		return id.Txid
	}
	// A slow machine may miss a trim's patience, and the trim then writes for itself.
	txid, shared := commit(), 0
	for attempt := 0; shared < 2*sweepEvery; attempt++ {
		if attempt == 100*sweepEvery {
			t.Fatalf("only %d trims went with a commit", shared)
		}
		serial, trimmed := j.store.head.Load().serial, make(chan error, 1)
		j.store.edits.commitBefore = time.Now().Add(time.Hour)
		go func(txid uint64) { trimmed <- j.store.Trim("j", txid) }(txid)
		for waiting := false; !waiting && len(trimmed) == 0; {
			j.store.writing.Lock()
			waiting = len(j.store.edits.waiting) > 0
			j.store.writing.Unlock()
			runtime.Gosched()
		}
		txid = commit()
		must(t, <-trimmed)
		if j.store.head.Load().serial == serial+1 {
			shared++
		}
	}
	if n := len(storedKeys(t, j.store, codec.KindDelta)); n > sweepEvery {
		t.Errorf("Badger still has %d deltas", n)
	}
	j.reopen()
	pin, err := j.store.Pin()
	must(t, err)
	defer pin.Release()
	entries, err := journal(pin, "j")
	must(t, err)
	if fmt.Sprint(entries) != fmt.Sprintf("[%d:entry]", txid) {
		t.Errorf("the journal has %q", entries)
	}
}
