//go:build !purego

package hot

// These only give hints, which never fault and change nothing. The state package's BenchmarkJob measures them.

//go:noescape
func prefetchSlots(index []uint64, slots []uint32)

// prefetchStretches asks for the first byte of each entry, and for the one reach bytes on.
//
//go:noescape
func prefetchStretches(arena []byte, refs []Ref, reach int)
