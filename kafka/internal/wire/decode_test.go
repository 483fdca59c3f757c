package wire

import (
	"errors"
	"reflect"
	"testing"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/kafka/internal/recordbatch"
)

var someID = TopicID{1, 2, 3}

// The responses are encoded by franz-go, with tagged fields that Gale must skip.

func fetchResponse() []byte {
	deposed := kmsg.FetchResponseTopicPartition{Partition: 4, ErrorCode: int16(kafkago.NotLeaderForPartition)}
	deposed.CurrentLeader.LeaderID = 2
	served := kmsg.FetchResponseTopicPartition{
		Partition: 1, HighWatermark: 30, LastStableOffset: 20, RecordBatches: []byte("batches"),
		AbortedTransactions: []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 7, FirstOffset: 9}},
	}
	response := kmsg.FetchResponse{Version: fetchAPI.version, ThrottleMillis: 5, Topics: []kmsg.FetchResponseTopic{
		{TopicID: someID, Partitions: []kmsg.FetchResponseTopicPartition{deposed, served}},
	}}
	return response.AppendTo(nil)
}

func metadataResponse() []byte {
	broker := kmsg.MetadataResponseBroker{NodeID: 3, Host: "::1", Port: 9092, Rack: new("rack")}
	broker.UnknownTags.Set(300, []byte("from the future"))
	response := kmsg.MetadataResponse{Version: metadataAPI.version, Brokers: []kmsg.MetadataResponseBroker{broker}, Topics: []kmsg.MetadataResponseTopic{{
		Topic: new("edits"), TopicID: someID, Partitions: []kmsg.MetadataResponseTopicPartition{
			{Partition: 1, Leader: 3, LeaderEpoch: 8, Replicas: []int32{3, 4}, ISR: []int32{3}},
			{Partition: 0, Leader: -1, LeaderEpoch: 2, ErrorCode: int16(kafkago.LeaderNotAvailable)},
		},
	}}}
	return response.AppendTo(nil)
}

func TestDecodeFetch(t *testing.T) {
	got, err := decodeFetch(&decoder{b: fetchResponse()}, someID)
	want := FetchResponse{Throttled: true, Partitions: map[int32]Fetched{
		1: {End: 20, Aborted: []recordbatch.Aborted{{Producer: 7, First: 9}}, Batches: []byte("batches")},
		4: {Err: kafkago.NotLeaderForPartition, Batches: []byte{}},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
	if _, err := decodeFetch(&decoder{b: fetchResponse()}, TopicID{9}); !errors.Is(err, errMalformed) {
		t.Errorf("another topic's records gave %v", err)
	}
}

func TestDecodeMetadata(t *testing.T) {
	got, err := decodeMetadata(&decoder{b: metadataResponse()})
	want := cluster{brokers: []string{"[::1]:9092"}, topics: []Topic{{Name: "edits", ID: someID, Leaders: []Leader{{"", 2}, {"[::1]:9092", 8}}}}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestShortResponsesAreErrors(t *testing.T) {
	// The last byte, the response's own tagged fields, is never read.
	for fetch, n := fetchResponse(), 0; n < len(fetch)-1; n++ {
		if _, err := decodeFetch(&decoder{b: fetch[:n]}, someID); err == nil {
			t.Errorf("%d bytes of a fetch response passed", n)
		}
	}
	for metadata, n := metadataResponse(), 0; n < len(metadata)-1; n++ {
		if _, err := decodeMetadata(&decoder{b: metadata[:n]}); err == nil {
			t.Errorf("%d bytes of a metadata response passed", n)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(fetchResponse())
	f.Add(metadataResponse())
	f.Fuzz(func(t *testing.T, data []byte) {
		fetch, _ := decodeFetch(&decoder{b: data}, someID)
		view, _ := decodeMetadata(&decoder{b: data})
		if n := max(len(fetch.Partitions), len(view.brokers), len(view.topics)); n > len(data) {
			t.Fatalf("%d bytes gave %d elements", len(data), n)
		}
	})
}
