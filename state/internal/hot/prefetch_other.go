//go:build !amd64 || purego

package hot

// Go has no prefetch instruction, but the processor overlaps the cache misses of loads that do not
// depend on each other. These return a sum and are not inlined, or the compiler would drop the loads.

//go:noinline
func prefetchSlots(index []uint64, slots []uint32) (sum uint64) {
	for _, slot := range slots {
		sum += index[slot]
	}
	return sum
}

//go:noinline
func prefetchStretches(arena []byte, refs []Ref, reach int) (sum byte) {
	for _, r := range refs {
		if start := int(r) * entryAlign; start+reach < len(arena) {
			sum += arena[start] + arena[start+reach]
		}
	}
	return sum
}
