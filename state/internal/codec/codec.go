// Package codec has the encodings that the store's keys, values and snapshots share.
// docs/storage.md says where each is used.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/batchid"
	"github.com/galestream/gale/internal/storedformat"
)

// ErrFormat is the class of error for something that a newer release wrote.
var ErrFormat = errors.New("unsupported state format")

// CheckVersions returns ErrFormat unless this release reads that format and row encoding.
func CheckVersions(what string, format, rows int) error {
	if storedformat.Readable(format) && rows == batch.RowEncodingVersion {
		return nil
	}
	return fmt.Errorf("%w: %s has format %d with row encoding %d, and this release reads up to format %d with row encoding %d; use the release that wrote it",
		ErrFormat, what, format, rows, storedformat.Version, batch.RowEncodingVersion)
}

// The first byte of each kind of key in Badger.
const (
	KindBody     = 'b'
	KindDelta    = 'd'
	KindHead     = 'h'
	KindLog      = 'l'
	KindManifest = 'm'
	KindPage     = 'p'
	KindOrphans  = 'u'
)

// AppendName appends a hash of a log's name, so that a name of any length fits in a key.
func AppendName(key []byte, log string) []byte {
	hash := xxh3.HashString128(log).Bytes()
	return append(key, hash[:]...)
}

// AppendFixed appends numbers so that keys sort by them.
func AppendFixed(key []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return key
}

// AppendNumbers appends varints.
func AppendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// AppendBytes appends b after its length.
func AppendBytes(dst, b []byte) []byte {
	return append(AppendNumbers(dst, uint64(len(b))), b...)
}

// AppendBatchID appends the txid, the epoch and the counter.
func AppendBatchID(dst []byte, id batchid.ID) []byte {
	return AppendNumbers(dst, id.Txid, id.Attempt.Epoch, id.Attempt.Counter)
}

// Seal appends a checksum that also covers the key, so that a value is valid only in its own place.
func Seal(key, value []byte) []byte {
	return AppendFixed(value, xxh3.HashSeed(value, xxh3.Hash(key)))
}

// Unseal returns a decoder for a sealed value. If the seal is broken, the decoder has already failed.
func Unseal(key, sealed []byte) Decoder {
	n := len(sealed) - 8
	if n < 0 || binary.BigEndian.Uint64(sealed[n:]) != xxh3.HashSeed(sealed[:n], xxh3.Hash(key)) {
		return Decoder{Failed: true}
	}
	return Decoder{Rest: sealed[:n]}
}

// Decoder reads stored bytes. After a read fails it has no more, and returns zeros.
type Decoder struct {
	Rest   []byte
	Failed bool
}

// More reports whether anything is left to read.
func (d *Decoder) More() bool { return len(d.Rest) > 0 }

// Number reads a varint.
func (d *Decoder) Number() uint64 {
	n, size := binary.Uvarint(d.Rest)
	if size <= 0 {
		*d = Decoder{Failed: true}
		return 0
	}
	d.Rest = d.Rest[size:]
	return n
}

// Size reads a number of bytes. It is so far from overflowing that sizes can be summed.
func (d *Decoder) Size() int64 {
	n := d.Number()
	if n >= 1<<48 {
		*d = Decoder{Failed: true}
		return 0
	}
	return int64(n)
}

// Take reads n bytes.
func (d *Decoder) Take(n uint64) []byte {
	if n > uint64(len(d.Rest)) {
		*d = Decoder{Failed: true}
		return nil
	}
	b := d.Rest[:n:n]
	d.Rest = d.Rest[n:]
	return b
}

// Fixed reads a number that AppendFixed wrote.
func (d *Decoder) Fixed() uint64 {
	b := d.Take(8)
	if d.Failed {
		return 0
	}
	return binary.BigEndian.Uint64(b)
}

// Bytes reads what AppendBytes wrote.
func (d *Decoder) Bytes() []byte { return d.Take(d.Number()) }

// BatchID reads what AppendBatchID wrote.
func (d *Decoder) BatchID() batchid.ID {
	return batchid.ID{Txid: d.Number(), Attempt: batchid.Attempt{Epoch: d.Number(), Counter: d.Number()}}
}
