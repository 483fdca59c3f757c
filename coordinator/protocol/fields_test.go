package protocol

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// In each script the first batch has one row without the field. Only the last event lets the wanted batch be prepared.
func TestBatchesStopWaitingForAField(t *testing.T) {
	for name, c := range map[string]struct {
		start   string
		streams []string
		events  []string
		txid    uint64
	}{
		"once such a row is committed": {"readers=a", []string{"a"}, []string{
			"ready 1.0", "read 1@1.0", "decoded 1@1.0 good", "prepared 1@1.0", "committed 1@1.0",
			"ready 1.0", "read 2@1.0 more", "decoded 2@1.0 good",
		}, 2},
		"when an endless input does not catch up": {"readers=a", []string{"a"}, []string{
			"ready 1.0", "read 1@1.0 more", "decoded 1@1.0 good",
			"read 2@1.0 more", "decoded 2@1.0 good after=10",
			"read 3@1.0 more", "decoded 3@1.0 good",
		}, 1},
		"when a merged stream waits for a preloaded one": {"readers=a,b,lookup preload=a bounded", []string{"a", "b"}, []string{
			"ready 1.0", "ready 1.0 reader=1", "ready 1.0 reader=2", "read 1@1.0", "ended 1.0", "decoded 1@1.0 good",
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			now := int64(time.Hour)
			config := words(strings.Fields("decoders=1 trial=25 inflight=1 " + c.start)).config()
			config.Now = func() int64 { return now }
			config.Fields = []FieldCheck{{ID: "price", Streams: c.streams, Merged: len(c.streams) > 1}}
			for i, reader := range config.Readers {
				config.Readers[i].Preload = reader.Preload || reader.Stream == "lookup"
			}
			m, _ := newMachine(config)
			for i, line := range c.events {
				w := words(strings.Fields(line))
				now += w.seconds("after")
				event := w.event()
				if d, ok := event.(Decoded); ok && d.Batch.Txid == 1 {
					d.Samples[0].Fields = []FieldSample{{Lacking: 1}}
				}
				prepared := slices.ContainsFunc(m.step(event), func(a Action) bool {
					p, ok := a.(Prepare)
					return ok && p.Batch.Txid == c.txid
				})
				if prepared != (i == len(c.events)-1) {
					t.Fatalf("after %q, txid %d is prepared: %v", line, c.txid, prepared)
				}
			}
		})
	}
}
