package format_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

// checkCells reads each cell, quoted, as the only one of a record.
func checkCells(t *testing.T, typ batch.Type, cases map[string]string, options ...format.Option) {
	t.Helper()
	f := format.CSVFields([]format.Field{{Name: "v", Type: typ}}, append(options, format.Columns("v"))...)
	for cell, want := range cases {
		if want[0] != '!' {
			want = `{"v":` + want + `}`
		}
		checkOutcomes(t, f, map[string]string{`"` + cell + `"`: want})
	}
}

func TestNumbersAsPeopleWriteThem(t *testing.T) {
	const no = "!want a number"
	checkCells(t, batch.DecimalType(3), map[string]string{
		"12": "12", " 12 ": "12", "+12": "12", "-0.5": "-0.5", ".5": "0.5", "5.": "5", "1.234": "1.234", "1.2E3": "1200", "1,2E+03": "1200",
		"1,234.5": "1234.5", "1.234,5": "1234.5", "1,234,567": "1234567", "1.234.567": "1234567", "12,34,567.5": "1234567.5",
		"1 234,5": "1234.5", "1\u202f234": "1234", "1'234.5": "1234.5", "12,5": "12.5", "0,125": "0.125", "1234,567": "1234.567", "1 234,567": "1234.567",
		"$1,234.50": "1234.5", "-$5": "-5", "$-5": "-5", "5,50\u00a0€": "5.5", "R$ 5": "5", "(12.50)": "-12.5", "($5)": "-5", "$(5)": "-5", "12-": "-12", "−12": "-12",
		"NULL": "null", `\N`: "null", "n/a": "null", "99999999999999999999": "99999999999999999999",
		"1,234": `!found "1,234", which is ambiguous`, "$1,234": "!--decimal-mark", "0.1234": "!at most 3 decimal places",
		"12%": no, "12 kg": no, "50¢": no, "1,23,4": no, "1.2.3": no, "1 2": no, "1,234 567": no, "01,234,567": no, "(-5)": no, "--5": no, "(5": no, "5)": no,
		"$5€": no, "-": no, ".": no, "1e": no, "1-2": no, "#DIV/0!": no, "NaN": no, "1.234,5.6": no, "0x10": no,
	})
	checkCells(t, batch.DecimalType(3), map[string]string{"1,234": "1.234", "1.234": "1234", "-1.234": "-1234", "1.5": "!call for a decimal comma"}, format.DecimalComma)
	checkCells(t, batch.DecimalType(3), map[string]string{"1,234": "1234", "1,5": "!call for a decimal point"}, format.DecimalPoint)
	checkCells(t, batch.Uint, map[string]string{"7": "7", "7.0": "7", "7.5": "!whole number", "(7)": "!from 0 to"})
	checkCells(t, batch.Float, map[string]string{"7": "7", "0,5": "0.5", "nan": `"NaN"`, "-Inf": `"-Infinity"`, "1e400": "!range"})
	checkCells(t, batch.Bool, map[string]string{"TRUE": "true", "y": "true", "0": "false", "No": "false", "2": "!want true or false"})
}

func TestEveryMonthHasItsDays(t *testing.T) {
	var cells, want []string
	for year := 1678; year <= 2261; year++ {
		for i := range 12 * 4 {
			month, day := i/4+1, 28+i%4
			cells = append(cells, fmt.Sprintf("%d-%02d-%d", year, month, day))
			if at, err := time.Parse(time.DateOnly, cells[len(cells)-1]); err == nil {
				want = append(want, `{"T":"`+at.Format(time.RFC3339)+`"}`)
			}
		}
	}
	got := decode(t, format.CSV[struct{ T time.Time }](format.Columns("t")), recordsOf(cells...))
	if !slices.Equal(encode(t, got.Rows), want) {
		t.Errorf("got %d dates that differ from the %d of package time", got.Rows.Len(), len(want))
	}
}

// FuzzCSVNumber compares a plain number with strconv, and with itself in the other spelling.
func FuzzCSVNumber(f *testing.F) {
	for _, seed := range []string{"0.1", "-0", "-12.50", "123456789012.345", "9007199254740993", "1e-3", ".5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseFloat(text, 64)
		if err != nil || strings.Trim(text, "0123456789.e-") != "" || strings.Contains(text, "_") {
			return
		}
		read := func(typ batch.Type, mark format.DecimalMark) *batch.Batch {
			f := format.TSVFields([]format.Field{{Name: "v", Type: typ}}, format.Columns("v"), mark)
			return decode(t, f, recordsOf(strings.ReplaceAll(text, ".", string(rune(mark))))).Rows
		}
		if got := read(batch.Float, format.DecimalPoint).Column(0).Floats(); len(got) != 1 || math.Float64bits(got[0]) != math.Float64bits(want) {
			t.Errorf("got %v, want %v", got, want)
		}
		for _, typ := range []batch.Type{batch.Float, batch.Int, batch.Uint, batch.DecimalType(2)} {
			if point, comma := encode(t, read(typ, format.DecimalPoint)), encode(t, read(typ, format.DecimalComma)); !slices.Equal(point, comma) {
				t.Errorf("as %v: %v with a point, %v with a comma", typ, point, comma)
			}
		}
	})
}

func TestDatesAsPeopleWriteThem(t *testing.T) {
	const day, evening, no = `"2026-04-25T00:00:00Z"`, `"2026-04-25T21:05:00Z"`, "!want a time"
	check := func(order format.DateOrder, cases map[string]string) {
		checkCells(t, batch.Time, cases, order)
		for text, want := range cases {
			checkValues(t, format.Field{Type: batch.Time, DateOrder: order}, map[string]string{strconv.Quote(text): want})
		}
	}
	check(0, map[string]string{
		"2026/4/25": day, "2026.04.25": day, "25/04/2026": day, "4/25/2026": day, "25-4-2026": day, "25.04.26": day, "25 Apr 2026": day,
		"25-APR-26": day, "25APR2026": day, "Saturday, April 25th, 2026": day, "Apr. 25, 2026": day, "20260425": day,
		"4/25/2026 9:05 PM": evening, "2026-04-25 9:05pm": evening, "Sat, 25 Apr 2026 21:05:00 GMT": evening, "25/Apr/2026:23:05:00 +0200": evening,
		"April 25, 2026 at 9:05 PM": evening, "4/25/2026 12:00 AM": day, "4/25/2026 12 PM": `"2026-04-25T12:00:00Z"`, "25.04.2026, 22:05 GMT+01:00": evening,
		"03.04.2026": `"2026-04-03T00:00:00Z"`, "4/4/2026": `"2026-04-04T00:00:00Z"`, "1 Jan 69": `"1969-01-01T00:00:00Z"`, "1 Jan 68": `"2068-01-01T00:00:00Z"`,
		"03/04/2026": "!--date-order", "25/04/26": "!the year may be first", "1769860800": `"2026-01-31T12:00:00Z"`,
		"31/04/2026": no, "13/13/2026": no, "2026/25/04": no, "46023": "!--time-unit", "Apr 2026": no, "25/04-2026": no, "4/25/2026 13:00 PM": no,
		"4/25/2026 24:00": no, "4/25/2026 9": no, "4/25/2026 9:05 EST": no, "25 Apx 2026": no, "April May 2026": no,
	})
	check(format.DayFirst, map[string]string{"03/04/2026": `"2026-04-03T00:00:00Z"`, "25/04/26": day, "Apr 25 2026": day, "04/25/2026": "!the day first"})
	check(format.MonthFirst, map[string]string{"03/04/2026": `"2026-03-04T00:00:00Z"`, "2026/04/25": day, "25/04/2026": "!the month first"})
}
