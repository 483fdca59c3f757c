package kafka

import (
	"encoding/binary"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/recordbatch"
	"github.com/galestream/gale/kafka/internal/wire"
)

// position is how far a partition has been read. It is stored under the
// partition's name as a version byte, the offset, the id and the epoch, in big-endian order.
// One that has a checkpoint is of version 2, and ends in that time and its retention in nanoseconds.
type position struct {
	// next is the first offset that has not been read.
	next  int64
	topic wire.TopicID
	// epoch is that of the leader that wrote what lies before next, or recordbatch.NoEpoch.
	// By it a broker tells a log that was cut and has grown again from the one that was read.
	epoch int32
	// checkpoint is zero unless the job acts on tombstones.
	checkpoint checkpoint
}

// bareOffset is the position of an offset that did not come from reading.
func bareOffset(topic wire.TopicID, next int64) position {
	return position{next: next, topic: topic, epoch: recordbatch.NoEpoch}
}

const (
	positionVersion   = 1
	checkpointVersion = 2
	checkpointSize    = 8 + 8
	idSize            = len(wire.TopicID{})
	positionSize      = 8 + idSize + 4
)

func partitionName(topic string, partition int32) string {
	return topic + "/" + strconv.Itoa(int(partition))
}

// owns deals the partitions out to the tasks.
func owns(share coordinator.Share, partition int32) bool {
	return int(partition)%share.Tasks == share.Task
}

func (p position) encode() []byte {
	b := append(make([]byte, 0, 1+positionSize), positionVersion)
	b = append(binary.BigEndian.AppendUint64(b, uint64(p.next)), p.topic[:]...)
	b = binary.BigEndian.AppendUint32(b, uint32(p.epoch))
	if p.checkpoint == (checkpoint{}) {
		return b
	}
	b[0] = checkpointVersion
	b = binary.BigEndian.AppendUint64(b, uint64(p.checkpoint.at))
	return binary.BigEndian.AppendUint64(b, uint64(p.checkpoint.retention))
}

// startsKey is where a job stores the offset at which it found each partition
// when it was new. Whichever task reads first reports them all, since the job may
// commit and stop before another has had its turn. Without them, records that the
// job lost could not be told from those that were gone before it began.
func startsKey(topic string) string { return topic + "/starts" }

// encodeStarts writes the version, the id and a varint for each partition in turn.
func encodeStarts(starts map[int32]position) []byte {
	id := starts[0].topic
	b := append([]byte{positionVersion}, id[:]...)
	for partition := range int32(len(starts)) {
		b = binary.AppendUvarint(b, uint64(starts[partition].next))
	}
	return b
}

// decodePositions returns each partition's own position, or else its start.
func decodePositions(topic string, stored coordinator.Positions) (map[int32]position, error) {
	positions, starts := make(map[int32]position, len(stored)), map[int32]position{}
	for name, b := range stored {
		number, ours := strings.CutPrefix(name, topic+"/")
		partition, err := strconv.ParseUint(number, 10, 31)
		whole := len(b) > 0 && b[0] == positionVersion
		switch {
		case !ours || err != nil && name != startsKey(topic):
			return nil, coordinator.Permanent(fmt.Errorf("the stored position %q is not one of this topic's; use new state for a new input", name))
		case len(b) > 0 && b[0] > checkpointVersion:
			return nil, coordinator.Permanent(fmt.Errorf("the stored position %s has version %d; use the later Gale that wrote it", name, b[0]))
		case whole && name == startsKey(topic):
			starts, whole = decodeStarts(b[1:])
		case name != startsKey(topic):
			positions[int32(partition)], whole = decodePosition(b)
		}
		if !whole {
			return nil, coordinator.Permanent(fmt.Errorf("the stored position %s is damaged; restore the state from a backup", name))
		}
	}
	maps.Copy(starts, positions)
	return starts, nil
}

func decodePosition(b []byte) (position, bool) {
	plain := len(b) == 1+positionSize && b[0] == positionVersion
	checkpointed := len(b) == 1+positionSize+checkpointSize && b[0] == checkpointVersion
	if !plain && !checkpointed {
		return position{}, false
	}
	be, b := binary.BigEndian, b[1:]
	p := position{next: int64(be.Uint64(b)), topic: wire.TopicID(b[8:]), epoch: int32(be.Uint32(b[8+idSize:]))}
	if checkpointed {
		p.checkpoint = checkpoint{at: int64(be.Uint64(b[positionSize:])), retention: time.Duration(be.Uint64(b[positionSize+8:]))}
	}
	return p, p.next >= 0 && p.epoch >= recordbatch.NoEpoch && (plain || p.checkpoint.retention > 0)
}

func decodeStarts(b []byte) (map[int32]position, bool) {
	if len(b) <= idSize {
		return nil, false
	}
	id, starts := wire.TopicID(b), map[int32]position{}
	for b = b[idSize:]; len(b) > 0; {
		start, n := binary.Uvarint(b)
		if n <= 0 || int64(start) < 0 {
			return nil, false
		}
		starts[int32(len(starts))] = bareOffset(id, int64(start))
		b = b[n:]
	}
	return starts, true
}
