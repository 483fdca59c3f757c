package state

// Go has no prefetch instruction, but the processor overlaps the cache misses
// of loads that do not depend on each other. So these functions load what a run
// of lookups is about to need. They return a sum and are not inlined, or the
// compiler would drop the loads.

// prefetchRun is how many lookups are prefetched together.
const prefetchRun = 64

//go:noinline
func (h *hot) prefetchEntries(refs []ref) (sum byte) {
	for _, r := range refs {
		sum += h.touch(r)
	}
	return sum
}

// prefetchLookups also sets each of refs to the first entry that has its row's tag, if any.
//
//go:noinline
func (h *hot) prefetchLookups(rows []row, refs []ref) (sum byte) {
	if len(h.index) == 0 {
		return 0
	}
	mask := len(h.index) - 1
	for _, r := range rows {
		sum += byte(h.index[int(r.tag)&mask])
	}
	for i, r := range rows {
		at := int(r.tag) & mask
		for h.index[at] != 0 && tag(h.index[at]>>32) != r.tag {
			at = (at + 1) & mask
		}
		refs[i] = ref(h.index[at])
	}
	return sum + h.prefetchEntries(refs[:len(rows)])
}

// prefetchArena streams an arena into the cache, if it can fit, ahead of a walk in the index's order.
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

// touch loads both cache lines that a small entry may lie in.
func (h *hot) touch(r ref) byte {
	start := int(r) * entryAlign
	return h.arena[start] + h.arena[min(start+48, len(h.arena)-1)]
}
