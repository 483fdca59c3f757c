package batch

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
)

func TestBuilderTruncates(t *testing.T) {
	r := seeded()
	for _, f := range everyType {
		b := NewBuilder(f.Type)
		var last *Column
		var lastWant []any
		for range 100 {
			var want []any
			for range 3 {
				for _, v := range randomValues(r, f.Type, r.IntN(20)) {
					appendAny(b, v)
					want = append(want, v)
				}
				n := r.IntN(len(want) + 3)
				b.Truncate(n)
				want = want[:min(n, len(want))]
			}
			if last != nil {
				checkColumn(t, last, lastWant)
			}
			last, lastWant = b.Finish(), want
			checkColumn(t, last, want)
		}
	}
}

func TestGather(t *testing.T) {
	r := seeded()
	for range 500 {
		b := randomBatch(r)
		rows := lo.Times(r.IntN(2*b.Len()+1), func(int) int32 { return r.Int32N(int32(b.Len())) })
		got := b.Gather(rows)
		if got.Len() != len(rows) {
			t.Fatalf("%d rows, want %d", got.Len(), len(rows))
		}
		for i, c := range b.Columns() {
			values := valuesOf(t, c)
			checkColumn(t, got.Column(i), lo.Map(rows, func(row int32, _ int) any { return values[row] }))
		}
	}
}

func TestGatherRefusesToWrapOffsets(t *testing.T) {
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
	}()
	columnOf(String, strings.Repeat("x", 1<<20)).Gather(make([]int32, 4096))
}

func TestConcat(t *testing.T) {
	r := seeded()
	for _, f := range everyType {
		for range 50 {
			parts := lo.Times(1+r.IntN(4), func(int) []any { return randomValues(r, f.Type, r.IntN(20)) })
			got := Concat(lo.Map(parts, func(p []any, _ int) *Column { return columnOf(f.Type, p...) }))
			checkColumn(t, got, slices.Concat(parts...))
		}
	}
}

func TestWithNull(t *testing.T) {
	r := seeded()
	for _, f := range everyType {
		for n := range 20 {
			values := randomValues(r, f.Type, n)
			c := columnOf(f.Type, values...)
			checkColumn(t, c.WithNull(), append(slices.Clip(values), nil))
			checkColumn(t, c, values)
		}
	}
}

func TestBytesColumnTellsNilFromEmpty(t *testing.T) {
	checkColumn(t, BytesColumn([][]byte{[]byte("a"), nil, {}}), []any{"a", nil, ""})
}

// The values are those of the reference implementation of XXH3. A change moves every stored key to another shard.
func TestHashIsPinned(t *testing.T) {
	keys := columnOf(Bytes, "", "\x02a", "\x0e#en.wikipedia", strings.Repeat("x", 100), strings.Repeat("y", 2000))
	want := []uint64{7, 0x2d06800538d394c2, 0x91346750400e332e, 0x9446db6b9237ad2c, 0xc90984ffdf50ce42, 0xf5495ed4fa3cd9bf}
	if got := Hash([]uint64{7}, keys); !slices.Equal(got, want) || HashKey(keys.Bytes(2)) != want[3] {
		t.Errorf("got %#x", got)
	}
}

func TestSchemaIndex(t *testing.T) {
	s := Schema{{"Name", String}, {"name", String}, {"amount", Int}}
	for name, want := range map[string]int{"name": 1, "NAME": 0, "Amount": 2} {
		if got, err := s.Index(name); got != want || err != nil {
			t.Errorf("%s: got %d, %v", name, got, err)
		}
	}
	_, err := s.Index("amuont")
	checkError(t, err, `did you mean "amount"`)
}
