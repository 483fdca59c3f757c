package batch

import (
	"fmt"

	"github.com/galestream/gale/internal/short"
)

// Gather returns the values at the given rows, in that order. Rows may repeat.
func (c *Column) Gather(rows []int32) *Column {
	out := &Column{typ: c.typ, n: len(rows), sole: true}
	if c.valid != nil {
		out.setValid(gatherBits(c.valid, rows))
	}
	switch c.typ.Kind {
	case KindBool:
		out.data = gatherBits(c.data, rows)
	case KindInt, KindTime:
		out.ints = gather(&spareInts, c.ints, rows)
	case KindUint:
		out.uints = gather(&spareUints, c.uints, rows)
	case KindFloat:
		out.floats = gather(&spareFloats, c.floats, rows)
	case KindDecimal:
		out.decimals = gather(&spareDecimals, c.decimals, rows)
	case KindWideDecimal:
		out.wides = gather(&spareWides, c.wides, rows)
	case KindString, KindBytes, KindJSON:
		out.offsets, out.data = gatherBytes(c.offsets, c.data, rows)
	case KindList, KindMap, KindStruct:
		c.gatherNested(out, rows)
	}
	return out
}

// Gather returns the given rows, in that order. Rows may repeat.
func (b *Batch) Gather(rows []int32) *Batch {
	columns := make([]*Column, len(b.columns))
	for i, c := range b.columns {
		columns[i] = c.Gather(rows)
	}
	return &Batch{schema: b.schema, columns: columns, rows: len(rows)}
}

// WithNull returns a copy of the column with one more value at its end, a null.
// Gathering that row is how a missing one, as in an outer join, gets its nulls.
func (c *Column) WithNull() *Column {
	null := NewBuilder(c.typ)
	null.AppendNull()
	return Concat([]*Column{c, null.Finish()})
}

func gather[T any](from *spare[T], values []T, rows []int32) []T {
	out := from.get(len(rows))
	for i, row := range rows {
		out[i] = values[row]
	}
	return out
}

func gatherBits(bitmap []byte, rows []int32) []byte {
	out := make([]byte, (len(rows)+7)/8)
	for i, row := range rows {
		out[i>>3] |= (bitmap[row>>3] >> (row & 7) & 1) << (i & 7)
	}
	return out
}

func gatherBytes(offsets []int32, data []byte, rows []int32) ([]int32, []byte) {
	outOffsets := spareOffsets.get(len(rows) + 1)
	outOffsets[0] = 0
	size := 0
	for i, row := range rows {
		size += int(offsets[row+1] - offsets[row])
		outOffsets[i+1] = int32(size)
	}
	checkSize(size)
	out := spareBytes.get(size + short.Slack)
	for i := 0; i < len(rows); {
		// Long values that are neighbours, as most of what a filter keeps are, are copied together.
		from, at := offsets[rows[i]], outOffsets[i]
		for i++; size > short.Slack*len(rows) && i < len(rows) && rows[i] == rows[i-1]+1; {
			i++
		}
		short.Copy(out[at:], data[from:], int(outOffsets[i]-at))
	}
	return outOffsets, out[:size]
}

// Concat joins columns end to end. It panics unless there is at least one and all have one type.
func Concat(parts []*Column) *Column {
	if len(parts) == 1 {
		return parts[0]
	}
	b := NewBuilder(parts[0].typ)
	out := &b.col
	rows := 0
	size := 0
	for _, p := range parts {
		if p.typ != out.typ {
			panic(fmt.Sprintf("batch: Concat of the types %v and %v", out.typ, p.typ))
		}
		rows = rows + p.n
		size = size + len(p.data)
	}
	checkSize(size)
	b.Grow(rows, size)
	for _, p := range parts {
		b.appendColumn(p)
	}
	return b.Finish()
}

func (b *Builder) appendColumn(p *Column) {
	c := &b.col
	for i := 0; p.valid != nil && i < p.n; i++ {
		if !bit(p.valid, i) {
			b.nulls = append(b.nulls, stretch{int32(c.n + i), int32(c.n + i + 1)})
		}
	}
	switch c.typ.Kind {
	case KindBool:
		for i := range p.n {
			b.AppendBool(p.Bool(i))
		}
		return
	case KindInt, KindTime:
		c.ints = append(c.ints, p.ints...)
	case KindUint:
		c.uints = append(c.uints, p.uints...)
	case KindFloat:
		c.floats = append(c.floats, p.floats...)
	case KindDecimal:
		c.decimals = append(c.decimals, p.decimals...)
	case KindWideDecimal:
		c.wides = append(c.wides, p.wides...)
	case KindString, KindBytes, KindJSON:
		for _, end := range p.offsets[1:] {
			c.offsets = append(c.offsets, int32(len(c.data))+end)
		}
		checkSize(len(c.data) + len(p.data))
		c.data = append(c.data, p.data...)
	case KindList, KindMap:
		before := b.Elements().Len()
		checkSize(before + p.Elements().n)
		for _, end := range p.offsets[1:] {
			c.offsets = append(c.offsets, int32(before)+end)
		}
		b.Elements().appendColumn(p.Elements())
	case KindStruct:
		for i, field := range p.children {
			b.Field(i).appendColumn(field)
		}
	}
	c.n += p.n
}
