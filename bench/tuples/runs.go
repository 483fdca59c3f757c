package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/core"
)

const (
	tupleBytes = 100
	senderBusy = 3 * time.Millisecond // well over the delay that is allowed
)

var text = strings.Repeat("abcdefghijklmnopqrstuvwxyz", 10)

// payload varies, so that each tuple pays for putting a string into an interface.
func payload(i int) string { return text[i%26:][:tupleBytes] }

// A tally is what a receiver got.
type tally struct{ tuples, bytes, letters int }

func (t *tally) add(value any) {
	s := value.(string)
	t.tuples++
	t.bytes += len(s)
	t.letters += int(s[0] - 'a')
}

func (t *tally) check(n int) error {
	rest := n % 26
	if want := (tally{n, n * tupleBytes, n/26*325 + rest*(rest-1)/2}); *t != want {
		return fmt.Errorf("received %+v, want %+v", *t, want)
	}
	return nil
}

func overChannel(n int) error {
	queue := make(chan any, 1024)
	go func() {
		defer close(queue)
		for i := range n {
			queue <- payload(i)
		}
	}()
	var got tally
	for value := range queue {
		got.add(value)
	}
	return got.check(n)
}

type source struct {
	n, sent, acked int
	track          bool

	_ [64]byte // keeps the receiver's tally off this cache line
}

func (s *source) Next(out *core.SpoutCollector) error {
	i := s.sent
	if i == s.n {
		return io.EOF
	}
	s.sent++
	if s.track {
		return out.Track(i).Emit(payload(i))
	}
	return out.Emit(payload(i))
}

func (s *source) Ack(any, *core.SpoutCollector) error {
	s.acked++
	return nil
}

func overCore(n int, track bool) error {
	spout := &source{n: n, track: track}
	var got tally
	job, err := start(spout, func(in core.Tuple, _ *core.Collector) error {
		got.add(in.Value(0))
		return nil
	})
	if err != nil {
		return err
	}
	if err := job.Wait(); err != nil {
		return err
	}
	if track && spout.acked != n {
		return fmt.Errorf("%d of %d tuples were acked", spout.acked, n)
	}
	return got.check(n)
}

func start(spout core.Spout, bolt core.BoltFunc) (*core.Job, error) {
	b := core.NewBuilder("tuples")
	b.Spout("source", func() core.Spout { return spout }).Output("value")
	b.BasicBolt("sink", func() core.Bolt { return bolt }).From("source", core.Shuffle())
	topology, err := b.Build()
	if err != nil {
		return nil, err
	}
	return topology.Start(context.Background(), core.Config{})
}

// loneDelays times n tuples from emit to Execute. Each finds the bolt asleep, and
// its sender calls then before it returns from Next.
func loneDelays(n int, then func()) ([]time.Duration, error) {
	var delays []time.Duration
	sent := 0
	job, err := start(core.SpoutFunc(func(out *core.SpoutCollector) error {
		sent++
		if sent > n {
			return io.EOF
		}
		time.Sleep(time.Millisecond)
		defer then()
		return out.Emit(time.Now())
	}), func(in core.Tuple, _ *core.Collector) error {
		delays = append(delays, time.Since(in.Value(0).(time.Time)))
		return nil
	})
	if err == nil {
		err = job.Wait()
	}
	if err == nil && len(delays) != n {
		err = fmt.Errorf("%d of %d tuples arrived", len(delays), n)
	}
	return delays, err
}

func block() { time.Sleep(senderBusy) }

func compute() {
	for began := time.Now(); time.Since(began) < senderBusy; {
	}
}

// idleCost watches a topology whose spout never has anything, from its start,
// when the spout is polled most often.
func idleCost(d time.Duration) (process.Cost, error) {
	job, err := start(core.SpoutFunc(func(*core.SpoutCollector) error { return nil }), func(core.Tuple, *core.Collector) error { return nil })
	if err != nil {
		return process.Cost{}, err
	}
	cost, err := measure(func() error { time.Sleep(d); return nil })
	return cost, errors.Join(err, job.Stop(context.Background()))
}

// measure returns what the whole process spent while f ran.
func measure(f func() error) (process.Cost, error) {
	var before, after syscall.Rusage
	began := time.Now()
	err := errors.Join(syscall.Getrusage(syscall.RUSAGE_SELF, &before), f(), syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	cpu := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
	return process.Cost{Wall: time.Since(began), CPU: time.Duration(cpu)}, err
}
