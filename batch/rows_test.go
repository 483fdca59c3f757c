package batch

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/samber/lo"
)

// Stores hold these bytes. They change only with RowEncodingVersion.
func TestRowEncodingIsPinned(t *testing.T) {
	money := DecimalType(2)
	for _, c := range []struct {
		typ   Type
		value any
		want  string
	}{
		{Bool, nil, "00"}, {Bool, false, "01"}, {Bool, true, "02"},
		{Int, nil, "00"}, {Int, 0, "01"}, {Int, -1, "02"}, {Int, 63, "7f"}, {Int, -64, "8001"},
		{Int, int64(math.MaxInt64), "ffffffffffffffffff01"}, {Int, int64(math.MinInt64), "80808080808080808002"},
		{Uint, uint64(126), "7f"}, {Uint, uint64(299), "ac02"}, {Uint, uint64(math.MaxUint64), "80808080808080808002"},
		{Time, 1000, "d10f"},
		{Float, 1.0, "01000000000000f03f"}, {Float, math.Copysign(0, -1), "010000000000000000"},
		{Float, math.NaN(), "01000000000000f87f"}, {Float, math.Float64frombits(0xfff0000000000123), "01000000000000f87f"},
		{money, nil, "00"}, {money, decimal128.Num{}, "01"}, {money, decimal128.FromI64(-1), "0201"},
		{money, decimal128.FromI64(1999), "039e0f"}, {money, decimal128.New(0, 1<<63), "0a000000000000000001"},
		{money, decimal128.New(math.MinInt64, 0), "11" + strings.Repeat("ff", 16)},
		{String, nil, "00"}, {String, "", "01"}, {String, "hi", "036869"},
		{Bytes, strings.Repeat("\x00", 127), "8001" + strings.Repeat("00", 127)},
	} {
		column := columnOf(c.typ, c.value)
		alone, twice := EncodeRows([]*Column{column}, 1).Bytes(0), EncodeRows([]*Column{column, column}, 1).Bytes(0)
		if hex.EncodeToString(alone) != c.want || hex.EncodeToString(twice) != c.want+c.want {
			t.Errorf("%v %v: got %x and %x, want %s", c.typ, c.value, alone, twice, c.want)
		}
	}
	checkColumn(t, EncodeRows(nil, 2), []any{"", ""})
}

func TestRowsRoundTrip(t *testing.T) {
	r := seeded()
	for range 500 {
		b := randomBatch(r)
		encoded := EncodeRows(b.Columns(), b.Len())
		checkBatch(t, New(b.Schema(), lo.Must(DecodeRows(b.Schema(), encoded)), b.Len()), b)
		for row, want := range valuesOf(t, encoded) {
			if alone := EncodeRows(b.Gather([]int32{int32(row)}).Columns(), 1); alone.Text(0) != want {
				t.Fatalf("a row of %v is %x alone and %x in its batch", b.Schema(), alone.Bytes(0), want)
			}
		}
	}
}

func TestNullDecodesAsARowOfNulls(t *testing.T) {
	r := seeded()
	want := lo.Map(everyType, func(f Field, _ int) *Column { return columnOf(f.Type, nil, randomValue(r, f.Type), nil) })
	got := lo.Must(DecodeRows(everyType, columnOf(Bytes, nil, EncodeRows(want, 3).Text(1), nil)))
	checkBatch(t, New(everyType, got, 3), New(everyType, want, 3))
}

// checkCanonical checks that bytes are refused, or are the one encoding of their row.
func checkCanonical(t *testing.T, schema Schema, row []byte) (valid bool) {
	t.Helper()
	columns, err := DecodeRows(schema, columnOf(Bytes, string(row), nil))
	if err != nil {
		if !errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
		return false
	}
	if again := EncodeRows(columns, 2).Bytes(0); !bytes.Equal(again, row) {
		t.Fatalf("%x decodes as %v, whose encoding is %x", row, schema, again)
	}
	return true
}

func TestMalformedRows(t *testing.T) {
	for typ, rows := range map[Type][]string{
		Bool:           {"", "03", "0100"},
		Int:            {"80", "8000", "8100", "81808080808080808002", "80808080808080808003", "8080808080808080808001"},
		Float:          {"01", "020000000000000000", "010000000000000080", "01010000000000f87f"},
		DecimalType(0): {"02", "0200", "12" + strings.Repeat("01", 17)},
		String:         {"02", "ffffffff0f61", "80808080808080808002"},
	} {
		for _, row := range rows {
			if checkCanonical(t, Schema{{"v", typ}}, lo.Must(hex.DecodeString(row))) {
				t.Errorf("%s was taken as %v", row, typ)
			}
		}
	}
	r := seeded()
	for range 500 {
		b := randomBatch(r)
		encoded := EncodeRows(b.Columns(), b.Len())
		for i := 0; i < b.Len() && len(b.Schema()) > 0; i++ {
			row := slices.Clone(encoded.Bytes(i))
			if checkCanonical(t, b.Schema(), row[:r.IntN(len(row))]) {
				t.Fatalf("a cut of %x was taken", row)
			}
			row[r.IntN(len(row))] ^= 1 << r.IntN(8)
			checkCanonical(t, b.Schema(), row)
		}
	}
}

func FuzzDecodeRows(f *testing.F) {
	f.Add([]byte{5, 1, 4}, []byte("\x03hi\x80\x01\x03\x9e\x0f"))
	f.Fuzz(func(t *testing.T, kinds, row []byte) {
		checkCanonical(t, lo.Map(kinds, func(k byte, _ int) Field { return everyType[int(k)%len(everyType)] }), row)
	})
}

func TestKeyOf(t *testing.T) {
	keyTypes := everyType[:8]
	type id string
	want := EncodeRows([]*Column{
		columnOf(Bool, true), columnOf(Int, -3), columnOf(Uint, uint64(7)), columnOf(Float, 2.0),
		columnOf(DecimalType(2), decimal128.FromI64(500)), columnOf(String, "a"), columnOf(Bytes, nil), columnOf(Time, 9),
	}, 1).Bytes(0)
	for _, values := range [][]any{
		{true, int64(-3), uint64(7), 2.0, NewDecimal(500, 2), "a", nil, time.Unix(0, 9)},
		{new(true), NewDecimal(-30, 1), int8(7), 2, uint(5), id("a"), (*[]byte)(nil), time.Unix(0, 9).In(time.FixedZone("", 3600))},
	} {
		if got, err := KeyOf(keyTypes, values...); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%v: got %x, %v; want %x", values, got, err, want)
		}
	}
	_, err := KeyOf(keyTypes[:2], true)
	checkError(t, err, "(bool bool, int int)", "2, not 1")
	for _, c := range []struct {
		typ   Type
		value any
		want  string
	}{
		{String, 5, "has type string and cannot hold a value of type int; pass string"},
		{Int, "5", "pass int64"},
		{Int, 5.0, "pass int64"},
		{Bytes, []int{1}, "pass []byte"},
		{Int, uint64(math.MaxUint64), "cannot hold 18446744073709551615"},
		{Uint, -1, "cannot hold -1"},
		{Float, int64(1<<53 + 1), "exactly"},
		{DecimalType(1), NewDecimal(125, 2), "1.25 does not fit scale 1"},
		{Time, time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC), "1678 to 2261"},
	} {
		_, err := KeyOf(Schema{{"v", c.typ}}, c.value)
		checkError(t, err, `key column "v"`, c.want)
	}
}
