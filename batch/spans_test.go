package batch_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

func TestAppendSpans(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	data := lo.Times(60, func(i int) byte { return byte(i + 1) })
	for range 200 {
		b, want := batch.NewBuilder(batch.Bytes), []string{}
		for range r.IntN(4) {
			b.AppendSpans(data, lo.Times(r.IntN(10), func(int) batch.Span {
				start := r.IntN(len(data) + 1)
				size := r.IntN(min(len(data)-start, 40) + 1)
				want = append(want, string(data[start:start+size]))
				return batch.Span{Start: int32(start), Len: int32(size)}
			}))
			b.AppendString("between")
			prefix := data[r.IntN(len(data)):]
			n := r.IntN(len(prefix) + 1)
			b.AppendPrefix(prefix, n)
			want = append(want, "between", string(prefix[:n]))
		}
		c := b.Finish()
		if got := lo.Times(c.Len(), c.Text); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}
