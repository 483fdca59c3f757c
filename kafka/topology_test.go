package kafka

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"testing"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/test/kafkatest"
)

// running is a topology under test.
type running struct {
	*core.Job
	t   testing.TB
	log *logBook
	// errs has the first errors that it survived.
	errs chan error
}

func tryStart(t testing.TB, b *core.Builder, config core.Config) (*running, error) {
	t.Helper()
	topology, err := b.Build()
	must(t, err)
	r := &running{t: t, log: newLogBook(), errs: make(chan error, 100)}
	config.Logger = slog.New(slog.NewTextHandler(r.log, nil))
	config.OnError = func(e *core.TaskError) {
		select {
		case r.errs <- e:
		default:
		}
	}
	if r.Job, err = topology.Start(deadline(t), config); err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		r.Abort(nil)
		<-r.Done()
	})
	return r, nil
}

func start(t testing.TB, b *core.Builder, config core.Config) *running {
	t.Helper()
	r, err := tryStart(t, b, config)
	must(t, err)
	return r
}

func (r *running) stop() {
	r.t.Helper()
	must(r.t, r.Stop(deadline(r.t)))
}

func receive[T any](t testing.TB, c <-chan T, n int) (got []T) {
	t.Helper()
	for ctx := deadline(t); len(got) < n; {
		select {
		case v := <-c:
			got = append(got, v)
		case <-ctx.Done():
			t.Fatalf("got %d of %d", len(got), n)
		}
	}
	return got
}

// waiting returns what a channel holds now.
func waiting[T any](c <-chan T) (got []T) {
	for range len(c) {
		got = append(got, <-c)
	}
	return got
}

// desk is a bolt that shows the test each tuple. It acks all but those that the
// test holds, which wait for its verdict.
type desk struct {
	holds func(core.Tuple) bool
	seen  chan core.Tuple
	task  *core.Task
}

func (d *desk) Prepare(task *core.Task) error {
	d.task = task
	return nil
}

func (d *desk) Execute(in core.Tuple, out *core.Collector) error {
	if d.holds == nil || !d.holds(in) {
		out.Ack(in)
	}
	d.seen <- in
	return nil
}

func (d *desk) Receive(verdict any, out *core.Collector) error {
	verdict.(func(*core.Collector))(out)
	return nil
}

func (d *desk) ack(in core.Tuple) {
	d.task.Send(d.task.ID(), func(out *core.Collector) { out.Ack(in) })
}

func (d *desk) fail(in core.Tuple) {
	d.task.Send(d.task.ID(), func(out *core.Collector) { out.Fail(in) })
}

func valueOf(in core.Tuple) string { return string(in.Field("value").([]byte)) }

func valuesOf(tuples []core.Tuple) (texts []string) {
	for _, in := range tuples {
		texts = append(texts, valueOf(in))
	}
	return texts
}

func holding(values ...string) func(core.Tuple) bool {
	return func(in core.Tuple) bool { return slices.Contains(values, valueOf(in)) }
}

// reading describes runs of a Kafka spout into a desk, which share the default group.
type reading struct {
	t           testing.TB
	broker      *kafkatest.Broker
	name, topic string
	tasks       int
	config      core.Config
	holds       func(core.Tuple) bool
}

func newReading(t testing.TB, b *kafkatest.Broker, topic string) *reading {
	return &reading{t: t, broker: b, name: kafkatest.Name(), topic: topic, tasks: 1}
}

func (r *reading) group() string { return "gale." + r.name + ".in" }

func (r *reading) offsets() map[int32]int64 { return r.broker.GroupOffsets(r.group(), r.topic) }

func (r *reading) build(opts ...Option) (*core.Builder, *desk) {
	d := &desk{holds: r.holds, seen: make(chan core.Tuple, 1<<15)}
	b := core.NewBuilder(r.name)
	b.Spout("in", Spout(r.broker.Addrs(), r.topic, append([]Option{brisk}, opts...)...)).Output(SpoutFields()...).Tasks(r.tasks)
	b.Bolt("desk", func() core.Bolt { return d }).From("in", core.Global())
	return b, d
}

func (r *reading) start(opts ...Option) (*running, *desk) {
	r.t.Helper()
	b, d := r.build(opts...)
	return start(r.t, b, r.config), d
}

// toEnd runs to the topic's end, acking everything.
func (r *reading) toEnd(opts ...Option) []core.Tuple {
	r.t.Helper()
	r.holds = nil
	job, d := r.start(append(opts, StopAtEnd())...)
	must(r.t, job.Wait())
	return waiting(d.seen)
}

// refusal returns the error that a run ends in, at its start or later.
func (r *reading) refusal(opts ...Option) error {
	b, _ := r.build(append(opts, StopAtEnd())...)
	job, err := tryStart(r.t, b, r.config)
	if err != nil {
		return err
	}
	return job.Wait()
}

// feed is a spout of keys and values that the test hands it. It never replays.
type feed struct {
	task    *core.Task
	queue   [][2]any
	ended   bool
	answers chan answer
}

type answer struct {
	Value any
	Acked bool
}

// writing returns a topology of a feed and a Kafka bolt.
func writing(brokers []string, topic string, opts ...Option) (*core.Builder, *feed) {
	f := &feed{answers: make(chan answer, 1<<15)}
	b := core.NewBuilder("writing")
	b.Spout("feed", func() core.Spout { return f }).Output("key", "value")
	b.Bolt("out", Bolt(brokers, topic, append([]Option{brisk}, opts...)...)).From("feed", core.Global())
	return b, f
}

func (f *feed) Open(task *core.Task) error {
	f.task = task
	return nil
}

func (f *feed) send(pairs ...[2]any) { f.task.Send(f.task.ID(), pairs) }

func (f *feed) end() { f.task.Send(f.task.ID(), io.EOF) }

func (f *feed) Receive(msg any, _ *core.SpoutCollector) error {
	pairs, more := msg.([][2]any)
	f.queue, f.ended = append(f.queue, pairs...), !more
	return nil
}

func (f *feed) Next(out *core.SpoutCollector) error {
	switch {
	case len(f.queue) > 0:
		pair := f.queue[0]
		f.queue = f.queue[1:]
		return out.Track(pair[1]).Emit(pair[0], pair[1])
	case f.ended:
		return io.EOF
	}
	return core.ErrIdle
}

func (f *feed) Ack(id any, _ *core.SpoutCollector) error {
	f.answers <- answer{id, true}
	return nil
}

func (f *feed) Fail(id any, _ *core.SpoutCollector) error {
	f.answers <- answer{id, false}
	return nil
}

// acked waits for n answers, which must all be acks.
func (f *feed) acked(t testing.TB, n int) {
	t.Helper()
	for _, a := range receive(t, f.answers, n) {
		if !a.Acked {
			t.Fatalf("%.50v was failed", a.Value)
		}
	}
}

func keyless(values ...string) (pairs [][2]any) {
	for _, value := range values {
		pairs = append(pairs, [2]any{nil, value})
	}
	return pairs
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
