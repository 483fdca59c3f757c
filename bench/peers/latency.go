package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const liveRate = 100_000 // events a second

// A schedule says when each event is meant to be sent, whether or not the producer keeps up.
type schedule struct {
	start time.Time
	gap   time.Duration
	// The events from first up to last are timed. Those around them keep the load steady.
	first, last, events int64
}

func (s schedule) due(i int64) time.Time { return s.start.Add(time.Duration(i) * s.gap) }

// latencies returns how long each timed event waited for the commit that covers it, in rising order.
// A commit with one count in place of one for each partition is taken to cover the oldest events,
// which is the best case.
func (s schedule) latencies(commits []message) (waits []time.Duration) {
	var seen []int64
	for _, m := range commits {
		if seen == nil {
			seen = make([]int64, len(m.numbers))
		}
		for lane, count := range m.numbers {
			for ; seen[lane] < count; seen[lane]++ {
				if i := seen[lane]*int64(len(seen)) + int64(lane); i >= s.first && i < s.last {
					waits = append(waits, m.at.Sub(s.due(i)))
				}
			}
		}
	}
	slices.Sort(waits)
	return waits
}

// latency feeds a running engine at a steady rate.
func (b *bench) latency(ctx context.Context, t task, e engine, r *result) (err error) {
	topic := fmt.Sprint("live-", time.Now().UnixNano())
	if err = b.needBroker(); err == nil {
		err = b.broker.Create(ctx, topic, cores)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errInput, err)
	}
	defer func() { err = errors.Join(err, b.broker.drop(topic)) }()
	c, err := b.start(ctx, t, e, source{topic: topic, live: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	if _, err := c.await("ready"); err != nil {
		return err
	}
	p, err := b.broker.producer(topic, t.input, 0)
	if err != nil {
		return err
	}
	s := schedule{start: time.Now(), gap: time.Duration(float64(time.Second) / (liveRate * min(1, b.scale)))}
	s.first = int64(2 * b.warm / s.gap)
	s.last = s.first + max(1, int64(b.timed/s.gap))
	s.events = s.last + int64(b.warm/10/s.gap)
	group, feeding := errgroup.WithContext(ctx)
	syncing, fed := context.WithCancel(feeding)
	group.Go(func() error { defer fed(); return s.feed(feeding, p) })
	group.Go(func() error { return b.broker.keepSynced(syncing, topic) })
	var commits []message
	group.Go(func() error {
		for started := false; c.committed < s.events; {
			m, err := c.await("commit")
			if err != nil {
				return err
			}
			commits = append(commits, m)
			if !started && c.committed >= s.first {
				started = true
				c.say("start")
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if err := c.finish(t.input, r); err != nil {
		return err
	}
	waits := s.latencies(commits)
	r.Records, r.Seconds = int64(len(waits)), s.due(s.last).Sub(s.due(s.first)).Seconds()
	r.P50, r.P99 = 1000*waits[len(waits)/2].Seconds(), 1000*waits[len(waits)*99/100].Seconds()
	return nil
}

// feed sends, each millisecond, the events that are due.
func (s schedule) feed(ctx context.Context, p *producer) error {
	tick := time.Tick(time.Millisecond)
	for i := int64(0); i < s.events && ctx.Err() == nil; {
		<-tick
		for now := time.Now(); i < s.events && !s.due(i).After(now); i++ {
			p.send(ctx, i, p.input.partitionOf(i))
		}
	}
	return p.close(ctx)
}
