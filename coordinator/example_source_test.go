package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// A lineSource is a list that only grows. It has one partition, whose position is the number of lines read.
type lineSource struct{ lines []string }

const partition = "lines"

func (s lineSource) Info() coordinator.SourceInfo {
	return coordinator.SourceInfo{Input: "a list of lines", Bounded: true, MaxReaders: 1}
}

func (s lineSource) Check(context.Context) error { return nil }

// Open starts at the committed position, so whatever was read after it is read again.
func (s lineSource) Open(_ context.Context, share coordinator.Share) (coordinator.Reader, error) {
	r := &lineReader{lines: s.lines}
	if position, ok := share.From[partition]; ok {
		var err error
		if r.next, err = strconv.Atoi(string(position)); err != nil || r.next > len(s.lines) {
			return nil, coordinator.Permanent(fmt.Errorf("a list of %d lines cannot go on from %q", len(s.lines), position))
		}
	}
	return r, nil
}

type lineReader struct {
	lines []string
	next  int
}

// Wait would block here, if the input had no end.
func (r *lineReader) Wait(context.Context) error {
	if r.next == len(r.lines) {
		return io.EOF
	}
	return nil
}

func (r *lineReader) Read(_ context.Context, limit coordinator.Limit, emit func(*batch.Records)) (coordinator.Progress, error) {
	records := &batch.Records{Partition: partition}
	for ; r.next < len(r.lines) && len(records.Items) < limit.Rows && len(records.Data) < limit.Bytes; r.next++ {
		value := batch.Span{Start: int32(len(records.Data)), Len: int32(len(r.lines[r.next]))}
		records.Data = append(records.Data, r.lines[r.next]...)
		records.Items = append(records.Items, batch.Record{Offset: int64(r.next), Key: batch.Null, Value: value})
	}
	if len(records.Items) == 0 {
		return coordinator.Progress{}, nil
	}
	emit(records)
	return coordinator.Progress{
		Moved: coordinator.Positions{partition: []byte(strconv.Itoa(r.next))},
		More:  r.next < len(r.lines),
	}, nil
}

func (r *lineReader) Close() error { return nil }

// A source hands over raw records and says where it stopped. The job commits that
// position with its state, so the second run here reads only the line that is new.
func ExampleSource() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // The folder is temporary.

	ctx := context.Background()
	for _, lines := range [][]string{{"to be", "or not"}, {"to be", "or not", "to be"}} {
		t := trident.New("words")
		counts := t.Stream("lines", lineSource{lines}, format.Text("line")).
			Each(ops.Split("line", "word")).GroupBy("word").PersistentAggregate("counts", ops.Count())
		job, err := t.Run(ctx, trident.Config{Dir: dir})
		if err != nil {
			log.Fatal(err)
		}
		row, _, err := trident.Get[struct{ Count int }](ctx, counts, "be")
		if err := errors.Join(err, job.Close()); err != nil {
			log.Fatal(err)
		}
		fmt.Println(job.RunStats().Records, "read; the count is", row.Count)
	}
	// Output:
	// 2 read; the count is 1
	// 1 read; the count is 2
}
