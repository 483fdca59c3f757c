package state

// A lookup in a large table waits twice for memory: for its slot, and then for its
// entry. So loops ask for those of later rows while they work on the present ones.

// prefetchRun is how many rows are asked for at once. More would only wait for the processor's few places for misses.
const prefetchRun = 8

// runAt returns the run that begins at an index, which may lie outside all.
func runAt[T any](all []T, at int) []T {
	return all[min(max(at, 0), len(all)):min(max(at+prefetchRun, 0), len(all))]
}

// lookAhead is called before the run of rows that begins at an index, from
// -2*prefetchRun on. By a run's turn, each row's likely is set and its entry is near.
func (h *hot) lookAhead(rows []row, at int) {
	if len(h.index) == 0 {
		return
	}
	index, mask := h.index, uint32(len(h.index)-1)
	var slots [prefetchRun]uint32
	far := runAt(rows, at+2*prefetchRun)
	for i := range far {
		slots[i] = uint32(far[i].tag) & mask
	}
	prefetchSlots(index, slots[:len(far)])

	var refs [prefetchRun]ref
	near := runAt(rows, at+prefetchRun)
	for i := range near {
		t := near[i].tag
		slot := uint32(t) & mask
		for index[slot] != 0 && tag(index[slot]>>32) != t {
			slot = (slot + 1) & mask
		}
		near[i].likely = ref(index[slot])
		refs[i] = near[i].likely
	}
	h.prefetchEntries(refs[:len(near)])
}

func (h *hot) prefetchEntries(refs []ref) {
	const cacheLine = 64
	prefetchStretches(h.arena, refs, min(len(h.arena)/(h.entries+1), cacheLine)&^(entryAlign-1))
}

// prefetchArena streams an arena into the cache, if it can fit, ahead of a walk in the index's
// order. It returns a sum and is not inlined, or the compiler would drop the loads.
//
//go:noinline
func (h *hot) prefetchArena() (sum byte) {
	if len(h.arena) > 4<<20 {
		return 0
	}
	for i := 0; i < len(h.arena); i += 64 {
		sum += h.arena[i]
	}
	return sum
}
