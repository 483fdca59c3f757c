package jsonscan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/internal/names"
)

// scanned reads lines as a decoder does, and returns how many of them the scanner had to read.
func scanned(t *testing.T, s *Scanner, known *Shapes, count int, line func(i int) string) int {
	t.Helper()
	var records batch.Records
	for i := range count {
		text := line(i)
		records.Items = append(records.Items, batch.Record{Value: batch.Span{Start: int32(len(records.Data)), Len: int32(len(text))}})
		records.Data = append(records.Data, text...)
	}
	records.Data = append(records.Data, make([]byte, matchPadding)...)
	before := s.record
	for items := records.Items; len(items) > 0; {
		n := known.Match(records.Data, items)
		if n == 0 {
			if s.Scan(records.Data, items[0].Value) != OneObject {
				t.Fatalf("%s is no object", records.Value(count-len(items)))
			}
			known.Learn(s)
			n = 1
		}
		known.Earn(n)
		items = items[n:]
	}
	return int(s.record - before)
}

func TestShapesAreLearntAndFollowTheStream(t *testing.T) {
	if !canMatch {
		t.Skip("no vector code for this processor")
	}
	s := NewScanner([]names.Path{names.Split("a")})
	known := new(NewShapes())
	scalars := []string{`""`, `"é\n\u00e9"`, `"` + strings.Repeat("x", 100) + `"`, "0", "-1.25", "12345678901234567890", "null", "true", "false"}
	shapes := []string{`{"a":1,"b":%s}`, `{"a":1,"b":{"c":[%s]}}`, `{"b": %s, "a key that is longer than one piece": {}}`}
	if n := scanned(t, s, known, 1000, func(i int) string { return fmt.Sprintf(shapes[i%3], scalars[i/3%len(scalars)]) }); n != len(shapes) {
		t.Errorf("%d records were scanned, want one for each shape", n)
	}
	scanned(t, s, known, 10_000, func(i int) string { return fmt.Sprintf(`{"key%d":0}`, i) })
	if n := scanned(t, s, known, 10_000, func(int) string { return `{"new":0,"a":2}` }); n > learnCost+maxDoubt+1 {
		t.Errorf("%d records were scanned after the stream changed", n)
	}
}
