package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/internal/digest"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

const (
	months         = 12
	visitsPerMonth = 200_000
	visitors       = 5000
)

var yearEnd = epoch.AddDate(1, 0, 0)

type visit struct {
	Time  time.Time
	User  string
	Bytes int64
}

func (v visit) json() []byte {
	return fmt.Appendf(nil, `{"time":%d,"user":"%s","bytes":%d}`, v.Time.UnixMilli(), v.User, v.Bytes)
}

// monthOfVisits yields a month's visits in the order of their times, and is the same on every call.
func monthOfVisits(month, visits int) iter.Seq[visit] {
	return func(yield func(visit) bool) {
		random := rand.New(rand.NewPCG(1, uint64(month)))
		start := epoch.AddDate(0, month, 0)
		step := (start.AddDate(0, 1, 0).Sub(start) / time.Duration(visits)).Truncate(time.Millisecond)
		for i := range visits {
			v := visit{Time: start.Add(time.Duration(i) * step), User: userName(random.IntN(visitors)), Bytes: random.Int64N(100_000)}
			if !yield(v) {
				return
			}
		}
	}
}

type totals struct{ Count, Sum int64 }

// hourlyTotals counts the year with a map for each month.
func hourlyTotals(visits int) digest.Digest {
	type key struct {
		hour int64
		user string
	}
	want := digest.Digest{}
	for month := range months {
		hours := map[key]totals{}
		for v := range monthOfVisits(month, visits) {
			k := key{v.Time.Truncate(time.Hour).UnixMilli(), v.User}
			hours[k] = totals{Count: hours[k].Count + 1, Sum: hours[k].Sum + v.Bytes}
		}
		for k, total := range hours {
			want.Add(k.hour, k.user, total.Count, total.Sum)
		}
	}
	return want
}

func backfillFiles(ctx context.Context, t *trial) error {
	return backfillFromFiles(ctx, t, "backfill-files")
}

func backfillTimers(ctx context.Context, t *trial) error {
	return backfillFromFiles(ctx, t, "backfill-timers")
}

func backfillFromFiles(ctx context.Context, t *trial, job string) error {
	visits := t.scaled(visitsPerMonth)
	for month := range months {
		err := writeFile(t.path(fmt.Sprintf("month-%02d.jsonl", month+1)), func(w io.Writer) {
			for v := range monthOfVisits(month, visits) {
				fmt.Fprintf(w, "%s\n", v.json())
			}
		})
		if err != nil {
			return err
		}
	}
	return t.measureJob(ctx, t.name, jobSpec{Job: job}, hasDigest(hourlyTotals(visits)))
}

// backfillTopic leaves the last partition empty. That one holds the watermark back until it is idle.
func backfillTopic(ctx context.Context, t *trial) error {
	const filled, recordsPerSend = partitions - 1, 3000
	b, err := startBroker()
	if err != nil {
		return err
	}
	defer b.close()

	visits := t.scaled(visitsPerMonth)
	var records []*kgo.Record
	for month := range months {
		for v := range monthOfVisits(month, visits) {
			records = append(records, &kgo.Record{Partition: int32(len(records) % filled), Value: v.json()})
			if len(records) < recordsPerSend {
				continue
			}
			if err := b.send(ctx, records); err != nil {
				return err
			}
			records = nil
		}
	}
	// A visit after the year closes all its windows. Its own window stays open.
	last := visit{Time: yearEnd.Add(24 * time.Hour), User: userName(0)}
	for partition := range int32(filled) {
		records = append(records, &kgo.Record{Partition: partition, Value: last.json()})
	}
	if err := b.send(ctx, records); err != nil {
		return err
	}
	return t.measureJob(ctx, t.name, jobSpec{Job: "backfill-topic", Broker: b.address()}, hasDigest(hourlyTotals(visits)))
}

func visitsByUser(t *trident.Topology, source coordinator.Source) *trident.Grouped {
	return t.Stream("visits", source, format.JSON[visit]()).EventTime("time", time.Minute).GroupBy("user")
}

type hour struct {
	Start      time.Time `gale:"window_start"`
	Count, Sum int64
}

func digestHours(got digest.Digest) coordinator.Sink {
	type userHour struct {
		User       string
		Start      time.Time `gale:"window_start"`
		Count, Sum int64
	}
	return trident.Deliver(func(_ context.Context, _ string, row userHour) error {
		got.Add(row.Start.UnixMilli(), row.User, row.Count, row.Sum)
		return nil
	})
}

func hourlyWindows(source coordinator.Source, got digest.Digest) *trident.Topology {
	t := trident.New("backfill")
	visitsByUser(t, source).
		Window(ops.Tumbling(time.Hour)).
		PersistentAggregate("hours", ops.Count(), ops.Sum("bytes")).
		Closed().To("digest", digestHours(got))
	return t
}

func backfillFilesJob(ctx context.Context, _ jobSpec) (any, error) {
	got := digest.Digest{}
	return got, finish(ctx, hourlyWindows(file.Lines("month-*.jsonl"), got))
}

// backfillTopicJob follows the topic. In a bounded run the empty partition would be at its end at once.
func backfillTopicJob(ctx context.Context, spec jobSpec) (any, error) {
	got := digest.Digest{}
	job, err := hourlyWindows(kafka.Topic([]string{spec.Broker}, topicName), got).Start(ctx, jobConfig())
	if err != nil {
		return nil, err
	}
	polls := time.Tick(50 * time.Millisecond)
	for job.Stats().Watermark.Before(yearEnd) {
		select {
		case <-job.Done():
			return nil, errors.Join(errors.New("the job stopped before the year's end"), job.Wait(), job.Close())
		case <-polls:
		}
	}
	return got, errors.Join(job.Sync(ctx), job.Close())
}

// backfillTimersJob makes the hourly windows by hand.
func backfillTimersJob(ctx context.Context, _ jobSpec) (any, error) {
	onVisit := func(_ context.Context, k *ops.Key[hour, hour], v visit) error {
		if k.State.Count == 0 {
			k.State.Start = v.Time.Truncate(time.Hour)
			k.SetTimer(k.State.Start.Add(time.Hour))
		}
		k.State.Count++
		k.State.Sum += v.Bytes
		return nil
	}
	onTimer := func(_ context.Context, k *ops.Key[hour, hour]) error {
		k.Emit(k.State)
		k.Clear()
		return nil
	}
	got := digest.Digest{}
	t := trident.New("backfill")
	hours, _ := visitsByUser(t, file.Lines("month-*.jsonl")).Process("hours", ops.Stateful(onVisit, onTimer))
	hours.To("digest", digestHours(got))
	return got, finish(ctx, t)
}
