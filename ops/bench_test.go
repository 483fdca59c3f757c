package ops_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

func BenchmarkFunctions(b *testing.B) {
	const n = 2500
	type visit struct {
		User  string
		Bytes int64
	}
	r := rand.New(rand.NewPCG(1, 1))
	visits := batchOf(lo.Times(n, func(int) visit { return visit{fmt.Sprintf("user-%07d", r.IntN(1e6)), r.Int64N(1e5)} })...)
	lines := batchOf(lo.Times(n, func(int) string {
		return strings.Join(lo.Times(10, func(int) string { return "abcdefghij"[:2+r.IntN(8)] }), " ")
	})...)
	measure := func(name string, f ops.Function, in *batch.Batch) {
		b.Run(name, func(b *testing.B) {
			step := lo.Must(f(in.Schema()))
			runner, in := step.NewRunner(), in.Select(step.Reads)
			for b.Loop() {
				lo.Must(runner(b.Context(), in))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/row")
		})
	}
	measure("Split", ops.Split("v", "word"), lines)
	measure("Filter", ops.Filter("User", func(user string) bool { return user[len(user)-1] < '3' }), visits)
	measure("Apply", ops.Apply("User", "id", func(user string) string { return user[5:] }), visits)
	measure("Where", ops.Where(func(v visit) bool { return v.User != "" && v.Bytes >= 0 }), visits)
	measure("Row", ops.Row(func(_ context.Context, v visit, emit func(visit)) error {
		emit(v)
		return nil
	}), visits)
}

// BenchmarkWideSum does what a table does in a batch: it loads groups, adds rows to them, and stores them.
func BenchmarkWideSum(b *testing.B) {
	const rows = 8192
	type row struct {
		V batch.Decimal `gale:"v,scale=18"`
	}
	r := rand.New(rand.NewPCG(1, 1))
	in := batchOf(lo.Times(rows, func(int) row { return row{batch.NewDecimal(r.Int64N(1e6)-1e5, 2)} })...)
	for _, n := range []int{100, rows} {
		b.Run(fmt.Sprint(n, " groups"), func(b *testing.B) {
			groups := lo.Times(rows, func(int) uint32 { return uint32(r.IntN(n)) })
			acc := lo.Must(ops.WideSum("v").Bind(in.Schema())).NewAccumulator()
			acc.Init(n)
			state := lo.Must(acc.State())
			for b.Loop() {
				lo.Must0(acc.Load(state))
				lo.Must0(acc.Add(groups, in))
				batch.Recycle(state...)
				state = lo.Must(acc.State())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}
