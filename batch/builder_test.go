package batch_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/galestream/gale/batch"
)

func TestRunsOfNullsSurviveTruncation(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, typ := range []batch.Type{batch.Int, batch.Float, batch.String} {
		b, null := batch.NewBuilder(typ), []bool(nil)
		for step := range 3000 {
			n := random.IntN(20)
			switch random.IntN(4) {
			case 0:
				b.AppendNulls(n)
				null = append(null, slices.Repeat([]bool{true}, n)...)
			case 1:
				null = null[:max(0, len(null)-n)]
				b.Truncate(len(null))
			default:
				map[batch.Type]func(){
					batch.Int: func() { b.AppendInt(1) }, batch.Float: func() { b.AppendFloat(1) }, batch.String: func() { b.AppendString("x") },
				}[typ]()
				null = append(null, false)
			}
			if step%30 != 29 {
				continue
			}
			c := b.Finish()
			if c.Len() != len(null) || c.HasNulls() != slices.Contains(null, true) {
				t.Fatalf("%v: %d rows, HasNulls %v; want %v", typ, c.Len(), c.HasNulls(), null)
			}
			for i := range null {
				if c.IsNull(i) != null[i] || typ == batch.Int && null[i] != (c.Ints()[i] == 0) || typ == batch.String && null[i] != (c.Text(i) == "") {
					t.Fatalf("%v: row %d is wrong; want null %v", typ, i, null[i])
				}
			}
			null = nil
		}
	}
}
