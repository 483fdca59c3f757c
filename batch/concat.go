package batch

import "fmt"

// Concat joins columns end to end. It panics unless there is at least one and all have one type.
func Concat(parts []*Column) *Column {
	if len(parts) == 1 {
		return parts[0]
	}
	b := NewBuilder(parts[0].typ)
	out := &b.col
	rows, size := 0, 0
	for _, p := range parts {
		if p.typ != out.typ {
			panic(fmt.Sprintf("batch: Concat of the types %v and %v", out.typ, p.typ))
		}
		rows, size = rows+p.n, size+len(p.data)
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
	case KindString, KindBytes:
		for _, end := range p.offsets[1:] {
			c.offsets = append(c.offsets, int32(len(c.data))+end)
		}
		c.data = append(c.data, p.data...)
	}
	c.n += p.n
}
