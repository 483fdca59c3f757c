package main

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/bench/nexmark/internal/queries"
)

// A digest is the number of a result's rows and the sum of their hashes. It is made while the clock runs, so it is
// cheap, and it needs no more than SQL's arithmetic. reference.py and the Java class RowDigest compute the same.
//
// A row's hash is the square of a polynomial in its values, modulo a prime. Without the square,
// two rows could swap a value and leave the sum as it was.
type digest struct{ Rows, Hash int64 }

const (
	digestPrime = 1<<31 - 1
	digestBase  = 1_000_003
)

func (d digest) String() string { return fmt.Sprintf("%d rows with hash %d", d.Rows, d.Hash) }

func (d *digest) add(q queries.Query, rows *batch.Batch) {
	columns := checkedColumns(q, rows)
	for i := range rows.Len() {
		var hash uint64
		for _, column := range columns {
			hash = (hash*digestBase + uint64(number(column, i))) % digestPrime
		}
		copies := copiesOf(q, rows, i)
		d.Rows += copies
		d.Hash += copies * int64(hash*hash%digestPrime)
	}
}

// checkedColumns returns the columns that have one right answer.
func checkedColumns(q queries.Query, rows *batch.Batch) (columns []*batch.Column) {
	if q.Counted {
		return rows.Columns()[:1]
	}
	for position, column := range rows.Columns() {
		if !slices.Contains(q.Arbitrary, position) {
			columns = append(columns, column)
		}
	}
	return columns
}

// copiesOf returns how many of DuckDB's rows a row stands for.
func copiesOf(q queries.Query, rows *batch.Batch, i int) int64 {
	if q.Counted {
		return number(rows.Column(1), i)
	}
	return 1
}

// number stands for a value in the digest: a time's milliseconds, a decimal's digits, a text's length with its first and
// last bytes, or the whole part of a mean, which is what Flink gives for integers. No result has a negative number or a null.
func number(column *batch.Column, i int) int64 {
	switch column.Type().Kind {
	case batch.KindTime:
		return column.Ints()[i] / 1e6
	case batch.KindDecimal:
		return int64(column.Decimals()[i].LowBits())
	case batch.KindFloat:
		return int64(column.Floats()[i])
	case batch.KindString:
		text := column.Bytes(i)
		if len(text) == 0 {
			return 0
		}
		return int64(len(text))<<16 + int64(text[0])<<8 + int64(text[len(text)-1])
	default:
		return column.Ints()[i]
	}
}
