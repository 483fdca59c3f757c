package format_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

// checkNumericTimes reads each number from JSON, bare and quoted, and from CSV.
func checkNumericTimes(t *testing.T, unit format.TimeUnit, cases map[string]string) {
	t.Helper()
	fields := []format.Field{{Name: "v", Type: batch.Time, TimeUnit: unit}}
	for number, want := range cases {
		if want[0] != '!' {
			want = `{"v":"` + want + `"}`
		}
		checkAfter(t, format.JSONFields(fields...), `{"v":null}`, map[string]string{`{"v":` + number + `}`: want, `{"v":"` + number + `"}`: want})
		checkOutcomes(t, format.CSVFields(fields, format.Columns("v")), map[string]string{number: want})
	}
}

func TestNumericTimesWithoutAUnit(t *testing.T) {
	const noon, no = "2026-01-31T12:00:00Z", `!gale:",unit=ms", or with --time-unit`
	cases := map[string]string{
		"1769860800": noon, "1769860800000": noon, "1769860800000000": noon, "1769860800000000000": noon,
		"1.7698608e9": noon, "1.7698608E12": noon, "17698608000e-1": noon, "1769860800.000": noon,
		"1769860800.123": "2026-01-31T12:00:00.123Z", "1769860800123.456": "2026-01-31T12:00:00.123456Z",
		"1769860800.1234567899": "2026-01-31T12:00:00.123456789Z", "978307199.999": no,
		"0": no, "1": no, "20484": no, "202601": no, "202601311200": no, "20260131120000": no, "20260131120000000": no,
		"-1": no, "-1769860800": no, "1e400": no, "1e-400": no, "99999999999999999999": no, "9999999999999999999": no,
	}
	for _, zeros := range []int{0, 3, 6, 9} {
		round, nines := strings.Repeat("0", zeros), strings.Repeat("9", zeros)
		cases["978307199"+nines] = no
		cases["978307200"+round] = "2001-01-01T00:00:00Z"
		cases["9214646399"+round] = "2261-12-31T23:59:59Z"
		cases["9214646400"+round] = no
	}
	checkNumericTimes(t, 0, cases)
	checkValues(t, format.Field{Type: batch.Time}, map[string]string{`20260131`: no, `"20260131"`: `"2026-01-31T00:00:00Z"`, `"20261331"`: no})
	checkCells(t, batch.Time, map[string]string{"1.76986E+12": "!a spreadsheet has rounded", "1.7698608E+12": `"` + noon + `"`})
}

func TestNumericTimesWithAUnit(t *testing.T) {
	const start = "1970-01-01T00:00:00Z"
	checkNumericTimes(t, format.Seconds, map[string]string{
		"0": start, "-1.25": "1969-12-31T23:59:58.75Z", "-1e-30": "1969-12-31T23:59:59.999999999Z", "20260131": "1970-08-23T11:48:51Z",
		"-9214560000": "1678-01-01T00:00:00Z", "-9214560000.5": "!1678 to 2261", "1769860800000": `!the unit "s" calls for seconds since 1970`,
	})
	checkNumericTimes(t, format.Milliseconds, map[string]string{"1500": "1970-01-01T00:00:01.5Z", "1769860800": "1970-01-21T11:37:40.8Z"})
	checkNumericTimes(t, format.Microseconds, map[string]string{"1769860800000": "1970-01-21T11:37:40.8Z"})
	checkNumericTimes(t, format.Nanoseconds, map[string]string{"1.9": "1970-01-01T00:00:00.000000001Z", "-9223372036854775808": "!1678 to 2261"})
	checkNumericTimes(t, format.Days, map[string]string{
		"0": start, "20484": "2026-01-31T00:00:00Z", "20484.0": "2026-01-31T00:00:00Z", "-1": "1969-12-31T00:00:00Z",
		"20484.5": "!whole days", "20260131": "!whole days",
	})
	const no = "!a date such as 20260302"
	checkNumericTimes(t, format.YearMonthDay, map[string]string{
		"20260131": "2026-01-31T00:00:00Z", "20240229": "2024-02-29T00:00:00Z", "19691231": "1969-12-31T00:00:00Z",
		"20260229": no, "20261301": no, "20260100": no, "260131": no, "0": no, "-20260131": no, "20260131.5": no, "99991231": no,
		"2026013112": "2026-01-31T12:00:00Z", "202601311205": "2026-01-31T12:05:00Z", "20260131235959": "2026-01-31T23:59:59Z",
		"2026013124": no, "202601311260": no, "20260131120060": no, "202601311": no, "2026013112000000": no, "202601": no,
	})
}

func TestNumericTimesAgreeWithBigArithmetic(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for unit, nanos := range map[format.TimeUnit]int64{format.Seconds: 1e9, format.Milliseconds: 1e6, format.Microseconds: 1e3, format.Nanoseconds: 1} {
		cases := map[string]string{}
		for range 100 {
			number := fmt.Sprintf("%de%d", r.Int64N(1e18)-5e17, -8-r.IntN(15))
			exact, _ := new(big.Rat).SetString(number)
			exact.Mul(exact, big.NewRat(nanos, 1))
			cases[number] = time.Unix(0, new(big.Int).Div(exact.Num(), exact.Denom()).Int64()).UTC().Format(time.RFC3339Nano)
		}
		checkNumericTimes(t, unit, cases)
	}
}

func TestUnitInATag(t *testing.T) {
	type order struct {
		Day  time.Time  `gale:"day,unit=days"`
		Paid *time.Time `gale:",unit=date" json:"paid"`
	}
	checkOutcomes(t, format.JSON[order](), map[string]string{
		`{"day":20484,"paid":20260201}`:  `{"day":"2026-01-31T00:00:00Z","paid":"2026-02-01T00:00:00Z"}`,
		`{"day":"2026-01-31T12:00:00Z"}`: `{"day":"2026-01-31T12:00:00Z","paid":null}`,
	})
	type wrong struct {
		Day   time.Time `gale:",unit=weeks"`
		Count int       `gale:",unit=s"`
	}
	_, err := format.JSON[wrong]().Schema()
	for _, want := range []string{`"weeks" is not a unit of time; use s, ms`, "only a time.Time has a unit"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}
