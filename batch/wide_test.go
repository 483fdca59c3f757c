package batch

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal256"
	"github.com/samber/lo"
)

// randomUnits has up to 76 digits, of which any number at the end are zeros.
func randomUnits(r *rand.Rand) *big.Int {
	digits := lo.Times(1+r.IntN(76), func(int) byte { return "0123456789"[r.IntN(10)] })
	copy(digits[r.IntN(len(digits)+1):], strings.Repeat("0", 76))
	n, _ := new(big.Int).SetString([]string{"", "-"}[r.IntN(2)]+string(digits), 10)
	return n
}

func TestWideDecimalsAgreeWithRationals(t *testing.T) {
	r := seeded()
	asDecimal := lo.Must(NewReader[Decimal](Schema{{"v", WideDecimal}}))
	asFloat := lo.Must(NewReader[float64](Schema{{"v", WideDecimal}}))
	for range 5000 {
		a, b := randomUnits(r), randomUnits(r)
		rows := single(WideDecimal, decimal256.FromBigInt(a), decimal256.FromBigInt(b))
		c, value := rows.Column(0), new(big.Rat).SetFrac(a, big.NewInt(1e18))

		want := strings.TrimSuffix(strings.TrimRight(value.FloatString(18), "0"), ".")
		if got := string(c.AppendDigits(nil, 0)); got != want {
			t.Fatalf("%s is printed as %s", want, got)
		}
		if got := bytes.Compare(c.AppendOrdered(nil, 0, false), c.AppendOrdered(nil, 1, false)); got != a.Cmp(b) {
			t.Fatalf("%v and %v are ordered %d", a, b, got)
		}
		var f float64
		lo.Must0(asFloat.Read(rows, 0, &f))
		if nearest, _ := value.Float64(); f != nearest {
			t.Fatalf("%s is read as the float %v", want, f)
		}
		var d Decimal
		err := asDecimal.Read(rows, 0, &d)
		if _, tooLong := ParseDecimal(want); (tooLong != nil) != (err != nil) || err == nil && d.Trim().String() != want {
			t.Fatalf("%s is read as %v, %v", want, d, err)
		}
	}
}

func TestAStoredDecimalOfNinePlacesIsTheSameWideDecimal(t *testing.T) {
	r := seeded()
	narrow := columnOf(DecimalType(9), append(lo.Times(2000, func(int) any { return randomValue(r, DecimalType(9)) }), nil)...)
	stored := EncodeRows([]*Column{narrow}, narrow.Len())
	wide := lo.Must(DecodeRows(Schema{{"v", WideDecimal}}, stored))[0]
	for i, v := range narrow.Decimals() {
		if want := new(big.Int).Mul(v.BigInt(), big.NewInt(1e9)); wide.WideDecimals()[i].BigInt().Cmp(want) != 0 {
			t.Fatalf("%v is read as %v", v.BigInt(), wide.WideDecimals()[i].BigInt())
		}
	}
	checkColumn(t, narrow.Widen(), valuesOf(t, wide))
	checkColumn(t, EncodeRows([]*Column{wide}, wide.Len()), valuesOf(t, stored))
}
