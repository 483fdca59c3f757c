package format_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

// agreeWithModel decodes the lines as one batch, so that each meets the guesses
// that the others left, and has the next as its padding. It returns the number of rows.
func agreeWithModel(t *testing.T, lines []string) int {
	t.Helper()
	f, records := format.JSONFields(modelFields...), recordsOf(lines...)
	got, pruned := decode(t, f, records), decodeWith(t, f.NewDecoder(nil), records)
	if !slices.Equal(got.Origins, pruned.Origins) {
		t.Fatalf("%q: rows from %v with all columns, from %v with none", lines, got.Origins, pruned.Origins)
	}
	survey, objects := format.NewSurvey("o.i", "s"), 0
	survey.Add(records)
	refused := lo.SliceToMap(got.Refused, func(r batch.Refusal) (int, error) { return r.Index, r.Cause })
	for i, line := range lines {
		record := bytes.TrimPrefix(records.Value(i), []byte("\ufeff"))
		trimmed := bytes.Trim(record, " \t\r\n")
		want := model(record)
		row, isRow := slices.BinarySearch(got.Origins, int32(i))
		if isRow != (want != nil) || (refused[i] != nil) != (want == nil && len(trimmed) > 0) {
			t.Fatalf("%q: row %v, cause %v, want %v", line, isRow, refused[i], want)
		}
		if isRow && !slices.Equal(modelRow(got.Rows, row), want) {
			t.Fatalf("%q:\n got %v\nwant %v", line, modelRow(got.Rows, row), want)
		}
		if json.Valid(record) && trimmed[0] == '{' {
			objects++
		}
	}
	if survey.Objects() != objects {
		t.Fatalf("%q: the survey has %d objects, want %d", lines, survey.Objects(), objects)
	}
	// The model knows no times, but they too must not depend on pruning.
	if !slices.Equal(decode(t, everyType, records).Origins, decodeWith(t, everyType.NewDecoder(nil), records).Origins) {
		t.Fatalf("%q: pruning a time changes the rows", lines)
	}
	return got.Rows.Len()
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) space() string { return g.pick("", "", "", "", "", "", "", " ", " ", "\t\r\n ") }

func (g generator) number() string {
	digits := strconv.FormatUint(g.Uint64()>>g.IntN(64), 10)
	return g.pick("", "", "", "-") + digits + g.pick("", "", "", "", "", "", ".0", ".25", ".125", "e2", "00E-2", ".5e+1", "e19")
}

func (g generator) text() string {
	return `"` + strings.Join(lo.Times(g.IntN(6), func(int) string {
		if g.IntN(40) == 0 {
			return g.pick("\xff", `\ud83d`, `\uDE00`, "\xc3")
		}
		return g.pick("a", "bcd", "12345678", " !#", "é", "😀", `\n`, `\"`, `\\`, `\u00e9`, `\ud83d\ude00`, "}", ",", "\x7f")
	}), "") + `"`
}

func (g generator) value(depth int) string {
	switch n := g.IntN(6); {
	case n == 0 && depth < 4:
		return g.object(depth + 1)
	case n == 1 && depth < 4:
		return "[" + g.space() + strings.Join(lo.Times(g.IntN(3), func(int) string { return g.value(depth+1) + g.space() }), ",") + "]"
	case n == 2:
		return g.text()
	case n == 3:
		return g.number()
	default:
		return g.pick("null", "true", "false")
	}
}

// member mostly gives a key a value of its own type.
func (g generator) member(depth int) string {
	const long = "a key that is longer than two words"
	var key, value string
	switch n := g.IntN(10); {
	case n < 3:
		key, value = g.pick("i", "I", `\u0069`, "u", "f", "d", "o.i", "t"), g.pick(g.number(), g.number(), `"`+g.number()+`"`)
	case n < 5:
		key, value = g.pick("s", "S", "ſ", "w", long+".w"), g.text()
	case n < 7 && depth < 4:
		key, value = g.pick("o", "o", "O", long, long+"!", "o."+long), g.object(depth+1)
	case n == 7:
		key, value = g.pick("b", "y", "w"), g.pick("true", "null", `"aGk="`)
	default:
		key, value = g.pick("x", "", "o", "w", long+"?", strings.Repeat("k", 200)), g.value(depth)
	}
	return g.space() + `"` + key + `"` + g.space() + ":" + g.space() + value + g.space()
}

func (g generator) object(depth int) string {
	return "{" + strings.Join(lo.Times(g.IntN(5), func(int) string { return g.member(depth) }), ",") + g.space() + "}"
}

// damage returns near misses of a record. A cut comes with the rest of the record right after it.
func (g generator) damage(record string) []string {
	at := g.IntN(len(record))
	stray := g.pick("", "{", "}", "[", "]", `"`, `\`, ",", ":", "0", "-", ".", "e", " ", "\x00", "\x1f", "\x80", "u")
	return []string{record[:at], record[at:], record[:at] + stray + record[at:], record[:at] + stray + record[at+1:]}
}

func TestAgreesWithEncodingJSON(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	rows, total := 0, 0
	for range 100 {
		var lines []string
		for range 40 {
			record := g.space() + g.object(1) + g.space()
			lines = append(append(lines, record), g.damage(record)...)
		}
		rows, total = rows+agreeWithModel(t, lines), total+len(lines)
	}
	if rows < total/10 || rows > total*9/10 {
		t.Errorf("%d rows from %d records: the generator tests only one side", rows, total)
	}
}

func TestEveryCutAndEveryByte(t *testing.T) {
	const record = `{"s":"a\u00e9\n","i":-12,"d":1.5e+1,"u":123456789,"o":{"i":0},"x":[true,false,null,[],{}]}`
	for at := range len(record) {
		lines := []string{record, record[:at], record[at:]}
		for c := range 256 {
			lines = append(lines, record[:at]+string([]byte{byte(c)})+record[at+1:])
		}
		agreeWithModel(t, lines)
	}
}

func FuzzJSON(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(5, 6))}
	for range 30 {
		f.Add(g.object(1), g.object(1))
	}
	f.Add(`{"t":"2026-01-31T12:00:00.5+01:00"}`, "\ufeff{}")
	f.Fuzz(func(t *testing.T, a, b string) {
		if len(a) > format.MaxDepth || len(b) > format.MaxDepth {
			t.Skip("it could pass the depth limit, which the model lacks")
		}
		agreeWithModel(t, []string{a, b, a})
	})
}
