package file_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
)

// csvJob notes each row as "line:key=value", and each dead letter as "line:dead".
type csvJob struct {
	*job
	rows []string
}

func csvScenario(t *testing.T, name, pattern string, follow bool, f func(*csvJob)) {
	scenario(t, name, pattern, follow, func(j *job) {
		j.format = format.CSV[struct {
			K string
			V int
		}]()
		f(&csvJob{job: j})
	})
}

func (j *csvJob) note(records *batch.Records) {
	decoded, err := j.format.NewDecoder([]int{0, 1}).Decode(records)
	j.must(err)
	for i, item := range records.Items {
		row := decoded.Rows.Len() - len(decoded.Origins)
		if len(decoded.Origins) > 0 && int(decoded.Origins[0]) == i {
			j.rows = append(j.rows, fmt.Sprintf("%d:%s=%d", item.Offset, decoded.Rows.Column(0).Text(row), decoded.Rows.Column(1).Ints()[row]))
			decoded.Origins = decoded.Origins[1:]
		} else if len(decoded.Refused) > 0 && decoded.Refused[0].Index == i {
			j.rows, decoded.Refused = append(j.rows, fmt.Sprint(item.Offset, ":dead")), decoded.Refused[1:]
		}
	}
}

// decodeAll reads until nothing comes, with a new reader for each Read if restart is set.
func (j *csvJob) decodeAll(restart bool) error {
	for {
		if err := j.open(); err != nil {
			return err
		}
		patience := quiet
		if j.follow {
			patience = time.Second
		}
		ctx, cancel := context.WithTimeout(j.t.Context(), patience)
		err := j.reader.Wait(ctx)
		cancel()
		if errors.Is(err, io.EOF) {
			j.stop()
			return nil
		} else if errors.Is(err, context.DeadlineExceeded) {
			return nil
		} else if err != nil {
			return err
		}
		progress, err := j.reader.Read(j.t.Context(), j.limit, j.note)
		if err != nil {
			return err
		}
		maps.Copy(j.positions, progress.Moved)
		if restart {
			j.stop()
		}
	}
}

func (j *csvJob) expectRows(restart bool, want ...string) {
	j.t.Helper()
	j.must(j.decodeAll(restart))
	j.compareRows(want...)
}

func (j *csvJob) compareRows(want ...string) {
	j.t.Helper()
	if diff := cmp.Diff(want, j.rows); diff != "" {
		j.t.Fatalf("(-want +got)\n%.2000s", diff)
	}
}

const quotedCSV = "Report\r\n\r\nv;k\r\n1;\"a\r\n;b\"\r\n2;5\" nail\r\n3;\"open\r\n1.200;\"c\"\r\n5,0;d"

var quotedRows = []string{"4:a\n;b=1", `6:5" nail=2`, "7:dead", "8:c=1200", "9:d=5"}

func TestCSVResumesAfterEveryRecord(t *testing.T) {
	for name, text := range map[string]string{
		"plain": "\uFEFF" + quotedCSV, "gzip": zipped(quotedCSV), "UTF-16": wide("\uFEFF"+quotedCSV, false),
		"CR": strings.Replace(strings.ReplaceAll(quotedCSV, "\r\n", "\r"), "a\r", "a\n", 1),
	} {
		csvScenario(t, name, "in", false, func(j *csvJob) {
			j.limit.Rows = 1
			j.write("in", text)
			if name == "CR" {
				j.expectRows(true, "4:a\n;b=1", `5:5" nail=2`, "6:dead", "7:c=1200", "8:d=5")
			} else {
				j.expectRows(true, quotedRows...)
			}
		})
	}
}

func TestCSVFollowedByteByByte(t *testing.T) {
	csvScenario(t, "", "in", true, func(j *csvJob) {
		for _, c := range strings.Replace(quotedCSV, "1.200", "1200", 1) + "\r\n" {
			j.add("in", string(c))
			j.must(j.decodeAll(false))
		}
		j.expectRows(false, quotedRows...)
	})
}

func TestCSVFilesHaveTheirOwnHeaders(t *testing.T) {
	csvScenario(t, "", "*.csv", false, func(j *csvJob) {
		var want []string
		big := "k,v\n"
		for i := range 3000 { // past the sample, and over many blocks
			key := strings.Repeat("x", 200+i%300) + "\n"
			big, want = big+fmt.Sprintf("\"%s\",%d\n", key, i), append(want, fmt.Sprintf("%d:%s=%d", 2+2*i, key, i))
		}
		j.limit.Rows = 1100
		j.write("a.csv", big)
		j.write("b.csv", "V\tx\tK\n7\t\tb\n")
		j.expectRows(true, append(want, "2:b=7")...)
		j.write("c.csv", "k,w\nc,1\n")
		wantRefusal(t, j.decodeAll(false), "c.csv", `no column "V"; the columns seen are "k", "w"`)
	})
}

func TestCSVQuoteThatIsNeverClosed(t *testing.T) {
	csvScenario(t, "a follower says that it waits, and goes on at the limit", "in", true, func(j *csvJob) {
		j.write("in", "k,v\n\"a,1\nb,2\n")
		j.expectRows(false)
		time.Sleep(writerDone)
		j.expectRows(false)
		if lag := j.reader.(coordinator.Lagger).Lag(); lag != 9 || strings.Count(j.log.String(), "waits for a quote") != 1 {
			t.Errorf("lag %d, log %s", lag, &j.log)
		}
		j.add("in", strings.Repeat("x", batch.MaxRecordSize+5)+"\nc,3\n")
		j.expectRows(false, "2:dead", "3:b=2", "4:dead", "5:c=3")
	})
}

func TestCSVLastRecordThatGrows(t *testing.T) {
	csvScenario(t, "a dead letter is read again", "in", false, func(j *csvJob) {
		j.write("in", "k,v\n\"a")
		j.expectRows(false, "2:dead")
		j.add("in", "b\",1\n")
		j.expectRows(false, "2:dead", "2:ab=1")
	})
	csvScenario(t, "a row is not", "in", false, func(j *csvJob) {
		j.write("in", "k,v\n\"a\nb,c\",1")
		j.expectRows(false, "2:a\nb,c=1")
		j.add("in", "0\n")
		wantRefusal(t, j.decodeAll(false), "no line end")
	})
}

func TestLagIsTheUnreadBytes(t *testing.T) {
	scenario(t, "", "*", false, func(j *job) {
		j.write("a", "1\n22\n")
		j.write("b", zipped("333\n"))
		j.must(j.open())
		packed := int64(len(j.content("b")))
		for _, want := range []int64{5 + packed, 3 + packed, 1, 0} {
			if got := j.reader.(coordinator.Lagger).Lag(); got != want {
				t.Errorf("after %d lines the lag is %d, want %d", len(j.lines), got, want)
			}
			if want > 0 {
				j.take(1)
			}
		}
	})
}
