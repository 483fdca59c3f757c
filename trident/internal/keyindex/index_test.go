package keyindex

import (
	"math/rand/v2"
	"testing"

	"github.com/galestream/gale/batch"
)

// Keys are of few letters, zero among them, so many differ only in their length or their last byte.
func TestKeyIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var index Index
	for round := range 40 {
		want, order := map[string]uint32{}, []string(nil)
		for range 1 + random.IntN(4) {
			keys := make([][]byte, random.IntN(1<<(round%14)))
			for i := range keys {
				keys[i] = make([]byte, random.IntN(20))
				for at := range keys[i] {
					if random.IntN(6) == 0 {
						keys[i][at] = []byte{1, 0xff}[random.IntN(2)]
					}
				}
			}
			groups := index.Assign([]uint32{7}, batch.BytesColumn(keys), PlainHash)
			for i, key := range keys {
				if _, seen := want[string(key)]; !seen {
					want[string(key)], order = uint32(len(want)), append(order, string(key))
				}
				if group := want[string(key)]; groups[0] != 7 || groups[1+i] != group || index.Find(key) != int(group) {
					t.Fatalf("%q is group %d, and is found as %d; want %d", key, groups[1+i], index.Find(key), group)
				}
			}
		}
		if got := index.Find([]byte("absent")); got != -1 {
			t.Fatalf("an absent key is group %d", got)
		}
		keys, hashes := index.Take()
		if keys.Len() != len(order) {
			t.Fatalf("there are %d keys, want %d", keys.Len(), len(order))
		}
		for group, key := range order {
			if keys.Text(group) != key || hashes[group] != batch.HashKey([]byte(key)) {
				t.Fatalf("group %d is %q with the hash %x, want %q", group, keys.Text(group), hashes[group], key)
			}
		}
	}
}
