package main

import (
	"bytes"
	"encoding/binary"
	"sync"
	"testing"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/protobuf"
	"github.com/galestream/gale/batch/format/registry"
	"github.com/galestream/gale/batch/format/registry/registrytest"
	"github.com/galestream/gale/kafka"
)

var (
	avroSchema = registrytest.Schema{ID: 1, Subject: "avro-value", Text: `{"type":"record","name":"Event","fields":[
		{"name":"time","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"user","type":"string"},
		{"name":"method","type":"string"},
		{"name":"page","type":"string"},
		{"name":"status","type":"int"},
		{"name":"bytes","type":"long"}]}`}
	protobufSchema = registrytest.Schema{ID: 2, Subject: "protobuf-value", Type: "PROTOBUF", Text: `syntax = "proto3";
		message Event {
			int64 time = 1;
			string user = 2;
			string method = 3;
			string page = 4;
			int32 status = 5;
			int64 bytes = 6;
		}`}
)

// untilExit stands in for a test that lasts as long as the process.
type untilExit struct{ testing.TB }

func (untilExit) Helper()        {}
func (untilExit) Cleanup(func()) {}

// registryURL starts a schema registry. It is in this process, since a job asks it only a few times.
var registryURL = sync.OnceValue(func() string { return registrytest.Start(untilExit{}, avroSchema, protobufSchema).URL })

func registryClient() *registry.Client {
	return lo.Must(registry.New(registry.Config{URL: registryURL()}))
}

func jsonRecord(in *input, row int) []byte { return bytes.TrimSpace(in.appendRow(nil, jsonLine, row)) }

// avroRecord relies on Avro's integers being Go's signed varints.
func avroRecord(in *input, row int) []byte {
	e := in.event(row)
	record := registrytest.Frame(avroSchema.ID)
	record = binary.AppendVarint(record, e.Time.UnixMilli())
	for _, text := range []string{e.User, "GET", e.Page} {
		record = binary.AppendVarint(record, int64(len(text)))
		record = append(record, text...)
	}
	record = binary.AppendVarint(record, 200)
	return binary.AppendVarint(record, e.Bytes)
}

func protobufRecord(in *input, row int) []byte {
	const firstMessage = 0
	record := registrytest.Frame(protobufSchema.ID, firstMessage)
	number := func(field protowire.Number, value int64) {
		record = protowire.AppendTag(record, field, protowire.VarintType)
		record = protowire.AppendVarint(record, uint64(value))
	}
	text := func(field protowire.Number, value string) {
		record = protowire.AppendTag(record, field, protowire.BytesType)
		record = protowire.AppendString(record, value)
	}
	e := in.event(row)
	number(1, e.Time.UnixMilli())
	text(2, e.User)
	text(3, "GET")
	text(4, e.Page)
	number(5, 200)
	number(6, e.Bytes)
	return record
}

func jsonFormat() batch.Format { return format.JSON[event]() }
func avroFormat() batch.Format { return avro.Format[event](registryClient()) }

func protobufFormat() batch.Format {
	return protobuf.Fields(registryClient(),
		format.Field{Name: "time", Type: batch.Time},
		format.Field{Name: "user", Type: batch.String},
		format.Field{Name: "page", Type: batch.String},
		format.Field{Name: "bytes", Type: batch.Int})
}

// fromTopic counts a topic that has a record for each row of the input.
func fromTopic(name string, newFormat func() batch.Format, record func(in *input, row int) []byte, codec kgo.CompressionCodec) operation {
	topicOf := func(j *job) string { return j.in.name + "-" + lo.KebabCase(name) }
	fill := func(j *job) error {
		if err := j.servers.createTopic(topicOf(j)); err != nil {
			return err
		}
		return j.servers.produce(topicOf(j), codec, len(j.in.users), func(row int) []byte { return record(j.in, row) })
	}
	return operation{
		name:  name,
		want:  squares,
		needs: needsKafka,
		setUp: func(j *job) error { return j.in.copyOnce(topicOf(j), func() error { return fill(j) }) },
		build: func(j *job) reading {
			source := kafka.Topic(j.servers.brokers(), topicOf(j), kafka.StopAtEnd())
			return squaresOf(count(j.Stream("events", source, newFormat())))
		},
	}
}

var topics = []operation{
	fromTopic("From Kafka, JSON", jsonFormat, jsonRecord, kgo.NoCompression()),
	fromTopic("From Kafka, JSON in zstd", jsonFormat, jsonRecord, kgo.ZstdCompression()),
	fromTopic("From Kafka, Avro", avroFormat, avroRecord, kgo.NoCompression()),
	fromTopic("From Kafka, Protobuf", protobufFormat, protobufRecord, kgo.NoCompression()),
}
