package batch

import (
	"fmt"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/samber/lo"
)

const benchRows = 8192

type order struct {
	Time   time.Time
	Shop   string
	Items  int
	Amount Decimal `gale:"amount,scale=2"`
}

var sampleOrder = order{time.Unix(1767225600, 0), "acme", 3, NewDecimal(1999, 2)}

func perRow(b *testing.B, work func()) {
	b.ReportAllocs()
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*benchRows), "ns/row")
}

func BenchmarkKernels(b *testing.B) {
	r := seeded()
	random := func(t Type, value func() any) *Column {
		return columnOf(t, lo.Times(benchRows, func(int) any { return value() })...)
	}
	rows := New(Schema{{"user", String}, {"count", Int}, {"sum", DecimalType(9)}}, []*Column{
		random(String, func() any { return fmt.Sprint("user", r.IntN(1e6)) }),
		random(Int, func() any { return r.IntN(1000) }),
		random(DecimalType(9), func() any { return decimal128.FromI64(r.Int64N(1e6) * 1e9) }),
	}, benchRows)
	order := lo.Times(benchRows, func(int) int32 { return r.Int32N(benchRows) })
	run := func(name string, work func()) { b.Run(name, func(b *testing.B) { perRow(b, work) }) }
	for i, part := range []*Batch{rows.Select([]int{0}), rows.Select([]int{1, 2})} {
		name, encoded := []string{" key", " value"}[i], EncodeRows(part.Columns(), benchRows)
		var hashes []uint64
		run("encode"+name, func() { EncodeRows(part.Columns(), benchRows) })
		run("decode"+name, func() { lo.Must(DecodeRows(part.Schema(), encoded)) })
		run("gather"+name, func() { part.Gather(order) })
		run("hash"+name, func() { hashes = Hash(hashes[:0], encoded) })
	}
}

func BenchmarkReader(b *testing.B) {
	rows := written(b, lo.Times(benchRows, func(int) order { return sampleOrder })...)
	r := lo.Must(NewReader[order](rows.Schema()))
	var row order
	perRow(b, func() {
		for i := range benchRows {
			if err := r.Read(rows, i, &row); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkWriter(b *testing.B) {
	w := lo.Must(NewWriter[order](""))
	perRow(b, func() {
		for range benchRows {
			if err := w.Write(&sampleOrder); err != nil {
				b.Fatal(err)
			}
		}
		w.Finish()
	})
}
