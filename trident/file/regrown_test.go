package file_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
)

var codings = map[string]func(string) string{
	"plain": func(text string) string { return text }, "gzip": zipped, "UTF-16": func(text string) string { return wide(text, false) },
}

func TestHalfWrittenLineIsReadAgainIfItWasADeadLetter(t *testing.T) {
	for name, code := range codings {
		for _, lines := range []int{0, 2000} {
			for _, follow := range []bool{false, true} {
				scenario(t, fmt.Sprint(name, " after ", lines, " lines, follow ", follow), "in", false, func(j *job) {
					before := numbered("line", 1, lines)
					j.format = format.JSON[struct{ N int }]()
					j.write("in", code("\uFEFF"+before+`{"N":1`))
					j.expect(before, `{"N":1`)
					j.add("in", code("2"))
					j.expect(before, `{"N":1 {"N":12`)

					j.follow = follow
					j.add("in", code("50}\nd\n"))
					j.crash()
					j.expect(before, `{"N":1 {"N":12 {"N":1250} d`)
					if last := j.lines[len(j.lines)-1]; last.number != int64(lines+2) {
						j.t.Fatalf("the last line is %+v", last)
					}
					j.stop()
					j.follow = false
					j.add("in", code(`{"N":2}`))
					j.expect(before, `{"N":1 {"N":12 {"N":1250} d {"N":2}`)
					j.add("in", code("f\n"))
					j.expectRefusal("no line end")
				})
			}
		}
	}
}

// Each piece is added before a bounded run of its own.
func TestARecordThatGrowsBetweenRuns(t *testing.T) {
	for name, test := range map[string]struct {
		pieces  []string
		rows    []string
		refusal []string
	}{
		"a number":         {[]string{"k,v\na,12", "50\n"}, []string{"2:a=12"}, []string{"line 2 of", "start over"}},
		"a header":         {[]string{"k,v,no", "te\na,1,x\n"}, []string{"2:a=1"}, nil},
		"an unused column": {[]string{"k,v,note\na,1,ha", "l", "f\nb,2,\n"}, []string{"2:a=1", "3:b=2"}, nil},
		"an unused column below a line break": {
			[]string{"k,v,note\n\"a\nb\",1,ha", "l", "f\nc,2,\n"}, []string{"2:a\nb=1", "4:c=2"}, nil,
		},
		"a quoted cell": {
			[]string{"k,v\n\"a\nb", "c\nd\n", "e\",1\nf,2\n"}, []string{"2:dead", "3:dead", "3:dead", "4:dead", "2:a\nbc\nd\ne=1", "6:f=2"}, nil,
		},
		"a quoted cell with a line like a row": {
			[]string{"k,v\n\"a\nb,7\n", "c\",1\n"}, []string{"2:dead", "3:b=7"}, []string{"line 2 of", "open quote", "start over"},
		},
		"a stray quote": {
			[]string{"k,v\n\"a\nb,7\n", "c,1\n", "\"d\",2\n", "e,3\n"}, []string{"2:dead", "3:b=7", "4:c=1", "5:d=2", "6:e=3"}, nil,
		},
		"a number whose rest changes the decimal mark": {
			[]string{"k;v\na;1.0", "00,0\n"}, []string{"2:a=1"}, []string{"line 2 of", "start over"},
		},
		"a second record": {[]string{"k,v\na,12", "b,5\n"}, []string{"2:a=12"}, []string{"line 2 of", "put a line end", "after byte 8"}},
	} {
		for coding, code := range codings {
			csvScenario(t, name+", "+coding, "in", false, func(j *csvJob) {
				j.limit.Rows = 1
				j.write("in", code("\uFEFF"))
				var err error
				for _, piece := range test.pieces {
					j.must(err)
					j.add("in", code(piece))
					err = j.decodeAll(true)
				}
				if test.refusal != nil {
					wantRefusal(j.t, err, test.refusal...)
				} else {
					j.must(err)
				}
				j.compareRows(test.rows...)
			})
		}
	}
}

func TestTheWaysOnFromALineThatHasGrown(t *testing.T) {
	csvScenario(t, "a line end between two records", "in", false, func(j *csvJob) {
		j.write("in", "k,v\na,12")
		j.expectRows(false, "2:a=12")
		j.add("in", "b,5\n")
		wantRefusal(j.t, j.decodeAll(false), "after byte 8")
		j.stop()
		j.write("in", "k,v\na,12\nb,5\n")
		j.expectRows(false, "2:a=12", "3:b=5")
	})
	csvScenario(t, "starting over needs the files that are gone", "*", false, func(j *csvJob) {
		j.write("first", "k,v\nb,1\n")
		j.write("in", "k,v\na,12")
		j.expectRows(false, "2:b=1", "2:a=12")
		j.remove("first")
		j.add("in", "50\n")
		wantRefusal(j.t, j.decodeAll(false), "first put back", j.path("first"))
	})
}

func TestALineThatGrowsWhileTheRunWaitsIsLeftWhole(t *testing.T) {
	for name, code := range codings {
		csvScenario(t, name, "in", false, func(j *csvJob) {
			j.write("in", code("\uFEFFk,v\nb,1\na,12"))
			time.AfterFunc(500*time.Millisecond, func() { j.add("in", code("50\n")) })
			j.expectRows(false, "2:b=1")
			j.expectRows(false, "2:b=1", "3:a=1250")
		})
	}
}

// The positions are what the first release stored after a bounded run over each text.
func TestOpenLinesInPositionsOfFormat1(t *testing.T) {
	const (
		counted = "01020802080004e6d7f904939aa5a907000002184e656f640102315892a9caaee69d73696e"
		tall    = "01820c030c0007e6d7f904939aa5a907000002cbca1bf124350ec33c37816852ff4b89696e"
	)
	for _, test := range []struct{ position, text, row string }{
		{counted, "k,v\na,12\nc,3\n", "3:c=3"},
		{counted, "k,v\na,12 \nc,3\n", "3:c=3"},
		{counted, "k,v\na,1250\nc,3\n", ""},
		{tall, "k,v\n\"a\nb\",12\nc,3\n", "4:c=3"},
		{tall, "k,v\n\"a\nb\",1250\nc,3\n", ""},
	} {
		csvScenario(t, test.text, "in", false, func(j *csvJob) {
			j.write("in", test.text)
			j.positions["1"] = lo.Must(hex.DecodeString(test.position))
			if test.row == "" {
				wantRefusal(j.t, j.decodeAll(false), "has grown since")
			} else {
				j.expectRows(false, test.row)
			}
		})
	}
}

func TestAFileCutAtAnyByteCountsRightOrIsRefused(t *testing.T) {
	const text = "k,v,note\r\na,1250,x\r\n\"b\r\nc,7,\r\n\"\"d\",-3,\"e\r\nf\"\r\n\"stray,4,\r\né,56,g\r\n"
	want := []string{"2:a=1250", "3:b\nc,7,\n\"d=-3", "8:é=56"}
	for cut := len("k,v"); cut < len(text); cut++ {
		csvScenario(t, fmt.Sprint(cut), "in", false, func(j *csvJob) {
			j.write("in", text[:cut])
			j.must(j.decodeAll(false))
			j.add("in", text[cut:])
			if slices.Contains(j.rows, "4:c=7") { // a line of the open cell has passed for a row
				wantRefusal(j.t, j.decodeAll(false), "line 3 of", "start over")
				return
			}
			j.must(j.decodeAll(false))
			j.rows = slices.DeleteFunc(j.rows, func(row string) bool { return strings.HasSuffix(row, ":dead") })
			j.compareRows(want...)
		})
	}
}
