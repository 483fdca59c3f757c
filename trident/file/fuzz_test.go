package file_test

import (
	"bufio"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/galestream/gale/coordinator"
)

// A new reader takes over after every few lines, and all together agree with bufio.Scanner.
func FuzzLines(f *testing.F) {
	f.Add("a\r\n\nb\rc\nlast", uint8(0), false)
	f.Add(preamble, uint8(200), true)
	f.Fuzz(func(t *testing.T, text string, rows uint8, compressed bool) {
		// The first line keeps the text from passing for another coding.
		text = strings.Repeat("-", 300) + "\n" + text
		want, lines := []string{}, bufio.NewScanner(strings.NewReader(text))
		for lines.Buffer(nil, len(text)+1); lines.Scan(); {
			want = append(want, lines.Text())
		}
		if compressed {
			text = zipped(text)
		}
		synctest.Test(t, func(t *testing.T) {
			j := newJob(t, "in", false)
			j.write("in", text)
			for j.limit = (coordinator.Limit{Rows: 1 + int(rows), Bytes: 1 << 20}); len(j.lines) < len(want); j.stop() {
				j.must(j.step(quiet))
			}
			j.must(j.drain(quiet))
			equal(t, j.texts(), want)
		})
	})
}
