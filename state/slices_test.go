package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// tight returns a job whose limits are in the proportions of a small budget.
func tight(t *testing.T, memory int64) *job {
	j := newJob(t, memory)
	j.tighten()
	return j
}

func (j *job) tighten() {
	j.store.tuning.sliceBytes = j.memory / 8
	j.store.tuning.stagedBytes = j.memory / 4
	j.store.tuning.blockBytes = int(j.memory / 16)
}

func TestABatchMayBeFarLargerThanMemory(t *testing.T) {
	const budget = 512 << 10
	large := func(text string) string { return strings.Repeat(text, 4000) }
	longKeys := pairs{}
	for i := range 1500 {
		longKeys[large("k")+fmt.Sprint(i)] = "v"
	}
	for name, batches := range map[string][]pairs{
		"large values": {numbered(0, 1500, large("a")), numbered(500, 2000, large("b")), numbered(0, 1500, deleted)},
		"long keys":    {longKeys},
	} {
		t.Run(name, func(t *testing.T) {
			j := tight(t, budget)
			replica := tight(t, budget)
			for _, changes := range batches {
				id := j.prepare(changes)
				must(t, replica.store.Replay(id, nil, stagedBlocks(t, j.store, id).each))
				must(t, j.store.Commit(id, nil))
				j.want = j.want.with(changes)
			}
			// The last batch is not published, so opening the store replays it.
			peaks := []int64{j.store.Stats().PeakMemory, replica.store.Stats().PeakMemory}
			j.reopen()
			j.check()
			replica.want = j.want
			replica.check()
			peaks = append(peaks, j.store.Stats().PeakMemory)
			if slices.Max(peaks) > 2*budget {
				t.Errorf("batches of 6 MB, their replay and recovery took %v bytes, with a budget of %d", peaks, budget)
			}
		})
	}
}

func TestEveryReadSeesASpilledBatchOnceItCommits(t *testing.T) {
	for _, evicted := range []bool{false, true} {
		j := newJob(t, 0)
		j.store.tuning.stagedBytes = 0
		j.run(numbered(0, 600, "old"))
		if evicted {
			j.flushAll()
			j.store.tuning.memory = 1 << 10
		}
		old := j.want
		before, err := j.store.Pin()
		must(t, err)
		changes := numbered(200, 800, strings.Repeat("new", 200))
		maps.Copy(changes, numbered(0, 100, deleted))
		id := j.prepare(changes)
		j.check()
		j.want = j.want.with(changes)
		must(t, checkStaged(j.part, id, j.want))
		must(t, j.store.Commit(id, nil))

		// The shards lack the batch, so flushing them must not let its delta go.
		j.flushAll()
		value, _, txid, err := j.part.table.Get([]byte("key-300"))
		if err != nil || string(value) != changes["key-300"] || txid != id.Txid {
			t.Errorf("Get gives %.10q as of %d, %v", value, txid, err)
		}
		must(t, checkStaged(j.part, id, j.want))
		j.check()
		got, err := scan(before, "t")
		must(t, err)
		wantEqual(t, "the earlier pin", got, old)
		j.reopen()
		j.check()
	}
}

func TestSlicesFollowTheKeysAndNotTheRows(t *testing.T) {
	j := newJob(t, 0)
	j.store.tuning.sliceBytes = 4 << 20
	j.run(numbered(0, 100, strings.Repeat("v", 16<<10)))
	count := func(rows, keys int) (n int) {
		for range j.part.Slices(randomBatch(rand.New(rand.NewPCG(1, 1)), rows, keys)) {
			n++
		}
		return n
	}
	if n := count(20_000, 100); n != 1 {
		t.Errorf("100 values of 16 KiB take %d slices", n)
	}
	if n := count(20_000, 2500); n < 10 || n > 12 {
		t.Errorf("40 MiB of values take %d slices of 4 MiB", n)
	}
}

func TestAnAttemptLoadsNoShardThatItHasChanged(t *testing.T) {
	j := newJob(t, 0)
	id := j.prepare(pairs{"a": "1"})
	if _, err := j.part.Load(id, BatchID{}, []Keys{keysOf("a")}); err == nil || !strings.Contains(err.Error(), "has changed it already") {
		t.Errorf("got %v", err)
	}
}
