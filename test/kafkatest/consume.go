package kafkatest

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Consume returns a topic's committed records, by partition and offset. It waits
// for open transactions to end.
func (b *Broker) Consume(topic string) []*kgo.Record {
	b.t.Helper()
	unread := b.Ends(topic)
	maps.DeleteFunc(unread, func(_ int32, end int64) bool { return end == 0 })
	client := b.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	var records []*kgo.Record
	for ctx := b.context(); len(unread) > 0; {
		fetches := client.PollFetches(ctx)
		b.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records
}

// Values returns the records' values.
func Values(records []*kgo.Record) (values []string) {
	for _, record := range records {
		values = append(values, string(record.Value))
	}
	return values
}

// SetGroupOffset commits an offset for a consumer group, as an operator's tool would.
func (b *Broker) SetGroupOffset(group, topic string, partition int32, offset int64) {
	b.t.Helper()
	b.eventually(func(ctx context.Context, admin *kadm.Client) error {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, partition, offset, -1)
		return admin.CommitAllOffsets(ctx, group, offsets)
	})
}
