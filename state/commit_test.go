package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/state/internal/codec"
)

// tasks drives two tables with many tasks each.
type tasks struct {
	*job
	parts []*Part
}

func newTasks(t testing.TB, n int) *tasks {
	all := &tasks{job: newJob(t, 0)}
	for _, table := range []string{"t", "timers"} {
		for task := range n {
			all.parts = append(all.parts, all.store.Table(table).Part(task, n))
		}
	}
	return all
}

// run commits the changes to both tables, with entries for two journals, and returns the syncs that it took.
func (all *tasks) run(changes pairs) (syncs int64) {
	before := all.store.Stats().Syncs
	id := all.nextID()
	for _, part := range all.parts {
		_, err := stage(part, id, all.store.Head().Batch, changes.within(part.Shards()))
		must(all.t, err)
	}
	for _, journal := range []string{"letters", "outbox", "outbox"} {
		must(all.t, all.store.Append(journal, id, []byte("an entry")))
	}
	must(all.t, all.store.Commit(id, []byte("record")))
	for _, part := range all.parts {
		must(all.t, errors.Join(part.Publish(id), part.AwaitFlush()))
	}
	all.want = all.want.with(changes)
	return all.store.Stats().Syncs - before
}

func TestWhatACommitWritesDoesNotGrowWithTheTasks(t *testing.T) {
	var heads []int
	for _, n := range []int{1, 64} {
		all := newTasks(t, n)
		if syncs := all.run(numbered(0, 500, "small")); syncs != 1 {
			t.Errorf("with %d tasks, a small batch takes %d syncs", n, syncs)
		}
		if keys := len(storedKeys(t, all.store, codec.KindDelta)); keys != 4 {
			t.Errorf("with %d tasks, two tables and two journals have %d deltas", n, keys)
		}
		// Each table's file, the folder, and the commit.
		if syncs := all.run(numbered(0, 3000, strings.Repeat("v", 1000))); syncs != 4 {
			t.Errorf("with %d tasks, a large batch takes %d syncs", n, syncs)
		}
		deltaFiles(t, all.dir, 2)
		heads = append(heads, len(all.store.head.Load().encode()))
		all.reopen()
		all.check()
	}
	if heads[0] != heads[1] {
		t.Errorf("the heads take %v bytes", heads)
	}
}

func TestAJournalIsReadFromAnyEntry(t *testing.T) {
	j := newJob(t, 0)
	var all []EntryID
	text := func(id EntryID) string { return strings.Repeat(fmt.Sprint(id), int(id.Txid%2)*30_000+1) }
	for _, entries := range []int{1, 3, 3, 0, 2} {
		id := j.nextID()
		for index := range entries {
			entry := EntryID{Txid: id.Txid, Index: index}
			must(t, j.store.Append("j", id, []byte(text(entry))))
			all = append(all, entry)
		}
		must(t, j.store.Commit(id, nil))
	}
	must(t, j.store.Ack("j", 1))
	pin, err := j.store.PinJournals()
	must(t, err)
	defer pin.Release()
	must(t, j.store.Trim("j", 5))
	j.run(pairs{"key": "value"})
	if pin.Memory() != 0 {
		t.Errorf("the pin keeps %d bytes of old values", pin.Memory())
	}

	for from, want := range map[EntryID][]EntryID{{}: all[1:], {2, 2}: all[3:], {2, 3}: all[4:], {3, 1}: all[5:], {4, 1}: all[7:], {6, 0}: nil} {
		var got []EntryID
		must(t, pin.Unacked("j", from, func(id EntryID, _ bool, data []byte) error {
			if string(data) != text(id) {
				t.Errorf("entry %v is %.20q", id, data)
			}
			got = append(got, id)
			return nil
		}))
		if !slices.Equal(got, want) {
			t.Errorf("from %v, got %v, want %v", from, got, want)
		}
	}
}

// BenchmarkSmallBatch is 500 rows for each of two tables, from Load to Publish.
func BenchmarkSmallBatch(b *testing.B) {
	for _, n := range []int{2, 64} {
		b.Run(fmt.Sprint("tasks=", n), func(b *testing.B) {
			all := newTasks(b, n)
			var chunks []Keys
			for _, part := range all.parts {
				chunks = append(chunks, keysOf(numbered(0, 500, "").within(part.Shards()).keys()...))
			}
			b.ReportAllocs()
			for b.Loop() {
				id := all.nextID()
				previous := all.store.Head().Batch
				for i, part := range all.parts {
					must(b, addRows(part, id, previous, chunks[i:i+1]))
				}
				must(b, all.store.Commit(id, nil))
			}
		})
	}
}
