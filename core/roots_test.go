package core

import (
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"
)

func TestRootTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{3, 12, 500} {
		// Half the roots crowd into the last cell, and wrap around.
		roots := lo.Times(size, func(i int) rootID { return rootID(lo.Ternary(i%2 == 0, random.Uint64(), ^uint64(i))) })
		var table rootTable[int]
		want := map[rootID]int{}
		for step := 1; step < 20_000; step++ {
			root := roots[random.IntN(size)]
			i, found := table.at(root)
			if got := table.cells[i].value; got != want[root] || found != (got != 0) {
				t.Fatalf("step %d: got %d, %v; want %d", step, got, found, want[root])
			}
			table.cells[i].value, want[root] = step, step
			if random.IntN(2) == 0 {
				table.remove(i)
				delete(want, root)
			}
			if step%1000 == 0 {
				table.rebuild(func(_ rootID, v int) bool { return v%2 == 0 })
				want = lo.PickBy(want, func(_ rootID, v int) bool { return v%2 == 0 })
			}
			if table.len != len(want) {
				t.Fatalf("step %d: %d entries, want %d", step, table.len, len(want))
			}
		}
	}
}
