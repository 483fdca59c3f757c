//go:build linux

package soak

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/test/devtest"
	"github.com/galestream/gale/test/kafkatest"
)

const (
	// interval is the event time between records.
	interval   = 400 * time.Millisecond
	partitions = 2
	// A user comes about every userEvery records, and is gone after some minutes.
	userEvery = 8
)

// origin is the time of the first record. The job's clock begins at the Unix epoch too.
var origin = time.Unix(0, 0).UTC()

type total struct{ Count, Sum int64 }

// An input writes the job's topic, and keeps its own account of it.
type input struct {
	*testing.T
	broker   *kafkatest.Broker
	producer *kgo.Client
	topics   string
	random   *rand.Rand

	written, bad int64
	pages, users map[string]total
	// minutes counts the good records of each.
	minutes map[int64]int64
}

func newInput(t *testing.T) *input {
	in := &input{
		T: t, broker: kafkatest.New(t), topics: kafkatest.Name() + "-", random: rand.New(rand.NewPCG(*seed, 0)),
		pages: map[string]total{}, users: map[string]total{}, minutes: map[int64]int64{},
	}
	for _, topic := range []string{"visits", "arrivals", "spans", "letters"} {
		in.broker.Create(in.topics+topic, partitions)
	}
	in.producer = in.broker.Client(kgo.ProducerLinger(0))
	return in
}

func (in *input) now() time.Time { return origin.Add(time.Duration(in.written) * interval) }

func (in *input) next() string {
	user, page := fmt.Sprint("u", in.written/userEvery+in.random.Int64N(50)), fmt.Sprint("p", in.random.IntN(200))
	bytes := in.random.Int64N(1000) - 1
	record := fmt.Sprintf(`{"time":%q,"user":%q,"page":%q,"bytes":%d}`, in.now().Format(time.RFC3339Nano), user, page, bytes)
	switch bytes {
	case -1: // the job's function refuses it
		in.bad++
	case 0:
		in.bad++
		return record[:len(record)/2]
	default:
		in.pages[page] = total{in.pages[page].Count + 1, in.pages[page].Sum + bytes}
		in.users[user] = total{in.users[user].Count + 1, in.users[user].Sum + bytes}
		in.minutes[in.now().Unix()/60]++
	}
	return record
}

func (in *input) write(count int) {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: in.topics + "visits", Partition: int32(in.written % partitions), Value: []byte(in.next())}
		in.written++
	}
	if err := in.producer.ProduceSync(in.Context(), records...).FirstErr(); err != nil {
		in.Fatal(err)
	}
}

// trim deletes what has been written, which the job must have committed.
func (in *input) trim() {
	for partition := range int32(partitions) {
		in.broker.Trim(in.topics+"visits", partition, in.written/partitions)
	}
}

// delivered waits until a sink has so many rows, and allows no more.
func delivered[T any](in *input, topic string, want int) (rows []T) {
	in.Helper()
	var values []string
	devtest.Eventually(in.T, func() error {
		values = kafkatest.Values(in.broker.Consume(in.topics + topic))
		return lo.Validate(len(values) >= want, "the sink %s has %d rows of %d", topic, len(values), want)
	})
	if len(values) > want {
		in.Errorf("the sink %s has %d rows; want %d", topic, len(values), want)
	}
	return lo.FlatMap(values, func(value string, _ int) []T { return devtest.Lines[T](in.T, value) })
}

func (in *input) same(what string, got, want any) {
	in.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		in.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func (in *input) checkSinks() {
	in.Helper()
	type arrival struct{ User string }
	arrivals := lo.Map(delivered[arrival](in, "arrivals", len(in.users)), func(a arrival, _ int) string { return a.User })
	in.same("the users that Distinct has passed on", len(lo.Uniq(lo.Filter(arrivals, func(user string, _ int) bool { return lo.HasKey(in.users, user) }))), len(in.users))

	type letter struct {
		Partition string
		Offset    int64
	}
	in.same("the distinct dead letters", len(lo.Uniq(delivered[letter](in, "letters", int(in.bad)))), int(in.bad))

	// The input ends on the minute, so the watermark is within the minute before.
	want := map[int64]int64{}
	for minute, count := range in.minutes {
		for end := minute + 1; end <= minute+10 && end < in.now().Unix()/60; end++ {
			want[end] += count
		}
	}
	type span struct {
		End time.Time `json:"window_end"`
		Sum int64
	}
	in.same("the closed windows", lo.SliceToMap(delivered[span](in, "spans", len(want)), func(s span) (int64, int64) { return s.End.Unix() / 60, s.Sum }), want)
}
