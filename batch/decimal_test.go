package batch

import (
	"encoding/json"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/samber/lo"
)

func TestParseDecimal(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for text, want := range map[string]string{
		"0": "0", "-0.0": "0.0", "19.90": "19.90", "+.5": "0.5", "5.": "5", "007": "7", "-2.5e3": "-2500", "25E-4": "0.0025",
		nines: nines, "-0." + nines: "-0." + nines, "1." + strings.Repeat("0", 50): "1", "0e99999999999999999999": "0",
	} {
		if d, err := ParseDecimal(text); err != nil || d.String() != want {
			t.Errorf("%s: got %v, %v; want %s", text, d, err, want)
		}
	}
	for want, texts := range map[string][]string{
		"not a number":        {"", "-", ".", "e5", "1e", "1e+", "1.2.3", "1,5", " 1", "0x10", "NaN", "--1", "1e1.5"},
		"more than 38 digits": {"1e38", nines + "9", "1." + nines, "1e99999999999999999999"},
		"decimal places":      {"1e-39", "1e-99999999999999999999"},
	} {
		for _, text := range texts {
			_, err := ParseDecimal(text)
			checkError(t, err, want)
		}
	}
}

func ratOf(d Decimal) *big.Rat {
	v, _ := new(big.Rat).SetString(d.Unscaled().BigInt().String() + "e-" + strconv.Itoa(d.Scale()))
	return v
}

// fitsAt reports whether v has an exact form of 38 digits at the scale.
func fitsAt(v *big.Rat, scale int) bool {
	power, _ := new(big.Rat).SetString("1e" + strconv.Itoa(scale))
	scaled := power.Mul(power, v)
	return scaled.IsInt() && len(strings.TrimPrefix(scaled.Num().String(), "-")) <= 38
}

func randomDecimal(r *rand.Rand) Decimal {
	digits := strings.Join(lo.Times(1+r.IntN(38), func(int) string { return strconv.Itoa(r.IntN(10)) }), "")
	cut := 1 + r.IntN(len(digits))
	digits = []string{digits, digits[:cut] + strings.Repeat("0", len(digits)-cut), strings.Repeat("9", 38)[:max(cut, 38*r.IntN(2))]}[r.IntN(3)]
	n, _ := new(big.Int).SetString([]string{"", "-"}[r.IntN(2)]+digits, 10)
	return DecimalOf(decimal128.FromBigInt(n), r.IntN(39)*r.IntN(2))
}

func TestDecimalArithmeticAgreesWithBigRat(t *testing.T) {
	r := seeded()
	for range 2000 {
		d, e := randomDecimal(r), randomDecimal(r)
		x, y := ratOf(d), ratOf(e)
		check := func(op string, f func(Decimal) (Decimal, error), want *big.Rat, scale int) {
			got, err := f(e)
			possible := lo.SomeBy(lo.Range(39), func(s int) bool { return fitsAt(want, s) })
			if (err == nil) != possible || possible && ratOf(got).Cmp(want) != 0 ||
				scale <= 38 && fitsAt(want, scale) && got.Scale() != scale {
				t.Fatalf("%v %s %v: got %v, %v; want %v", d, op, e, got, err, want)
			}
		}
		check("+", d.Add, new(big.Rat).Add(x, y), max(d.scale, e.scale))
		check("-", d.Sub, new(big.Rat).Sub(x, y), max(d.scale, e.scale))
		check("×", d.Mul, new(big.Rat).Mul(x, y), d.scale+e.scale)
		if d.Cmp(e) != x.Cmp(y) || d.Cmp(d.Trim()) != 0 {
			t.Fatalf("%v Cmp %v: got %d", d, e, d.Cmp(e))
		}
	}
}

func TestDecimalConversionsAgreeWithBigRat(t *testing.T) {
	r := seeded()
	for range 5000 {
		d, scale := randomDecimal(r), r.IntN(39)
		x := ratOf(d)
		if d.String() != x.FloatString(d.scale) || lo.Must(ParseDecimal(d.String())) != d {
			t.Fatalf("got %v, want %s", d, x.FloatString(d.scale))
		}
		if got, err := d.Rescale(scale); (err == nil) != fitsAt(x, scale) || err == nil && (got.scale != scale || got.Cmp(d) != 0) {
			t.Fatalf("%v at scale %d: got %v, %v", d, scale, got, err)
		}
		if want, _ := new(big.Rat).SetString(x.FloatString(scale)); ratOf(d.Round(scale)).Cmp(want) != 0 {
			t.Fatalf("%v rounded to %d: got %v", d, scale, d.Round(scale))
		}
		if places, _ := x.FloatPrec(); d.Trim().String() != x.FloatString(places) {
			t.Fatalf("%v trimmed: got %v", d, d.Trim())
		}
		if want, _ := x.Float64(); d.Float64() != want {
			t.Fatalf("%v as a float: got %v, want %v", d, d.Float64(), want)
		}
		if got, err := d.Int64(); (err == nil) != (x.IsInt() && x.Num().IsInt64()) || err == nil && got != x.Num().Int64() {
			t.Fatalf("%v as an int64: got %v, %v", d, got, err)
		}
	}
}

// A sum may fill all 128 bits of its column.
func TestDecimalPast38Digits(t *testing.T) {
	least := DecimalOf(decimal128.New(-1<<63, 0), 2)
	if got := least.String(); got != "-1701411834604692317316873037158841057.28" {
		t.Errorf("got %s", got)
	}
	_, err := least.Add(least)
	checkError(t, err, "more than 38 digits")
	if zero, err := least.Sub(least); err != nil || zero.Cmp(Decimal{}) != 0 {
		t.Errorf("got %v, %v", zero, err)
	}
}

func TestDecimalJSON(t *testing.T) {
	var got []Decimal
	lo.Must0(json.Unmarshal([]byte(`[19.90, "0.1", 1e3, null, 9007199254740993]`), &got))
	if text := string(lo.Must(json.Marshal(got))); text != "[19.9,0.1,1000,0,9007199254740993]" {
		t.Errorf("got %s", text)
	}
	checkError(t, json.Unmarshal([]byte(`[true]`), &got), "not a number")
}

func TestDivisionRoundsAsBigRatDoes(t *testing.T) {
	r := seeded()
	random := func() Decimal { return NewDecimal(int64(r.Uint64())>>r.IntN(64), r.IntN(6)) }
	rat := func(d Decimal) *big.Rat { return lo.Must(new(big.Rat).SetString(d.String())) }
	for range 2000 {
		d, e, scale := random(), random(), r.IntN(10)
		got, err := d.Div(e, scale)
		if e.Sign() == 0 {
			if err == nil {
				t.Fatalf("%v ÷ %v is %v", d, e, got)
			}
			continue
		}
		want := lo.Must(ParseDecimal(new(big.Rat).Quo(rat(d), rat(e)).FloatString(scale)))
		if err != nil || got != want || rat(d.Neg()).Cmp(new(big.Rat).Neg(rat(d))) != 0 || rat(d.Abs()).Cmp(new(big.Rat).Abs(rat(d))) != 0 {
			t.Fatalf("%v ÷ %v at scale %d: got %v, %v; want %v", d, e, scale, got, err, want)
		}
	}
	if got, err := NewDecimal(1e18, 0).Div(NewDecimal(1, 30), 0); err == nil {
		t.Errorf("49 digits gave %v", got)
	}
}
