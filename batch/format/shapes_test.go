package format

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// scanned decodes lines, and returns how many of them the scanner had to read.
func scanned(t *testing.T, d *jsonDecoder, count int, line func(i int) string) int {
	t.Helper()
	var records batch.Records
	for i := range count {
		text := line(i)
		records.Items = append(records.Items, batch.Record{Value: batch.Span{Start: int32(len(records.Data)), Len: int32(len(text))}})
		records.Data = append(records.Data, text...)
	}
	records.Data = append(records.Data, make([]byte, matchPadding)...)
	before := d.scanner.record
	if got, err := d.Decode(&records); err != nil || got.Rows.Len() != count {
		t.Fatal(got.Refused, err)
	}
	return int(d.scanner.record - before)
}

func TestShapesAreLearntAndFollowTheStream(t *testing.T) {
	if !canMatch {
		t.Skip("no vector code for this processor")
	}
	d := JSONFields(Field{Name: "a", Type: batch.Int}).NewDecoder([]int{0}).(*jsonDecoder)
	scalars := []string{`""`, `"é\n\u00e9"`, `"` + strings.Repeat("x", 100) + `"`, "0", "-1.25", "12345678901234567890", "null", "true", "false"}
	shapes := []string{`{"a":1,"b":%s}`, `{"a":1,"b":{"c":[%s]}}`, `{"b": %s, "a key that is longer than one piece": {}}`}
	if n := scanned(t, d, 1000, func(i int) string { return fmt.Sprintf(shapes[i%3], scalars[i/3%len(scalars)]) }); n != len(shapes) {
		t.Errorf("%d records were scanned, want one for each shape", n)
	}
	scanned(t, d, 10_000, func(i int) string { return fmt.Sprintf(`{"key%d":0}`, i) })
	if n := scanned(t, d, 10_000, func(int) string { return `{"new":0,"a":2}` }); n > learnCost+maxDoubt+1 {
		t.Errorf("%d records were scanned after the stream changed", n)
	}
}

func TestRFC3339AgreesWithTheStandardLibrary(t *testing.T) {
	const good = "2024-02-29T19:50:09.123+01:30"
	for at := range len(good) {
		for c := range 256 {
			text := good[:at] + string([]byte{byte(c)}) + good[at+1:]
			got, ok := parseRFC3339([]byte(text))
			want, err := time.Parse(time.RFC3339, lo.Ternary(text[10] == ' ', text[:10]+"T"+text[11:], text))
			if beyondRFC := text[22] == ' ' || text[26:] == ":60"; !beyondRFC && (ok != (err == nil) || ok && !got.Equal(want)) {
				t.Errorf("%q: got %v, %v; want %v, %v", text, got, ok, want, err)
			}
		}
	}
}
