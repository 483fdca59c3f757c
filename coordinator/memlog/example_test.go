package memlog_test

import (
	"context"
	"fmt"
	"log"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
)

// A job reads a log as this example does.
func Example() {
	ctx := context.Background()
	source := memlog.New("words", 1).Append(0, "to", "be").Bounded()
	reader, err := source.Open(ctx, coordinator.Share{Tasks: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()
	_, err = reader.Read(ctx, coordinator.Limit{Rows: 10, Bytes: 1024}, func(records *batch.Records) {
		for i, item := range records.Items {
			fmt.Printf("%s:%d %s\n", records.Partition, item.Offset, records.Value(i))
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// words/0:0 to
	// words/0:1 be
}
