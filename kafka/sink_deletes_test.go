package kafka

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/registry/registrytest"
	"github.com/galestream/gale/test/kafkatest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

type stock struct {
	Number int64
	Shop   string
	Count  int64
}

func TestTopicOfChangesReadsBackAsTheTable(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	client := registrytest.Start(t).Client
	for name, c := range map[string]struct {
		key     []string
		options []Option
		format  batch.Format
	}{
		"JSON by a string":      {[]string{"Shop"}, nil, format.JSON[stock]()},
		"JSON by a number":      {[]string{"Number"}, nil, format.JSON[stock]()},
		"JSON by two":           {[]string{"Shop", "Number"}, nil, format.JSON[stock]()},
		"Avro by a string":      {[]string{"Shop"}, []Option{Encoder(avro.Encoder(client)), KeyEncoder(avro.Encoder(client))}, avro.Format[stock](client)},
		"Avro by two":           {[]string{"Shop", "Number"}, []Option{Encoder(avro.Encoder(client)), KeyEncoder(avro.Encoder(client))}, avro.Format[stock](client)},
		"Avro by two in JSON":   {[]string{"Shop", "Number"}, []Option{Encoder(avro.Encoder(client))}, avro.Format[stock](client)},
		"Avro by a JSON number": {[]string{"Number"}, []Option{Encoder(avro.Encoder(client))}, avro.Format[stock](client)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			topic, h, writing := b.Topic(2), tridenttest.New(t), trident.New(kafkatest.Name())
			in := tridenttest.NewInput[stock](h, 1)
			writing.Table("stock", in.Source(), format.JSON[stock](), c.key...).Changes().To("out", Sink(b.Addrs(), topic, c.options...))
			h.Start(writing)
			in.Feed(stock{1, "a", 1}, stock{2, "", 2}, stock{3, `{"c":3}`, 3}, stock{4, "d", 4})
			in.Remove(stock{2, "", 0}, stock{3, `{"c":3}`, 0}, stock{4, "d", 0})
			in.Feed(stock{1, "a", 5}, stock{4, "d", 6})
			h.Stop()
			same(t, "tombstones", lo.CountBy(b.Consume(topic), func(r *kgo.Record) bool { return r.Value == nil }), 3)

			reading := trident.New(kafkatest.Name())
			table := reading.Table("stock", Topic(b.Addrs(), topic, StopAtEnd()), c.format, c.key...)
			job, err := reading.Run(t.Context(), trident.Config{Temporary: true, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
			must(t, err)
			defer job.Close()
			rows, _, err := trident.Rows[stock](t.Context(), table)
			must(t, err)
			slices.SortFunc(rows, func(a, b stock) int { return int(a.Number - b.Number) })
			same(t, "rows", rows, []stock{{1, "a", 5}, {4, "d", 6}})
			same(t, "dead letters", job.Stats().DeadLetters, 0)
		})
	}
}

func TestTombstonesNeedTheChangeStreamsKey(t *testing.T) {
	topology := trident.New("stock")
	in := tridenttest.NewInput[stock](tridenttest.New(t), 1)
	changes := topology.Table("stock", in.Source(), format.JSON[stock](), "Number").Changes()
	brokers := []string{kafkatest.DeadAddr(t)}
	changes.To("other", Sink(brokers, "other", Key("Shop")))
	changes.Project("Shop").To("none", Sink(brokers, "none"))
	says(t, topology.Err(), "the records' key must be the change stream's", "has no key for one")
}
