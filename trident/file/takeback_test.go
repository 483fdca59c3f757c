package file_test

import (
	"bytes"
	"fmt"
	"testing"
)

func TestHalfWrittenLineIsReadAgainIfItWasADeadLetter(t *testing.T) {
	unclosed := func(line []byte) bool { return line[0] == '{' && !bytes.HasSuffix(line, []byte("}")) }
	for name, code := range map[string]func(string) string{
		"plain": func(text string) string { return text }, "gzip": zipped, "UTF-16": func(text string) string { return wide(text, false) },
	} {
		for _, lines := range []int{0, 2000} {
			for _, follow := range []bool{false, true} {
				scenario(t, fmt.Sprint(name, " after ", lines, " lines, follow ", follow), "in", false, func(j *job) {
					before := numbered("line", 1, lines)
					j.refuses = unclosed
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
