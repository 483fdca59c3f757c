package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/bench/internal/digest"
)

// outputPartitions is the size of the topic that a job writes to.
const outputPartitions = 4

// outputOf returns the topic that the run of this name writes to.
func outputOf(run string) string { return run + "-output" }

// readOutput digests the rows that a consumer with read_committed sees in a topic, after its writer has stopped.
func (k *broker) readOutput(ctx context.Context, topic string) (digest.Digest, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	ends, err := k.Admin.ListEndOffsets(ctx, topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	unread := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread[end.Partition] = end.Offset
		}
	})
	// A partition's last record is the marker of a transaction, so markers are needed to see the end.
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	got := digest.Digest{}
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("reading the output, where a transaction may have been left open: %w", err)
		}
		for record := range fetches.RecordsAll() {
			if err := addOutput(got, record); err != nil {
				return nil, err
			}
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return got, nil
}

func addOutput(got digest.Digest, record *kgo.Record) error {
	if record.Attrs.IsControl() {
		return nil
	}
	var row struct {
		Start      time.Time `json:"window_start"`
		Shop       string
		Count, Sum int64
	}
	if err := json.Unmarshal(record.Value, &row); err != nil {
		return fmt.Errorf("%w: the output has %q: %w", errWrong, record.Value, err)
	}
	if !record.Attrs.IsTransactional() || string(record.Key) != row.Shop {
		return fmt.Errorf("%w: the output has %q outside a transaction, or without its shop as the key", errWrong, record.Value)
	}
	got.Add(row.Start.UnixMilli(), row.Shop, row.Count, row.Sum)
	return nil
}
