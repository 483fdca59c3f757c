package recordbatch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/segmentio/kafka-go/compress"

	"github.com/galestream/gale/coordinator"
)

// Where the fields of a batch's header start, in message format 2.
const (
	atLength     = 8
	afterLength  = 12
	atLeader     = 12
	atMagic      = 16
	atCRC        = 17
	atAttributes = 21
	atLastDelta  = 23
	atFirstTime  = 27
	atMaxTime    = 35
	atProducer   = 43
	atEpoch      = 51
	atSequence   = 53
	atCount      = 57
	headerSize   = 61
)

// The bits of a batch's attributes.
const (
	codecMask     = 0x07
	logAppendTime = 0x08
	transactional = 0x10
	control       = 0x20
)

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch = -1

// ErrDamaged is the error for a batch that was changed after it was written. The
// damage may have happened on the way, so it is not permanent.
var ErrDamaged = errors.New("it is damaged; if this persists, check the broker's disk")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// header describes one batch.
type header struct {
	// first and last are the offsets that the batch had when it was written.
	// Compaction may since have removed any or all of its records.
	first, last int64
	// epoch is that of the leader that wrote the batch.
	epoch      int32
	attributes uint16
	// time is in milliseconds: each record's, or what its delta is added to.
	time     int64
	producer int64
	count    int32
	// size counts the header too. Zero means that the batch is cut off.
	size int
}

func (h *header) is(flag uint16) bool { return h.attributes&flag != 0 }

func (h *header) codec() compress.Compression { return compress.Compression(h.attributes & codecMask) }

// thinned reports whether compaction has removed some of the batch's records. A transaction's marker is no record.
func (h *header) thinned() bool { return int64(h.count) <= h.last-h.first && !h.is(control) }

// malformed reports a batch whose checksum holds, so that it was written this way.
// The cause is not wrapped, as a decompressor's may be io.EOF.
func (h *header) malformed(cause error) error {
	return coordinator.Permanent(fmt.Errorf("the record batch at offset %d is malformed: %s", h.first, cause.Error()))
}

// readHeader checks the batch at the start of data.
func readHeader(data []byte) (header, error) {
	if len(data) <= atMagic {
		return header{}, nil
	}
	be := binary.BigEndian
	h := header{first: int64(be.Uint64(data))}
	if magic := data[atMagic]; magic != 2 {
		return h, coordinator.Permanent(fmt.Errorf("the records at offset %d are in message format %d, and Gale reads only format 2 "+
			"(Kafka 0.11 and later); copy them to a new topic with a current client", h.first, magic))
	}
	size := afterLength + int64(int32(be.Uint32(data[atLength:])))
	if size > int64(len(data)) {
		return header{}, nil
	}
	if size < headerSize || crc32.Checksum(data[atAttributes:size], castagnoli) != be.Uint32(data[atCRC:]) {
		return h, fmt.Errorf("the record batch at offset %d fails its checksum: %w", h.first, ErrDamaged)
	}
	h.size = int(size)
	h.epoch = max(int32(be.Uint32(data[atLeader:])), NoEpoch)
	h.attributes = be.Uint16(data[atAttributes:])
	h.last = h.first + int64(int32(be.Uint32(data[atLastDelta:])))
	h.producer = int64(be.Uint64(data[atProducer:]))
	h.count = int32(be.Uint32(data[atCount:]))
	h.time = int64(be.Uint64(data[atFirstTime:]))
	if h.is(logAppendTime) {
		h.time = int64(be.Uint64(data[atMaxTime:]))
	}
	if h.first < 0 || h.last < h.first || h.last+1 < 0 || h.count < 0 {
		return h, h.malformed(errors.New("an offset or its record count is out of range"))
	}
	return h, nil
}
