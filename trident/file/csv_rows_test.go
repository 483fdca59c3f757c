package file_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/batch/format"
)

func TestTotalsFarDownAFile(t *testing.T) {
	const rows = 1100 // of 1 KiB each, which is past the sample
	note := strings.Repeat("x", 1<<10)
	text := "\uFEFFk,v,note\n" + strings.Repeat("a,2,"+note+"\n", rows) +
		fmt.Sprintf("Subtotal,%d,\nTotal,40,\nb,1,x\nTotal,%d,9\nc,1,x\nSum,5,\n", 2*rows, 2*rows+41)
	want := []string{"1102:dead", "1103:Total=40", "1104:b=1", "1105:dead", "1106:c=1", "1107:dead"}
	for name, code := range map[string]func(string) string{"plain": codings["plain"], "gzip": zipped} {
		for _, limit := range []int{rows + 2, 1 << 20} {
			csvScenario(t, fmt.Sprint(name, " in batches of ", limit), "in", false, func(j *csvJob) {
				j.limit.Rows = limit
				j.write("in", code(text))
				j.must(j.decodeAll(true))
				j.rows = j.rows[rows:]
				j.compareRows(want...)
			})
		}
		csvScenario(t, name+", followed, ends no table", "in", true, func(j *csvJob) {
			j.write("in", code(text))
			j.must(j.decodeAll(false))
			j.rows = j.rows[rows:]
			j.compareRows(append(slices.Clone(want[:5]), "1107:Sum=5")...)
		})
	}
}

func TestStrictEmptyLinesOfOneColumnCountOnceRowsFollow(t *testing.T) {
	for _, follow := range []bool{false, true} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			csvScenario(t, fmt.Sprintf("follow %v, %q", follow, lineEnd), "in", follow, func(j *csvJob) {
				j.format = format.CSV[struct {
					K string
					V *int `csv:"k"`
				}](format.Strict())
				for _, c := range strings.ReplaceAll("k\n1\n\n\n2\n\n", "\n", lineEnd) {
					j.add("in", string(c))
					if follow || c == '\n' {
						j.must(j.decodeAll(false))
					}
				}
				j.compareRows("2:1=1", "3:=0", "4:=0", "5:2=2")
			})
		}
	}
}
