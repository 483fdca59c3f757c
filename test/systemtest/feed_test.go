//go:build linux

package systemtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/test/devtest"
	"github.com/galestream/gale/test/kafkatest"
)

// partitions is enough for every worker to read some of a topic. Files are all read by the leader.
const partitions = 6

type total struct{ Count, Sum int64 }

// An event with no number deletes its user.
type event struct {
	N     int64  `json:"n"`
	User  string `json:"user"`
	Bytes int64  `json:"bytes"`
}

// timeOf is that of an event in a topic.
func timeOf(n int64) time.Time { return time.UnixMilli(1_700_000_000_000 + 2*n) }

// A feed writes a job's input, and keeps its own account of it.
type feed struct {
	rig *rig
	// args name the input to the job, and output its sink.
	args, output []string
	send         func(partition int, events []event) error
	// delivered returns what the sink has taken, as JSON Lines.
	delivered func() string
	// users is how many there are.
	users int
	// others counts the records that are not among the events.
	others int64
	stop   func()

	mu     sync.Mutex
	random *rand.Rand
	events []event
	want   map[string]total
}

func (r *rig) newFeed() *feed {
	return &feed{rig: r, users: 500, stop: func() {}, random: rand.New(rand.NewPCG(1, 2)), want: map[string]total{}}
}

func (r *rig) files(name string) *feed {
	f, dir, out := r.newFeed(), r.folder(name), r.in(name+"-copy")
	f.args, f.output = []string{"-input", filepath.Join(dir, "*.jsonl")}, []string{"-output", out}
	f.send = func(partition int, events []event) error {
		var lines []byte
		for _, e := range events {
			lines = append(append(lines, lo.Must(json.Marshal(e))...), '\n')
		}
		file, err := os.OpenFile(filepath.Join(dir, fmt.Sprint(partition, ".jsonl")), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(lines)
		return errors.Join(err, file.Close())
	}
	f.delivered = func() string {
		paths := lo.Must(filepath.Glob(filepath.Join(out, "*.jsonl")))
		return strings.Join(lo.Map(paths, func(path string, _ int) string { return string(lo.Must(os.ReadFile(path))) }), "")
	}
	return f
}

func (r *rig) topic() *feed { return r.topicOn(kafkatest.New(r.T)) }

func (r *rig) topicOn(broker *kafkatest.Broker) *feed {
	f := r.newFeed()
	in, out, producer := broker.Topic(partitions), broker.Topic(2), broker.Client(kgo.ProducerLinger(0))
	f.args, f.output = []string{"-broker", broker.Addr, "-input", in}, []string{"-output", out}
	f.send = func(partition int, events []event) error {
		return producer.ProduceSync(r.Context(), lo.Map(events, func(e event, _ int) *kgo.Record {
			value := lo.Must(json.Marshal(struct {
				event
				Time time.Time `json:"time"`
			}{e, timeOf(e.N)}))
			return &kgo.Record{Topic: in, Partition: int32(partition), Key: []byte(e.User), Value: lo.Ternary(e.N == 0, nil, value)}
		})...).FirstErr()
	}
	f.delivered = func() string { return strings.Join(kafkatest.Values(broker.Consume(out)), "\n") }
	return f
}

func user(n int) string { return fmt.Sprint("u", n) }

// add writes so many events of users from some number on.
func (f *feed) add(count, from int) error {
	f.mu.Lock()
	dealt := make([][]event, partitions)
	for range count {
		n := from + f.random.IntN(f.users-from)
		e := event{N: int64(len(f.events) + 1), User: user(n), Bytes: f.random.Int64N(1000)}
		f.events, dealt[n%partitions] = append(f.events, e), append(dealt[n%partitions], e)
		f.want[e.User] = total{f.want[e.User].Count + 1, f.want[e.User].Sum + e.Bytes}
	}
	f.mu.Unlock() // a broker may be away for long
	return errors.Join(lo.Map(dealt, func(events []event, partition int) error { return f.send(partition, events) })...)
}

// remove deletes the users from one number up to another.
func (f *feed) remove(from, to int) {
	for n := from; n < to; n++ {
		delete(f.want, user(n))
		f.others++
		f.rig.must(f.send(n%partitions, []event{{User: user(n)}}))
	}
}

// flow writes events until stop is called.
func (f *feed) flow() *feed {
	f.rig.must(f.add(100, 0))
	stopping := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for ticks := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-stopping:
				return
			case <-ticks:
			}
			if err := f.add(100, 0); err != nil && f.rig.Context().Err() == nil {
				f.rig.Error(err)
			}
		}
	})
	f.stop = sync.OnceFunc(func() { close(stopping); writer.Wait() })
	f.rig.Cleanup(f.stop)
	return f
}

func (f *feed) written() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.others + int64(len(f.events))
}

// from returns the events after the first n.
func (f *feed) from(n int) []event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.events[n:]
}

// checkDelivered waits for the sink to have as many rows as were written, which must then be those.
func (f *feed) checkDelivered() {
	f.rig.Helper()
	var got []event
	f.rig.until(func() error {
		got = devtest.Lines[event](f.rig.T, f.delivered())
		return lo.Validate(len(got) >= len(f.events), "the sink has %d rows of %d", len(got), len(f.events))
	})
	slices.SortFunc(got, func(a, b event) int { return int(a.N - b.N) })
	f.rig.equal("the rows in the sink", len(got), len(f.events))
	for i, want := range f.events {
		f.rig.equal("a row in the sink", got[i], want)
	}
}
