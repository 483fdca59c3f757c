package state

import (
	"strings"
	"testing"

	"github.com/galestream/gale/state/internal/hot"
)

func TestFiltersStopNewKeysAndPassStoredOnes(t *testing.T) {
	const budget, batches, keys = 256 << 10, 8, 2000
	j := newJob(t, budget)
	value := strings.Repeat("v", 100)
	for i := range batches {
		j.run(numbered(i*keys, i*keys+keys, value))
	}
	passed := 0
	for key := range numbered(-keys, 0, "") {
		if j.part.table.shards[ownerOf(key, Shards)].filter.Load().MayHave(hot.TagOf([]byte(key))) {
			passed++
		}
	}
	if passed > keys/10 {
		t.Errorf("%d of %d new keys would read a page", passed, keys)
	}
	_, err := loadAndCheck(j.part, j.nextID(), j.store.Head().Batch, j.want, j.want)
	must(t, err)
	j.run(pairs{"a": "1"})
	if n := j.hotBytes(); n > budget {
		t.Errorf("the hot tables and filters take %d bytes", n)
	}
}
