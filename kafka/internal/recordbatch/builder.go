package recordbatch

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"time"
)

// Producer is the identity under which a broker counts a writer's records.
type Producer struct {
	ID    int64
	Epoch int16
}

// Stamp is what a batch says of its writing.
type Stamp struct {
	Producer Producer
	// Sequence is that of the first record.
	Sequence      int32
	Transactional bool
	// Time is every record's.
	Time time.Time
}

// Builder builds one uncompressed batch.
type Builder struct {
	data         []byte
	limit, count int
}

// NewBuilder returns a builder of a batch of at most limit bytes, counted as a
// broker counts them against max.message.bytes.
func NewBuilder(limit int) *Builder {
	return &Builder{data: make([]byte, headerSize), limit: limit}
}

// Add appends a record if it fits. The first always does. A nil key or value is null.
func (b *Builder) Add(key, value []byte) bool {
	const zeros = 3 // the attributes, the time delta and the number of headers
	length := zeros + varintSize(b.count) + fieldSize(key) + fieldSize(value)
	if b.count > 0 && len(b.data)+varintSize(length)+length > b.limit {
		return false
	}
	data := append(binary.AppendVarint(b.data, int64(length)), 0, 0)
	data = binary.AppendVarint(data, int64(b.count))
	b.data = append(appendField(appendField(data, key), value), 0)
	b.count++
	return true
}

// Seal returns the batch, which must have a record. The builder is of no more use.
func (b *Builder) Seal(stamp Stamp) []byte {
	const noLeaderEpoch = 1<<32 - 1
	be, data := binary.BigEndian, b.data
	be.PutUint32(data[atLength:], uint32(len(data)-afterLength))
	be.PutUint32(data[atLeader:], noLeaderEpoch)
	data[atMagic] = 2
	if stamp.Transactional {
		be.PutUint16(data[atAttributes:], transactional)
	}
	be.PutUint32(data[atLastDelta:], uint32(b.count-1))
	be.PutUint64(data[atFirstTime:], uint64(stamp.Time.UnixMilli()))
	be.PutUint64(data[atMaxTime:], uint64(stamp.Time.UnixMilli()))
	be.PutUint64(data[atProducer:], uint64(stamp.Producer.ID))
	be.PutUint16(data[atEpoch:], uint16(stamp.Producer.Epoch))
	be.PutUint32(data[atSequence:], uint32(stamp.Sequence))
	be.PutUint32(data[atCount:], uint32(b.count))
	be.PutUint32(data[atCRC:], crc32.Checksum(data[atAttributes:], castagnoli))
	return data
}

// varintSize is for a number that is not negative.
func varintSize(n int) int { return bits.Len(uint(n))/7 + 1 }

// fieldSize holds for null too: like 0, its length of -1 takes one byte.
func fieldSize(field []byte) int { return varintSize(len(field)) + len(field) }

func appendField(data, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(data, -1)
	}
	return append(binary.AppendVarint(data, int64(len(field))), field...)
}
