package main

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions = 4
	// patience bounds each use of the broker outside a job.
	patience = 2 * time.Minute
)

// withClient calls a function with a franz-go client of the broker.
func (s *servers) withClient(use func(context.Context, *kgo.Client) error, options ...kgo.Opt) error {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.brokers()...))...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return use(ctx, client)
}

func (s *servers) createTopic(topic string) error {
	return s.withClient(func(ctx context.Context, client *kgo.Client) error {
		_, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, topic)
		return err
	})
}

// produce sends so many values, with no keys.
func (s *servers) produce(topic string, codec kgo.CompressionCodec, records int, value func(i int) []byte) error {
	return s.withClient(func(ctx context.Context, client *kgo.Client) error {
		first := kgo.AbortingFirstErrPromise(client)
		for i := range records {
			client.Produce(ctx, &kgo.Record{Topic: topic, Value: value(i)}, first.Promise())
		}
		return errors.Join(client.Flush(ctx), first.Err())
	}, kgo.ProducerBatchCompression(codec))
}

// consume gives a function every committed value of a topic that nothing writes any more.
func (s *servers) consume(topic string, use func(value []byte) error) error {
	return s.withClient(func(ctx context.Context, client *kgo.Client) error {
		ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
		if err := errors.Join(err, ends.Error()); err != nil {
			return err
		}
		unread := lo.PickBy(ends[topic], func(_ int32, end kadm.ListedOffset) bool { return end.Offset > 0 })
		for len(unread) > 0 {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return err
			}
			for record := range fetches.RecordsAll() {
				if record.Offset+1 == unread[record.Partition].Offset {
					delete(unread, record.Partition)
				}
				if record.Attrs.IsControl() {
					continue
				}
				if err := use(record.Value); err != nil {
					return err
				}
			}
		}
		return nil
	}, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
}

func newOutputTopic(j *job) error {
	j.output = j.servers.newOutput()
	return j.servers.createTopic(j.output)
}

// bytesInTopic reads the sum of the field bytes in the job's output.
func bytesInTopic(j *job) reading {
	return func() (float64, error) {
		sum := 0
		err := j.servers.consume(j.output, func(value []byte) error {
			var row sized
			err := json.Unmarshal(value, &row)
			sum += row.Bytes
			return err
		})
		return float64(sum), err
	}
}

var producing = plainLoop{does: "Produces the encoded records with franz-go", prepare: func(j *job) (func() error, error) {
	var values [][]byte
	err := j.servers.consume(j.output, func(value []byte) error {
		values = append(values, value)
		return nil
	})
	return func() error {
		return j.servers.produce(j.output, kgo.NoCompression(), len(values), func(i int) []byte { return values[i] })
	}, err
}}
