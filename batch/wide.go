package batch

import (
	"strconv"

	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/galestream/gale/batch/internal/exact"
)

// WideDecimals returns the values of a wide decimal column, in units of 10^-18.
func (c *Column) WideDecimals() []decimal256.Num { return c.wides }

// AppendWideDecimals appends values, in units of 10^-18, to a wide decimal column.
func (b *Builder) AppendWideDecimals(v []decimal256.Num) {
	appendAll(b, &b.col.wides, &spareWides, v)
}

func (b *Builder) appendWide(v decimal256.Num) {
	b.col.wides = append(b.col.wides, v)
	b.col.n++
}

// AppendDigits appends value i of a wide decimal column in plain digits, without zeros at the end of its fraction.
func (c *Column) AppendDigits(dst []byte, i int) []byte { return exact.AppendWide(dst, c.wides[i]) }

// WideFloat returns the float that is nearest to value i of a wide decimal column.
func (c *Column) WideFloat(i int) float64 {
	var buffer [80]byte
	f, _ := strconv.ParseFloat(string(c.AppendDigits(buffer[:0], i)), 64) // always in range
	return f
}

// Widen returns the values of a decimal column as a wide decimal one.
func (c *Column) Widen() *Column {
	out := &Column{typ: WideDecimal, n: c.n, valid: c.valid, wides: make([]decimal256.Num, c.n)}
	for i, v := range c.decimals {
		out.wides[i] = exact.Widen(v, c.typ.Scale)
	}
	return out
}
