package file_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/galestream/gale/batch"
)

// braces is a format that refuses a line with an unclosed brace.
type braces struct{ batch.Format }

func (b braces) NewDecoder([]int) batch.Decoder { return b }

func (braces) Decode(records *batch.Records) (decoded batch.Decoded, err error) {
	if line := records.Value(0); line[0] == '{' && !bytes.HasSuffix(line, []byte("}")) {
		decoded.Refused = make([]batch.Refusal, 1)
	}
	return decoded, nil
}

func TestHalfWrittenLineIsReadAgainIfItWasADeadLetter(t *testing.T) {
	for name, code := range map[string]func(string) string{
		"plain": func(text string) string { return text }, "gzip": zipped, "UTF-16": func(text string) string { return wide(text, false) },
	} {
		for _, lines := range []int{0, 2000} {
			for _, follow := range []bool{false, true} {
				scenario(t, fmt.Sprint(name, " after ", lines, " lines, follow ", follow), "in", false, func(j *job) {
					before := numbered("line", 1, lines)
					j.format = braces{}
					j.write("in", code("\uFEFF"+before+"{a"))
					j.expect(before, "{a")
					j.add("in", code("b"))
					j.expect(before, "{a {ab")

					j.follow = follow
					j.add("in", code("c}\nd\n"))
					j.crash()
					if j.expect(before, "{a {ab {abc} d"); j.lines[len(j.lines)-1].number != int64(lines+2) {
						j.t.Fatalf("the last line is %+v", j.lines[len(j.lines)-1])
					}
					j.stop()
					j.follow = false
					j.add("in", code("{e}"))
					j.expect(before, "{a {ab {abc} d {e}")
					j.add("in", code("f\n"))
					j.expectRefusal("no line end")
				})
			}
		}
	}
}
