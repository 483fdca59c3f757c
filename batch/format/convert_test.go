package format_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

// checkValues is checkOutcomes for the values of one field.
func checkValues(t *testing.T, field format.Field, values map[string]string) {
	t.Helper()
	field.Name = "v"
	cases := map[string]string{`{"v":null}`: `{"v":null}`, `{"v":{}}`: "!found an object", `{"v":[1]}`: "!found an array"}
	for value, want := range values {
		if !strings.HasPrefix(want, "!") {
			want = `{"v":` + want + `}`
		}
		cases[`{"v":`+value+`}`], cases[`{"v": `+value+` }`] = want, strings.NewReplacer("byte 6", "byte 7", "byte 8", "byte 9").Replace(want)
	}
	checkOutcomes(t, format.JSONFields(field), cases)
}

func TestIntegers(t *testing.T) {
	checkValues(t, format.Field{Type: batch.Int}, map[string]string{
		"0": "0", "-0": "0", "1e3": "1000", "5.0": "5", "1200E-2": "12", `"-12"`: "-12", "0e99999999999999999999": "0",
		"9007199254740993":     "9007199254740993",
		"9223372036854775807":  "9223372036854775807",
		"-9223372036854775808": "-9223372036854775808",
		"9223372036854775808":  "!to 9223372036854775807",
		"-9223372036854775809": "!from -9223372036854775808",
		"5.5":                  `!field "v": found the number 5.5 at byte 6, want a whole number`,
		`"abc"`:                `!found the string "abc" at byte 6`,
		`""`:                   "!want a whole number",
		"true":                 "!found true",
	})
	checkValues(t, format.Field{Type: batch.Uint}, map[string]string{
		"18446744073709551615": "18446744073709551615", "7": "7",
		"18446744073709551616": "!from 0 to 18446744073709551615", "-1": "!from 0 to",
	})
}

func TestDecimals(t *testing.T) {
	zeros, nines := strings.Repeat("0", 1<<20), strings.Repeat("9", 36)
	checkValues(t, format.Field{Type: batch.DecimalType(2)}, map[string]string{
		"19.99": "19.99", `"19.99"`: "19.99", "19.9000": "19.9", "-0.05": "-0.05", "1999e-2": "19.99", "7": "7", `"\u0031"`: "1",
		nines + ".99":                 nines + ".99",
		"1." + zeros:                  "1",
		"1" + zeros + "e-1048576":     "1",
		"0." + zeros + "1e1048577":    "1",
		"19.999":                      "!at most 2 decimal places, the column's scale",
		"1e-999999999999999999999999": "!at most 2 decimal places",
		"1e999999999999999999999999":  "!at most 36 digits before the point",
		"1e36":                        "!at most 36 digits before the point",
		"1" + zeros:                   "!0… at byte 6",
		`"1,5"`:                       "!want a number",
		`"NaN"`:                       "!want a number",
	})
}

func TestRoundFloats(t *testing.T) {
	const refused = "!at most 9 decimal places"
	checkValues(t, format.Field{Type: batch.DecimalType(9), RoundFloats: true}, map[string]string{
		"54.900000000000006": "54.9", "0.3333333333333333": "0.333333333", `"-0.6666666666666666"`: "-0.666666667",
		"0.9999999999999999": "1", "-5.551115123125783e-17": "0", "1.2345678901234567e-99999999999999999999": "0",
		"0.00123456789012345": "0.001234568", "-12345.0000000005": "-12345.000000001", "1.2345678912000000e+00": "1.234567891",
		"12345678.123456789": "12345678.123456789", "9223372036854775807": "9223372036854775807",
		"0.12345678901234": refused, "0.123456789012345678": refused, "54.9000000000000060": refused, "1e-10": refused,
		"0." + strings.Repeat("3", 50): refused, "1.234567890123456e40": "!digits before the point", `"x"`: "!want a number",
	})
	checkValues(t, format.Field{Type: batch.DecimalType(9)}, map[string]string{"54.900000000000006": refused})
	_, err := format.JSONFields(format.Field{Name: "v", Type: batch.Int, RoundFloats: true}).Schema()
	if err == nil || !strings.Contains(err.Error(), "RoundFloats") {
		t.Errorf("on an int field: got %v", err)
	}
}

func TestFloats(t *testing.T) {
	checkValues(t, format.Field{Type: batch.Float}, map[string]string{
		"0.1": "0.1", "3": "3", `"-2.5e-9"`: "-2.5e-09", "1e21": "1e+21",
		`"NaN"`: `"NaN"`, `"Infinity"`: `"Infinity"`, `"-Infinity"`: `"-Infinity"`,
		"1e400": "!range of a 64-bit float", `"0x1p4"`: "!want a number", `"inf"`: "!want a number",
	})
}

func TestStrings(t *testing.T) {
	checkValues(t, format.Field{Type: batch.String}, map[string]string{
		`""`: `""`, `"é😀"`: `"é😀"`, `"\u00e9\ud83d\ude00\/\b\n\"\\"`: `"é😀/\u0008\n\"\\"`, `"\ufffd"`: "\"\ufffd\"",
		"\"a\xe9\"":      `!field "v": byte 8 (0xE9) is not UTF-8`,
		`"a\ud83d"`:      `!\ud83d at byte 8 is half of a surrogate pair`,
		`"\ude00\ud83d"`: "!surrogate",
		`"\ud83d\u0041"`: "!surrogate",
		"12":             "!found the number 12 at byte 6, want a string",
	})
	checkValues(t, format.Field{Type: batch.String, AsWritten: true}, map[string]string{
		"1.50": `"1.50"`, "1e3": `"1e3"`, "12": `"12"`, "false": `"false"`, `"\u0061"`: `"a"`, "\"\xff\"": "!not UTF-8",
	})
	checkOutcomes(t, ints("a"), map[string]string{"{\"other\":\"\xff\\ud800\",\"a\":1}": `{"a":1}`})
}

func TestBoolsAndBytes(t *testing.T) {
	checkValues(t, format.Field{Type: batch.Bool}, map[string]string{
		"true": "true", "false": "false", "1": "!want true or false", `"true"`: "!want true or false",
	})
	checkValues(t, format.Field{Type: batch.Bytes}, map[string]string{
		`""`: `""`, `"AP8="`: `"AP8="`, `"\/w=="`: `"/w=="`, `"not base64"`: "!base64", "1234": "!base64",
	})
}

func TestTimes(t *testing.T) {
	const noon, notTime = `"2026-01-31T12:00:00Z"`, "!want a time such as"
	checkValues(t, format.Field{Type: batch.Time}, map[string]string{
		noon: noon, `"2026-01-31t12:00:00z"`: noon, `"2026-01-31 12:00:00"`: noon, `"2026-01-31T12:00"`: noon,
		`"2026-01-31 13:00:00+01"`: noon, `"2026-01-31T06:30:00-0530"`: noon, `"2026-01-31 13:00:00 +0100"`: noon,
		`"2026-01-31 12:00:00 UTC"`: noon, `"20260131T120000Z"`: noon, `"2026-01-31T11:59:60Z"`: noon,
		"1769860800000": noon, `"1769860800000"`: noon, "1.7698608e12": noon,

		`"2026-01-31"`:                     `"2026-01-31T00:00:00Z"`,
		`"20240229"`:                       `"2024-02-29T00:00:00Z"`,
		`"2026-01-31T12:00:00,5"`:          `"2026-01-31T12:00:00.5Z"`,
		`"2026-01-31T12:00:00.1234567891"`: `"2026-01-31T12:00:00.123456789Z"`,
		"1769860800000.25":                 `"2026-01-31T12:00:00.00025Z"`,
		`"0001-01-01T00:00:00Z"`:           "null",

		`"2026-02-29"`: notTime, `"2026-13-01"`: notTime, `"2026-01-00"`: notTime, `"2026-01-31T24:00:00Z"`: notTime,
		`"03/04/2026"`: "!ambiguous", `"2026-01-31T12:00:00 CET"`: notTime, `"2026-01-31T12:00:00."`: notTime,
		`"2026-01-31T12:00:00Zx"`: notTime, `"2026-0131"`: notTime, `"2026"`: "!--time-unit", `""`: notTime, "true": notTime,

		`"1677-12-31T23:59:59Z"`: "!1678 to 2261", `"2262-01-01"`: "!1678 to 2261",
	})
}

func TestTimesAgreeWithPackageTime(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var lines []string
	var want []int64
	for range 5000 {
		at := time.Unix(r.Int64N(18e9)-9e9, r.Int64N(1e9)).In(time.FixedZone("", 900*(r.IntN(97)-48)))
		for _, layout := range []string{time.RFC3339Nano, "2006-01-02 15:04:05.000000000 -0700", "20060102T150405,999999999Z0700"} {
			lines, want = append(lines, `{"t":"`+at.Format(layout)+`"}`), append(want, at.UnixNano())
		}
		ms := at.UnixMilli()
		lines, want = append(lines, `{"t":`+strconv.FormatInt(ms, 10)+`}`), append(want, ms*1e6)
	}
	got := decode(t, format.JSONFields(format.Field{Name: "t", Type: batch.Time, TimeUnit: format.Milliseconds}), recordsOf(lines...))
	if len(got.Refused) > 0 {
		t.Fatal(got.Refused[0].Cause)
	}
	for i, nanos := range got.Rows.Column(0).Ints() {
		if nanos != want[i] {
			t.Fatalf("%s: got %d, want %d", lines[i], nanos, want[i])
		}
	}
}
