package kafka

import (
	"testing"
	"time"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/test/kafkatest"
)

func TestLagCountsWhatIsUnread(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(2)
	b.ProduceTo(topic, 0, "a", "b")
	b.ProduceTo(topic, 1, "c")
	k := newJob(t, b, topic).open()
	r := k.Reader.(*reader)
	same(t, "at the start", r.Lag(), 3)
	k.next(coordinator.Limit{Rows: 1, Bytes: 1})
	same(t, "after one record", r.Lag(), 2)
	k.take(2)
	same(t, "at the end", r.Lag(), 0)
	b.ProduceTo(topic, 1, "d")
	until(t, "the new record counts", func() bool { return r.Lag() == 1 })

	const silent = 7 // no fetch heals a partition that the topic does not have
	r.health.mu.Lock()
	r.health.since[silent] = time.Now()
	r.health.mu.Unlock()
	same(t, "in an outage", r.Lag(), -1)
	says(t, r.Trouble(), "cannot read from Kafka")
}
