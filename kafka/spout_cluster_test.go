package kafka

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/test/clustertest"
	"github.com/galestream/gale/test/kafkatest"
)

// onTwoWorkers starts a topology of one spout and one bolt, which get a worker each.
func onTwoWorkers(t *testing.T, b *core.Builder) (cluster *clustertest.Cluster, leader *core.Job, start func(slot string) *core.Job) {
	topology, err := b.Build()
	must(t, err)
	cluster = clustertest.New(t, 2)
	start = func(slot string) *core.Job {
		return cluster.Start(slot, topology, core.Config{Logger: slog.New(slog.DiscardHandler)})
	}
	leader = start("a")
	start("b")
	return cluster, leader, start
}

func TestTombstonesStayTombstonesBetweenWorkers(t *testing.T) {
	t.Parallel()
	broker := kafkatest.New(t)
	from, to := broker.Topic(1), broker.Topic(1)
	broker.Send([]*kgo.Record{{Topic: from, Key: []byte("gone")}, {Topic: from, Value: []byte{}}, {Topic: from, Key: []byte{}, Value: []byte("v")}})
	b := core.NewBuilder(kafkatest.Name())
	b.Spout("in", Spout(broker.Addrs(), from, brisk, StopAtEnd())).Output(SpoutFields()...)
	b.Bolt("out", Bolt(broker.Addrs(), to, brisk)).From("in", core.Shuffle())
	_, job, _ := onTwoWorkers(t, b)
	must(t, job.Wait())

	var got [][2][]byte
	for _, r := range broker.Consume(to) {
		got = append(got, [2][]byte{r.Key, r.Value})
	}
	same(t, "records", got, [][2][]byte{{[]byte("gone"), nil}, {nil, {}}, {{}, []byte("v")}})
}

func TestSpoutReplaysWhatALostWorkerHeld(t *testing.T) {
	t.Parallel()
	broker := kafkatest.New(t)
	r := newReading(t, broker, broker.Topic(1))
	broker.Produce(r.topic, "done", "held")
	b, d := r.build()
	d.holds = holding("held")
	cluster, _, start := onTwoWorkers(t, b)
	same(t, "before", valuesOf(receive(t, d.seen, 2)), []string{"done", "held"})
	r.awaitOffset(0, 1)

	cluster.Cut("b")
	start("c")
	same(t, "after", valuesOf(receive(t, d.seen, 1)), []string{"held"})
}

func TestAClusterWaitsForABrokerThatIsDownWhenTasksStart(t *testing.T) {
	t.Parallel()
	for _, late := range []string{"spout", "bolt"} {
		t.Run(late, func(t *testing.T) {
			t.Parallel()
			nodes := map[string]*kafkatest.Node{"spout": kafkatest.PrivateFake(t, kafkatest.Security{}), "bolt": kafkatest.PrivateFake(t, kafkatest.Security{})}
			from, to := nodes["spout"].Topic(1), nodes["bolt"].Topic(1)
			nodes["spout"].Produce(from, "a", "b")
			nodes[late].Stop()

			b := core.NewBuilder(kafkatest.Name())
			b.Spout("in", Spout(nodes["spout"].Addrs(), from, brisk, StopAtEnd())).Output(SpoutFields()...)
			b.Bolt("out", Bolt(nodes["bolt"].Addrs(), to, brisk)).From("in", core.Shuffle())
			_, job, _ := onTwoWorkers(t, b)
			for ctx := deadline(t); !strings.Contains(job.Condition().Detail, "cannot connect"); {
				if !backoff.Sleep(ctx, time.Millisecond) {
					t.Fatalf("the job is %+v", job.Condition())
				}
			}
			same(t, "state", job.Condition().State, "retrying")
			nodes[late].Start()
			must(t, job.Wait())
			same(t, "values", sortedValues(nodes["bolt"].Broker, to), []string{"a", "b"})
		})
	}
}

func TestAMissingTopicFailsATopologyOnACluster(t *testing.T) {
	t.Parallel()
	b, _ := newReading(t, kafkatest.New(t), kafkatest.Name()).build()
	_, job, _ := onTwoWorkers(t, b)
	says(t, job.Wait(), "no such topic")
}
