package state

import (
	"strings"
	"testing"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/codec"
)

func TestAChangeAppliedDuringAFlushIsNotEvicted(t *testing.T) {
	j := newJob(t, 0)
	j.run(pairs{"a": "1"})
	id := j.prepare(pairs{"a": "2"})
	sh := &j.part.table.shards[ownerOf("a", Shards)]
	stop := failpoint.Set(func(step string) error {
		if step == "state/flush-manifest" {
			return j.store.Commit(id, nil)
		}
		return nil
	})
	err := j.store.withFlusher(func(f *flusher) error { return f.flush(sh, func() { sh.evict(true) }) })
	stop()
	must(t, err)
	j.want = pairs{"a": "2"}
	j.check()
	j.flushAll()
	j.reopen()
	j.check()
}

func TestThePagesOfAnUnfinishedFlushAreDeleted(t *testing.T) {
	for _, restart := range []bool{false, true} {
		j := newJob(t, 0)
		j.store.tuning.sizes.MaxImage = 0
		j.run(pairs{"a": strings.Repeat("v", 2<<20)})
		sh := &j.part.table.shards[ownerOf("a", Shards)]
		stop := failAt("state/flush-manifest", 1)
		err := j.store.withFlusher(func(f *flusher) error { return f.flush(sh, func() {}) })
		stop()
		wantError(t, err, errInjected)
		if len(storedKeys(t, j.store, codec.KindPage)) < 2 {
			t.Fatal("the flush stranded nothing")
		}
		if restart {
			j.reopen()
		}
		j.run(pairs{"a": "small"})
		j.flushAll()
		j.check()
		if n := len(storedKeys(t, j.store, codec.KindPage)); n != 1 {
			t.Errorf("Badger has %d chunks of pages, want 1", n)
		}
	}
}
