package kafka

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/wire"
)

// position is how far a partition has been read. It is stored under the
// partition's name as a version byte, the offset in big-endian order and the id.
type position struct {
	// next is the first offset that has not been read.
	next  int64
	topic wire.TopicID
}

const (
	positionVersion = 1
	positionSize    = 1 + 8 + len(wire.TopicID{})
)

func partitionName(topic string, partition int32) string {
	return topic + "/" + strconv.Itoa(int(partition))
}

// owns deals the partitions out to the tasks.
func owns(share coordinator.Share, partition int32) bool {
	return int(partition)%share.Tasks == share.Task
}

func (p position) encode() []byte {
	b := append(make([]byte, 0, positionSize), positionVersion)
	return append(binary.BigEndian.AppendUint64(b, uint64(p.next)), p.topic[:]...)
}

func decodePositions(topic string, stored coordinator.Positions) (map[int32]position, error) {
	positions := make(map[int32]position, len(stored))
	for name, b := range stored {
		number, ours := strings.CutPrefix(name, topic+"/")
		partition, err := strconv.ParseUint(number, 10, 31)
		switch {
		case !ours || err != nil:
			return nil, coordinator.Permanent(fmt.Errorf("the stored position of %q is not one of this topic's; use new state for a new input", name))
		case len(b) > 0 && b[0] > positionVersion:
			return nil, coordinator.Permanent(fmt.Errorf("the stored position of %s has version %d; use the later Gale that wrote it", name, b[0]))
		case len(b) != positionSize || b[0] != positionVersion || int64(binary.BigEndian.Uint64(b[1:])) < 0:
			return nil, coordinator.Permanent(fmt.Errorf("the stored position of %s is damaged; restore the state from a backup", name))
		}
		positions[int32(partition)] = position{next: int64(binary.BigEndian.Uint64(b[1:])), topic: wire.TopicID(b[9:])}
	}
	return positions, nil
}
