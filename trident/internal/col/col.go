// Package col has small helpers for building and picking from columns.
package col

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/radix"
)

// Of builds a column of a type from plain values.
func Of[T any](typ batch.Type, values []T, add func(*batch.Builder, T)) *batch.Column {
	b := batch.NewBuilder(typ)
	b.Grow(len(values), 0)
	for _, v := range values {
		add(b, v)
	}
	return b.Finish()
}

// Times builds a column of times.
func Times(times []int64) *batch.Column {
	b := batch.NewBuilder(batch.Time)
	b.AppendInts(times)
	return b.Finish()
}

// Uints builds a column of unsigned numbers.
func Uints(values []uint64) *batch.Column {
	b := batch.NewBuilder(batch.Uint)
	b.AppendUints(values)
	return b.Finish()
}

// One builds a column of one value, which is not null.
func One(value []byte) *batch.Column {
	return Of(batch.Bytes, [][]byte{value}, (*batch.Builder).AppendBytes)
}

// usualSize is the most that Build expects of each value from the size of the first.
const usualSize = 64

// Build makes a column of n values of bytes, each of which appendRow appends to an empty slice.
func Build(n int, appendRow func(dst []byte, row int) []byte) *batch.Column {
	b := batch.NewBuilder(batch.Bytes)
	var value []byte
	for row := range n {
		value = appendRow(value[:0], row)
		if row == 0 {
			b.Grow(n, n*min(len(value), usualSize))
		}
		b.AppendBytes(value)
	}
	return b.Finish()
}

// Append appends a value of bytes, or for nil a null.
func Append(b *batch.Builder, value []byte) {
	if value == nil {
		b.AppendNull()
	} else {
		b.AppendBytes(value)
	}
}

// Value returns a value of bytes, which is nil only for a null.
func Value(c *batch.Column, row int) []byte {
	if c.IsNull(row) {
		return nil
	}
	if value := c.Bytes(row); value != nil {
		return value
	}
	return []byte{}
}

// Values returns the Value of each row.
func Values(c *batch.Column) [][]byte {
	values := make([][]byte, c.Len())
	for row := range values {
		values[row] = Value(c, row)
	}
	return values
}

// NullWhere returns a column of bytes with more nulls. It may be the column itself.
func NullWhere(values *batch.Column, null []bool) *batch.Column {
	if !slices.Contains(null, true) {
		return values
	}
	data, offsets := values.Content()
	b := batch.NewBuilder(batch.Bytes)
	b.Grow(values.Len(), len(data))
	for i := range values.Len() {
		if null[i] || values.IsNull(i) {
			b.AppendNull()
		} else {
			b.AppendPrefix(data[offsets[i]:], int(offsets[i+1]-offsets[i]))
		}
	}
	return b.Finish()
}

// Gather picks the same rows of several columns.
func Gather(columns []*batch.Column, picked []int32) []*batch.Column {
	gathered := make([]*batch.Column, len(columns))
	for i, c := range columns {
		gathered[i] = c.Gather(picked)
	}
	return gathered
}

// Select returns the columns at some indexes.
func Select(columns []*batch.Column, indexes []int) []*batch.Column {
	selected := make([]*batch.Column, len(indexes))
	for i, index := range indexes {
		selected[i] = columns[index]
	}
	return selected
}

// Order returns the rows of a column of bytes in the order of their values. Equal ones stay in their own order.
func Order(c *batch.Column) []int32 { return radix.Order(c.Content()) }

// Pick returns some of a slice's elements.
func Pick[T any](all []T, picked []int32) []T {
	some := make([]T, len(picked))
	for i, from := range picked {
		some[i] = all[from]
	}
	return some
}

// Sequence returns the numbers of n rows.
func Sequence(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// Among returns, for each of n groups, whether any of the lists has it.
func Among(n int, lists ...[]uint32) []bool {
	among := make([]bool, n)
	for _, groups := range lists {
		for _, g := range groups {
			among[g] = true
		}
	}
	return among
}

// Structs reads every row into a struct.
func Structs[T any](rows *batch.Batch) ([]T, error) {
	reader, err := batch.NewReader[T](rows.Schema())
	if err != nil {
		return nil, err
	}
	values := make([]T, rows.Len())
	for row := range values {
		if err := reader.Read(rows, row, &values[row]); err != nil {
			return nil, err
		}
	}
	return values, nil
}
