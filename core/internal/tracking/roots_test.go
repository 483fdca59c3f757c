package tracking

import (
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"
)

func TestRootTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{3, 12, 500} {
		// Half the roots crowd into the last cell, and wrap around.
		roots := lo.Times(size, func(i int) RootID { return RootID(lo.Ternary(i%2 == 0, random.Uint64(), ^uint64(i))) })
		var table RootTable[int]
		want := map[RootID]int{}
		for step := 1; step < 20_000; step++ {
			root := roots[random.IntN(size)]
			i, found := table.At(root)
			if got := table.cells[i].value; got != want[root] || found != (got != 0) {
				t.Fatalf("step %d: got %d, %v; want %d", step, got, found, want[root])
			}
			table.cells[i].value, want[root] = step, step
			if random.IntN(2) == 0 {
				table.Remove(i)
				delete(want, root)
			}
			if step%1000 == 0 {
				table.Rebuild(func(_ RootID, v int) bool { return v%2 == 0 })
				want = lo.PickBy(want, func(_ RootID, v int) bool { return v%2 == 0 })
			}
			if table.len != len(want) {
				t.Fatalf("step %d: %d entries, want %d", step, table.len, len(want))
			}
		}
	}
}
