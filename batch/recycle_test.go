package batch

import (
	"slices"
	"testing"

	"github.com/samber/lo"
)

func TestRecycledMemoryLeavesNoTrace(t *testing.T) {
	r := seeded()
	for range 10 {
		for _, typ := range []Type{Bool, Int, Uint, Float, DecimalType(2), String, Bytes, Time} {
			want := randomValues(r, typ, 2*minSpare+r.IntN(minSpare/4))
			built := NewBuilder(typ)
			built.Grow(len(want), 4*len(want))
			for _, v := range want {
				appendAny(built, v)
			}
			c := built.Finish()
			encoded := EncodeRows([]*Column{c}, c.Len())
			decoded, err := DecodeRows(Schema{{Name: "v", Type: typ}}, encoded)
			if err != nil {
				t.Fatal(err)
			}
			rows := lo.RangeFrom(int32(0), len(want))
			slices.Reverse(rows)
			backward := decoded[0].Gather(rows)
			forward := backward.Gather(rows)
			valuesOf(t, forward) // which checks that a null's slot is zero
			if again := EncodeRows([]*Column{forward}, c.Len()); !slices.Equal(again.data, encoded.data) || !slices.Equal(again.offsets, encoded.offsets) {
				t.Fatalf("a column of %v changed on its way", typ)
			}
			checkColumn(t, c, want)
			Recycle(c, c, encoded, decoded[0], backward, forward)
			if c.Len() != 0 {
				t.Fatalf("a recycled column has %d values", c.Len())
			}
		}
	}
}

func TestAColumnThatSharesMemoryIsNotRecycled(t *testing.T) {
	want := randomValues(seeded(), Int, 2*minSpare)
	frame, err := AppendFrame(nil, single(Int, want...))
	if err != nil {
		t.Fatal(err)
	}
	b, _, err := ReadFrame(frame)
	if err != nil {
		t.Fatal(err)
	}
	Recycle(b.Column(0))
	checkColumn(t, b.Column(0), want)
}
