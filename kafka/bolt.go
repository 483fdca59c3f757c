package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/kafka/internal/wire"
	"github.com/galestream/gale/kafka/internal/writer"
)

// loadBytes is the weight at which a load is full.
const loadBytes = 4 << 20

// Bolt returns the factory of a bolt that writes each tuple to a topic as one
// record, and acks it once every in-sync replica has that. Declare it with
// [core.Builder.Bolt]. The topic must exist.
//
// The record is the tuple's field "value" and, if it has one, "key": each a
// []byte, a string or nil. [Encode] makes it in any other way. A key decides the
// partition as in Java's producer, and records with none are spread evenly.
func Bolt(brokers []string, topic string, opts ...Option) func() core.Bolt {
	c := newConfig(asBolt, brokers, topic, opts)
	return func() core.Bolt { return &bolt{config: c, landed: make(chan *load, 1)} }
}

// bolt writes one load in the background while the next gathers. A load leaves as
// soon as the one before it has landed, so a lone tuple waits for nothing and
// loads grow with the traffic.
type bolt struct {
	*config
	task     *core.Task
	toRecord func(core.Tuple) (key, value []byte, err error)
	cluster  *wire.Client
	writer   *writer.Writer
	// life outlasts the task's context, which ends before the last flush, but not an abort.
	life       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup
	// out is kept for Cleanup.
	out *core.Collector

	// gathering is empty unless flying is set, which it is until the load is taken from landed.
	gathering load
	flying    bool
	landed    chan *load
	// failed counts the tuples whose failure has not been reported, and cause is the first one's.
	failed int
	cause  error
}

// load is the tuples of one write.
type load struct {
	tuples  []core.Tuple
	records []writer.Record
	weight  int
	// errs is nil, or has an error or nil for each tuple.
	errs []error
}

// landing is the message that a load has landed. The load itself goes by a
// channel, which a blocked Execute and Cleanup can read too.
type landing struct{}

func (b *bolt) Prepare(task *core.Task) (err error) {
	if component(task, task.Component()).Kind != core.KindBolt {
		return b.wrap(errors.New("declare the bolt with Builder.Bolt: a basic bolt would ack tuples before they are written"))
	}
	b.task = task
	b.toRecord = b.encode
	if !b.wantEncode {
		if b.toRecord, err = byFields(task); err != nil {
			return b.wrap(err)
		}
	}
	b.cluster = wire.New(b.client)
	if err := b.examine(task.Context(), b.cluster, b.connect); err != nil {
		b.cluster.Close()
		return cannotStart(task, b.wrap(err))
	}
	b.life, b.end = context.WithCancelCause(task.JobContext())
	return nil
}

func (b *bolt) connect(ctx context.Context, client *wire.Client, topic wire.Topic) error {
	err := reachable(ctx, client, topic)
	if err == nil {
		// Half the time is left for the new leader when the old one has gone silent.
		b.writer, err = writer.Open(ctx, client, writer.Config{Topic: b.topic, Survey: b.survey, Attempt: b.writeTimeout / 2})
	}
	return err
}

func (b *bolt) Execute(in core.Tuple, out *core.Collector) error {
	b.out = out
	key, value, err := b.toRecord(in)
	if err != nil {
		return b.wrap(fmt.Errorf("make a record of a tuple from %s: %w", in.Source(), err))
	}
	key, value = detach(key, value)
	l := &b.gathering
	l.tuples, l.records = append(l.tuples, in), append(l.records, writer.Record{Key: key, Value: value})
	l.weight += weight(key, value)
	if b.flying && l.weight >= loadBytes {
		select {
		case landed := <-b.landed:
			b.settle(landed)
		case <-b.task.Context().Done():
		}
	}
	b.launch()
	return nil
}

func (b *bolt) Receive(any, *core.Collector) error {
	select {
	case landed := <-b.landed:
		b.settle(landed)
		b.launch()
	default:
	}
	return b.report()
}

// launch starts to write what has gathered, if the writer is free.
func (b *bolt) launch() {
	if b.flying || len(b.gathering.tuples) == 0 {
		return
	}
	l := new(b.gathering)
	b.gathering, b.flying = load{}, true
	b.background.Go(func() {
		ctx, cancel := context.WithTimeoutCause(b.life, b.writeTimeout, timedOut(b.writeTimeout))
		defer cancel()
		l.errs = b.writer.Write(ctx, l.records)
		b.landed <- l
		b.task.Send(b.task.ID(), landing{})
	})
}

func (b *bolt) settle(l *load) {
	b.flying = false
	var fatal error
	for i, in := range l.tuples {
		if l.errs == nil || l.errs[i] == nil {
			b.out.Ack(in)
			continue
		}
		b.out.Fail(in)
		b.failed++
		b.cause = cmp.Or(b.cause, l.errs[i])
		if coordinator.IsPermanent(l.errs[i]) {
			fatal = l.errs[i]
		}
	}
	if fatal != nil {
		b.task.Abort(b.wrap(fatal))
	}
}

// report returns an error for the tuples that have failed since the last one.
func (b *bolt) report() error {
	failed, cause := b.failed, b.cause
	b.failed, b.cause = 0, nil
	if failed > 1 {
		cause = fmt.Errorf("%d tuples failed; the first: %w", failed, cause)
	}
	return b.wrap(cause)
}

// Cleanup writes what is left, until the topology is aborted. Nothing else
// waits for the tuples that belong to no tree.
func (b *bolt) Cleanup() error {
	defer b.cluster.Close()
	defer b.background.Wait()
	defer b.end(nil)
	if !errors.Is(context.Cause(b.task.Context()), core.ErrStopped) {
		return nil
	}
	defer time.AfterFunc(b.writeTimeout, func() { b.end(timedOut(b.writeTimeout)) }).Stop()
	for b.flying {
		b.settle(<-b.landed)
		b.launch()
	}
	return b.report()
}
