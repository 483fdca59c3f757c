package ops

import (
	"encoding/binary"
	"slices"
	"sort"
)

// maxPatched is the most hashes that are put into a stored state one by one. For
// more it is quicker to decode the state and encode it again.
const maxPatched = 64

// patch adds a few hashes to a stored state in place, which is all that most groups need in a batch. The result
// is what encoding anew would give. It fails, and spoils the state, if that would have another form or is in doubt.
func patch(state []byte, hashes []uint64) (patched []byte, count int64, ok bool) {
	var counts histogram
	switch state[0] {
	case listedForm:
		state = patchListed(state, hashes)
		listed := len(state) / 8
		return state, int64(listed), listed <= maxListed
	case sparseForm:
		state, ok = patchSparse(state, hashes, &counts)
	case packedForm:
		ok = patchPacked(state, hashes, &counts)
	}
	if !ok || !counts.valid() {
		return state, 0, false
	}
	return state, counts.count(), true
}

func patchListed(state []byte, hashes []uint64) []byte {
	for _, hash := range hashes {
		listed := state[1:]
		at := 8 * sort.Search(len(listed)/8, func(i int) bool { return binary.BigEndian.Uint64(listed[8*i:]) >= hash })
		if at == len(listed) || binary.BigEndian.Uint64(listed[at:]) != hash {
			var entry [8]byte
			binary.BigEndian.PutUint64(entry[:], hash)
			state = slices.Insert(state, 1+at, entry[:]...)
		}
	}
	return state
}

func patchSparse(state []byte, hashes []uint64, counts *histogram) ([]byte, bool) {
	if len(state)%sparseEntry != 1 {
		return state, false
	}
	for _, hash := range hashes {
		index, rank := registerOf(hash)
		entries := state[1:]
		at := sparseEntry * sort.Search(len(entries)/sparseEntry, func(i int) bool { return binary.BigEndian.Uint16(entries[sparseEntry*i:]) >= index })
		if at < len(entries) && binary.BigEndian.Uint16(entries[at:]) == index {
			entries[at+2] = max(entries[at+2], rank)
		} else {
			state = slices.Insert(state, 1+at, byte(index>>8), byte(index), rank)
		}
	}
	entries := state[1:]
	if len(entries) == 0 || len(entries) > packedSize || binary.BigEndian.Uint16(entries[len(entries)-sparseEntry:]) >= registerCount {
		return state, false
	}
	counts[0] = int32(registerCount - len(entries)/sparseEntry)
	for at := 2; at < len(entries); at += sparseEntry {
		counts[entries[at]]++
	}
	return state, true
}

func patchPacked(state []byte, hashes []uint64, counts *histogram) bool {
	if len(state) < 2+packedSize {
		return false
	}
	smallest, pairs, escapes := state[1], state[2:2+packedSize], state[2+packedSize:]
	for _, hash := range hashes {
		index, rank := registerOf(hash)
		if rank <= smallest {
			continue
		}
		distance := rank - smallest
		if distance >= escape {
			return false
		}
		shift := 4 * (1 - index%2)
		if old := pairs[index/2] >> shift & escape; old < distance {
			pairs[index/2] += (distance - old) << shift
		}
	}

	var byDistance [escape + 1]int32
	for pair, n := range countBytes(pairs) {
		byDistance[pair>>4] += n
		byDistance[pair&escape] += n
	}
	for distance, n := range byDistance[:escape] {
		counts[smallest+uint8(distance)] = n
	}
	for _, rank := range escapes {
		counts[rank]++
	}
	return byDistance[0] > 0 && int(byDistance[escape]) == len(escapes)
}
