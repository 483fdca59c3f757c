package state

import (
	"strings"
	"testing"

	"github.com/galestream/gale/internal/failpoint"
)

func TestAChangeAppliedDuringAFoldIsNotEvicted(t *testing.T) {
	j := newJob(t, 0)
	j.run(pairs{"a": "1"})
	id, delta := j.prepare(pairs{"a": "2"})
	sh := &j.part.table.shards[ownerOf("a", Shards)]
	stop := failpoint.Set(func(step string) error {
		if step == "state/fold-manifest" {
			return j.store.Commit(id, []Delta{delta}, nil)
		}
		return nil
	})
	err := j.store.withFolding(func(f *folding) error { return f.fold(sh, func() { sh.evict(true) }) })
	stop()
	must(t, err)
	j.want = pairs{"a": "2"}
	j.check()
	j.foldAll()
	j.reopen()
	j.check()
}

func TestThePagesOfAnUnfinishedFoldAreDeleted(t *testing.T) {
	for _, restart := range []bool{false, true} {
		j := newJob(t, 0)
		j.store.limits.maxImage = 0
		j.run(pairs{"a": strings.Repeat("v", 2<<20)})
		sh := &j.part.table.shards[ownerOf("a", Shards)]
		stop := failAt("state/fold-manifest", 1)
		err := j.store.withFolding(func(f *folding) error { return f.fold(sh, func() {}) })
		stop()
		wantError(t, err, errInjected)
		if len(storedKeys(t, j.store, kindPage)) < 2 {
			t.Fatal("the fold stranded nothing")
		}
		if restart {
			j.reopen()
		}
		j.run(pairs{"a": "small"})
		j.foldAll()
		j.check()
		if n := len(storedKeys(t, j.store, kindPage)); n != 1 {
			t.Errorf("Badger has %d chunks of pages, want 1", n)
		}
	}
}
