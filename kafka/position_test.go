package kafka

import (
	"testing"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/wire"
	"github.com/galestream/gale/test/kafkatest"
)

func TestStoredPositions(t *testing.T) {
	const stored = "\x01\x00\x00\x00\x00\x00\x00\x01\x02" + "sixteen byte id." + "\x00\x00\x00\x07"
	want := position{next: 258, topic: [16]byte([]byte("sixteen byte id.")), epoch: 7}
	same(t, "encoding", string(want.encode()), stored)
	const starts = "\x01" + "sixteen byte id." + "\xac\x02\x05"
	same(t, "encoding of starts", string(encodeStarts(map[int32]position{0: bareOffset(want.topic, 300), 1: bareOffset(want.topic, 5)})), starts)
	got, err := decodePositions("edits", coordinator.Positions{"edits/1": []byte(stored), "edits/12": []byte(stored), "edits/starts": []byte(starts)})
	must(t, err)
	same(t, "positions", got, map[int32]position{0: bareOffset(want.topic, 300), 1: want, 12: want})

	for _, bad := range []struct{ name, value, says string }{
		{"other/1", stored, "not one of this topic's"},
		{"edits/-1", stored, "not one of this topic's"},
		{"edits/1", "\x03" + stored[1:], "later Gale"},
		{"edits/1", "\x02" + stored[1:], "damaged"},
		{"edits/1", stored[:10], "damaged"},
		{"edits/1", "", "damaged"},
		{"edits/starts", starts[:17], "damaged"},
		{"edits/starts", starts[:18], "damaged"},
		{"edits/1", "\x01\xff" + stored[2:], "damaged"},
	} {
		share := coordinator.Share{Tasks: 1, From: coordinator.Positions{bad.name: []byte(bad.value)}}
		_, err := Topic([]string{kafkatest.DeadAddr(t)}, "edits").Open(deadline(t), share)
		permanent(t, err, bad.name, bad.says)
	}
}

// FuzzPositions checks that a position is refused for good, or means the same once it is written again.
func FuzzPositions(f *testing.F) {
	id := wire.TopicID{1}
	f.Add("t/3", position{next: 300, topic: id, epoch: 2}.encode())
	f.Add("t/starts", encodeStarts(map[int32]position{0: bareOffset(id, 300), 1: bareOffset(id, 0)}))
	f.Fuzz(func(t *testing.T, name string, value []byte) {
		positions, err := decodePositions("t", coordinator.Positions{name: value})
		if err != nil {
			same(t, "permanent", coordinator.IsPermanent(err), true)
			return
		}
		if len(positions) == 0 {
			t.Fatal("it would start the job from nothing")
		}
		written := coordinator.Positions{}
		for partition, p := range positions {
			if partition < 0 || p.next < 0 {
				t.Fatalf("partition %d is at %d", partition, p.next)
			}
			written[partitionName("t", partition)] = p.encode()
			if name != startsKey("t") {
				same(t, "bytes", p.encode(), value)
			}
		}
		again, err := decodePositions("t", written)
		must(t, err)
		same(t, "positions", again, positions)
	})
}
