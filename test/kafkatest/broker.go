package kafkatest

import (
	"context"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	envBroker = "GALE_TEST_KAFKA"
	// patience bounds each helper. It is only ever used up by a failure.
	patience = time.Minute
)

// Real reports whether the tests run against Apache Kafka.
func Real() bool { return os.Getenv(envBroker) != "" }

// Broker is a cluster that lasts at least as long as the test. Like Kafka by
// default, it creates a missing topic for any client that asks it to.
type Broker struct {
	// Addr is the host:port to give to clients.
	Addr string
	// Cluster is nil for a real broker.
	Cluster *kfake.Cluster

	t testing.TB
	// access has what the helpers' clients need to get in.
	access []kgo.Opt
}

// New returns the real broker, which all tests share, or else a new kfake.
func New(t testing.TB) *Broker {
	t.Helper()
	if !Real() {
		return Fake(t, kfake.NumBrokers(1))
	}
	b := &Broker{t: t, Addr: os.Getenv(envBroker)}
	conn, err := net.Dial("tcp", b.Addr)
	if err != nil {
		t.Fatalf("%s names no running broker; start one with .ci/kafka: %v", envBroker, err)
	}
	b.must(conn.Close())
	return b
}

// Fake always returns a kfake, by default of three brokers. It is for what one
// real node cannot do, such as moving leaders or injecting faults.
func Fake(t testing.TB, opts ...kfake.Opt) *Broker {
	t.Helper()
	b := &Broker{t: t}
	b.startFake(opts)
	t.Cleanup(b.Cluster.Close)
	return b
}

func (b *Broker) startFake(opts []kfake.Opt) {
	b.t.Helper()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.AllowAutoTopicCreation()}, opts...)...)
	b.must(err)
	b.Cluster, b.Addr = cluster, cluster.ListenAddrs()[0]
}

// Addrs returns Addr as a list of brokers.
func (b *Broker) Addrs() []string { return []string{b.Addr} }

// Client returns a franz-go client, which is closed when the test ends. It sends
// each record to the partition that the record names, uncompressed.
func (b *Broker) Client(opts ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	all := []kgo.Opt{
		kgo.SeedBrokers(b.Addr),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.UnknownTopicRetries(-1),
		kgo.DisableClientMetrics(),
	}
	client, err := kgo.NewClient(append(append(all, b.access...), opts...)...)
	b.must(err)
	b.t.Cleanup(client.Close)
	return client
}

// admin calls do with a client of its own, so that no cached metadata is stale.
func (b *Broker) admin(do func(context.Context, *kadm.Client) error) {
	b.t.Helper()
	b.must(b.try(do))
}

func (b *Broker) try(do func(context.Context, *kadm.Client) error) error {
	client := b.Client()
	defer client.Close()
	return do(b.context(), kadm.NewClient(client))
}

// eventually repeats do until it succeeds. Kafka applies most changes after it
// has acknowledged them, and has no way to wait for that.
func (b *Broker) eventually(do func(context.Context, *kadm.Client) error) {
	b.t.Helper()
	ticker, deadline := time.NewTicker(20*time.Millisecond), time.Now().Add(patience)
	defer ticker.Stop()
	for err := b.try(do); err != nil; err = b.try(do) {
		if now := <-ticker.C; now.After(deadline) {
			b.t.Fatalf("kafkatest: still, after %v: %v", patience, err)
		}
	}
}

func (b *Broker) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	b.t.Cleanup(cancel)
	return ctx
}

func (b *Broker) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("kafkatest: %v", err)
	}
}
