package hot

import "github.com/galestream/gale/state/internal/codec"

// A lookup in a large table waits twice for memory: for its slot, and then for its
// entry. So loops ask for those of later rows while they work on the present ones.

// PrefetchRun is how many rows are asked for at once. More would only wait for the processor's few places for misses.
const PrefetchRun = 8

// Row is a key that is about to be looked up.
type Row struct {
	Tag Tag
	// Likely is the first entry with that tag, if LookAhead found one.
	Likely Ref
	// Origin, Start and End are the caller's: the row's number, and where its key lies.
	Origin, Start, End uint32
}

// RunAt returns the run that begins at an index, which may lie outside all.
func RunAt[T any](all []T, at int) []T {
	return all[min(max(at, 0), len(all)):min(max(at+PrefetchRun, 0), len(all))]
}

// LookAhead is called before the run of rows that begins at an index, from
// -2*PrefetchRun on. By a run's turn, each row's Likely is set and its entry is near.
func (h *Table) LookAhead(rows []Row, at int) {
	if len(h.index) == 0 {
		return
	}
	index := h.index
	mask := uint32(len(index) - 1)
	var slots [PrefetchRun]uint32
	far := RunAt(rows, at+2*PrefetchRun)
	for i := range far {
		slots[i] = uint32(far[i].Tag) & mask
	}
	prefetchSlots(index, slots[:len(far)])

	var refs [PrefetchRun]Ref
	near := RunAt(rows, at+PrefetchRun)
	for i := range near {
		t := near[i].Tag
		slot := uint32(t) & mask
		for index[slot] != 0 && Tag(index[slot]>>32) != t {
			slot = (slot + 1) & mask
		}
		near[i].Likely = Ref(index[slot])
		refs[i] = near[i].Likely
	}
	h.prefetchEntries(refs[:len(near)])
}

func (h *Table) prefetchEntries(refs []Ref) {
	const cacheLine = 64
	prefetchStretches(h.arena, refs, min(len(h.arena)/(h.entries+1), cacheLine)&^(entryAlign-1))
}

// prefetchArena streams an arena into the cache, if it can fit, ahead of a walk in the index's
// order. It returns a sum and is not inlined, or the compiler would drop the loads.
//
//go:noinline
func (h *Table) prefetchArena() (sum byte) {
	if len(h.arena) > 4<<20 {
		return 0
	}
	for i := 0; i < len(h.arena); i += 64 {
		sum += h.arena[i]
	}
	return sum
}

// PutPairs puts a delta's pairs into the table as dirty entries, and reports whether they were well formed.
func (h *Table) PutPairs(pairs []byte) bool {
	var queue pairQueue
	wellFormed := codec.EachPair(pairs, func(key, value []byte, present bool) {
		queue.add(key, value, present)
		if queue.n == queueLength {
			queue.putIn(h)
		}
	})
	queue.putIn(h)
	return wellFormed
}

const queueLength = 16 * PrefetchRun

// pairQueue gathers pairs, so that their lookups can be prefetched together.
type pairQueue struct {
	n            int
	rows         [queueLength]Row
	keys, values [queueLength][]byte
	flags        [queueLength]Flags
}

func (q *pairQueue) add(key, value []byte, present bool) {
	q.rows[q.n].Tag = TagOf(key)
	q.keys[q.n] = key
	q.values[q.n] = value
	q.flags[q.n] = PresentIf(present) | Dirty
	q.n++
}

// putIn empties the queue into a table.
func (q *pairQueue) putIn(h *Table) {
	for at := -2 * PrefetchRun; at < q.n; at += PrefetchRun {
		h.LookAhead(q.rows[:q.n], at)
		for i := max(at, 0); i < min(at+PrefetchRun, q.n); i++ {
			h.Put(q.rows[i].Tag, q.keys[i], q.values[i], q.flags[i])
		}
	}
	q.n = 0
}
