package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// timedShare is one over the share of records that are timed. Asking after more would load the job.
const timedShare = 50

// A sample is a record that is timed. It is readable once its key has the count.
type sample struct {
	key   string
	count int64
	sent  time.Time
}

// measure has one program follow a new topic, and checks its table.
func measure(ctx context.Context, s settings, program string) (r result, err error) {
	topic := fmt.Sprint("wear-", time.Now().UnixNano())
	// With no linger each record goes by itself, which makes the most batches.
	client, err := kgo.NewClient(kgo.SeedBrokers(s.broker), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0))
	if err != nil {
		return r, err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, int32(s.partitions), 1, nil, topic); err != nil {
		return r, err
	}
	dir, err := os.MkdirTemp(s.dir, ".run-")
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	j, err := startJob(ctx, program, dir, fmt.Sprintf("kafka://%s/%s", s.broker, topic), s.flags)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, j.stop()) }()
	settle()

	var want map[string]row
	samples := make(chan sample, s.rate*60)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		defer close(samples)
		want, err = produce(running, s, client, samples)
		return err
	})
	group.Go(func() (err error) {
		r.written, err = watchDisk(running, s)
		return err
	})
	group.Go(func() error {
		for sample := range samples {
			if err := j.await(running, sample.key, sample.count); err != nil {
				return err
			}
			r.waits = append(r.waits, time.Since(sample.sent))
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return r, err
	}
	slices.Sort(r.waits)
	commits, err := check(ctx, j, want)
	r.program, r.commitsPerSecond = program, float64(commits)/s.duration.Seconds()
	return r, err
}

// produce sends each record when it is due, and returns the totals that they make.
func produce(ctx context.Context, s settings, client *kgo.Client, samples chan<- sample) (map[string]row, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	want := map[string]row{}
	start, gap := time.Now(), time.Second/time.Duration(s.rate)
	for i := 0; i < int(s.duration/gap) && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(start.Add(time.Duration(i) * gap)))
		key, amount, now := fmt.Sprint("user-", i%s.keys), rand.Int64N(1000), time.Now()
		want[key] = row{key, want[key].Count + s.rowsPerRecord(), want[key].Sum + s.rowsPerRecord()*amount}
		value := fmt.Appendf(nil, `{"key":%q,"amount":%d,"time":%q}`, key, amount, now.Format(time.RFC3339Nano))
		client.Produce(ctx, &kgo.Record{Key: []byte(key), Value: value}, func(_ *kgo.Record, err error) {
			if err != nil {
				fail(err)
			}
		})
		// They are drawn by chance, so that they cannot fall in step with the batches.
		if i == 0 || rand.IntN(timedShare) == 0 {
			samples <- sample{key, want[key].Count, now}
		}
	}
	return want, errors.Join(client.Flush(ctx), context.Cause(ctx))
}

// watchDisk returns the MiB a second that were written in each interval.
func watchDisk(ctx context.Context, s settings) (rates []float64, err error) {
	before, err := bytesWritten(s.dir)
	if err != nil {
		return nil, err
	}
	since, ticks := time.Now(), time.Tick(s.interval)
	for i := range max(1, int(s.duration/s.interval)) {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		written, err := bytesWritten(s.dir)
		if err != nil {
			return nil, err
		}
		rates = append(rates, float64(written-before)/(1<<20)/time.Since(since).Seconds())
		log.Printf("%7v %7.2f MiB/s", time.Duration(i+1)*s.interval, rates[i])
		before, since = written, time.Now()
	}
	return rates, nil
}

// check waits until the table is the wanted one, and returns its txid.
func check(ctx context.Context, j *job, want map[string]row) (int64, error) {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		got, txid, err := j.totals(ctx, "limit=10000")
		if err != nil || maps.Equal(got, want) {
			return txid, err
		}
		if time.Now().After(deadline) {
			return 0, fmt.Errorf("wrong result: the table of %d keys differs from the %d that were produced", len(got), len(want))
		}
	}
}
