package debezium_test

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/debezium"
	"github.com/galestream/gale/batch/format/registry/registrytest"
	"github.com/galestream/gale/trident/tridenttest"
)

// These are as Kafka Connect's Avro converter derives them. Debezium's own types have only a connect.name.
const (
	keySchema   = `{"type":"record","name":"Key","namespace":"shop.public.orders","fields":[{"name":"id","type":"int"}]}`
	eventSchema = `{"type":"record","name":"Envelope","namespace":"shop.public.orders","fields":[
		{"name":"before","default":null,"type":["null",{"type":"record","name":"Value","fields":[
			{"name":"id","type":"int"},
			{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":10,"scale":2,"connect.name":"org.apache.kafka.connect.data.Decimal"}},
			{"name":"rate","default":null,"type":["null",{"type":"record","name":"VariableScaleDecimal","namespace":"io.debezium.data",
				"fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}]},
			{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}},
			{"name":"placed","type":{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}},
			{"name":"note","type":"string"}]}]},
		{"name":"after","default":null,"type":["null","Value"]},
		{"name":"op","type":"string"}]}`
)

func long(n int64) []byte { return binary.AppendVarint(nil, n) }

func sized(text string) []byte { return append(long(int64(len(text))), text...) }

// avroRow has the rate -1.5, the day 1969-07-20, and a time in February 1970, whose number is also that of milliseconds in 2054.
func avroRow(id int64, amount, note string) []byte {
	return slices.Concat(long(1), long(id), sized(amount), long(1), long(1), sized("\xf1"), long(-165), long(2678400e6), sized(note))
}

func avroKey(id int64) []byte { return registrytest.Frame(1, long(id)...) }

func avroEvent(id int64, op string, before, after []byte) tridenttest.Record {
	return tridenttest.Record{Key: avroKey(id), Value: registrytest.Frame(2, slices.Concat(before, after, sized(op))...)}
}

func startRegistry(t *testing.T) *registrytest.Server {
	return registrytest.Start(t, registrytest.Schema{ID: 1, Subject: "input1-key", Text: keySchema}, registrytest.Schema{ID: 2, Subject: "input1-value", Text: eventSchema})
}

func TestAvro(t *testing.T) {
	type row struct {
		ID     int64         `json:"id"`
		Amount batch.Decimal `json:"amount"`
		Rate   batch.Decimal `json:"rate"`
		Day    time.Time     `json:"day"`
		Placed time.Time     `json:"placed"`
		Note   string        `json:"note"`
	}
	null := long(0)
	f := follow(t, debezium.Events(avro.Format[row](startRegistry(t).Client)))
	f.FeedRecords(
		avroEvent(1, "r", null, avroRow(1, "\x07\xcf", "long")),
		avroEvent(2, "c", null, avroRow(2, "\x01", "")),
		avroEvent(3, "c", null, avroRow(3, "\x01", "")),
		avroEvent(1, "u", null, avroRow(1, "\x01\xf4", "__debezium_unavailable_value")),
		avroEvent(2, "d", avroRow(2, "\x00", ""), null),
		tridenttest.Record{Key: avroKey(3)},
		avroEvent(1, "x", null, avroRow(1, "\x01", "")),
		avroEvent(1, "u", null, null),
	)
	f.has(`{"id":1,"amount":5,"rate":-1.5,"day":"1969-07-20T00:00:00Z","placed":"1970-02-01T00:00:00Z","note":"long"}`)
	f.refused(`operation "x" is unknown`, "key")
}

func TestAvroAsTextAndAsNumbers(t *testing.T) {
	text := func(name string) format.Field { return format.Field{Name: name, Type: batch.String, AsKey: true} }
	f := follow(t, debezium.Events(avro.Fields(startRegistry(t).Client, text("id"), text("rate"), text("day"), format.Field{Name: "placed", Type: batch.Int})))
	f.FeedRecords(avroEvent(1, "c", long(0), avroRow(1, "\x01", "")), avroEvent(2, "c", long(0), avroRow(2, "\x01", "")), tridenttest.Record{Key: avroKey(2)})
	f.has(`{"id":"1","rate":"-1.5","day":"1969-07-20","placed":2678400000000}`)
}
