package state

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// The first byte of each kind of key in Badger.
const (
	kindBody     = 'b'
	kindDelta    = 'd'
	kindHead     = 'h'
	kindLog      = 'l'
	kindManifest = 'm'
	kindPage     = 'p'
	kindUntidy   = 'u'
)

// appendName appends a hash of a log's name, so that a name of any length fits in a key.
func appendName(key []byte, log string) []byte {
	hash := xxh3.HashString128(log).Bytes()
	return append(key, hash[:]...)
}

// appendFixed appends numbers so that keys sort by them.
func appendFixed(key []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return key
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func appendBytes(dst, b []byte) []byte {
	return append(appendNumbers(dst, uint64(len(b))), b...)
}

// seal appends a checksum that also covers the key, so that a value is valid only in its own place.
func seal(key, value []byte) []byte {
	return appendFixed(value, xxh3.HashSeed(value, xxh3.Hash(key)))
}

// unseal returns a decoder for a sealed value. If the seal is broken, the decoder has already failed.
func unseal(key, sealed []byte) decoder {
	n := len(sealed) - 8
	if n < 0 || binary.BigEndian.Uint64(sealed[n:]) != xxh3.HashSeed(sealed[:n], xxh3.Hash(key)) {
		return decoder{failed: true}
	}
	return decoder{rest: sealed[:n]}
}

// decoder reads stored bytes. After a read fails it has no more, and returns zeros.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		*d = decoder{failed: true}
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// size reads a number of bytes. It is so far from overflowing that sizes can be summed.
func (d *decoder) size() int64 {
	n := d.number()
	if n >= 1<<48 {
		*d = decoder{failed: true}
		return 0
	}
	return int64(n)
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		*d = decoder{failed: true}
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) fixed() uint64 {
	b := d.take(8)
	if !d.failed {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

func (d *decoder) bytes() []byte { return d.take(d.number()) }

func appendBatchID(dst []byte, id BatchID) []byte {
	return appendNumbers(dst, id.Txid, id.Attempt.Epoch, id.Attempt.Counter)
}

func (d *decoder) batchID() BatchID {
	return BatchID{Txid: d.number(), Attempt: Attempt{Epoch: d.number(), Counter: d.number()}}
}

// Deltas and pages hold pairs: the key's length, the value's length plus one
// (zero for a deleted key), the key and the value.

func appendPair(dst, key, value []byte, present bool) []byte {
	dst = append(appendLengths(dst, len(key), len(value), present), key...)
	if present {
		dst = append(dst, value...)
	}
	return dst
}

func appendLengths(dst []byte, keyLen, valueLen int, present bool) []byte {
	valueLen++
	if !present {
		valueLen = 0
	}
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(keyLen)), uint64(valueLen))
}

func pairSize(keyLen, valueLen int) int {
	return (bits.Len(uint(keyLen)|1)+6)/7 + (bits.Len(uint(valueLen)+1)+6)/7 + keyLen + valueLen
}

// eachPair calls fn for the pairs in data, and reports whether it was well formed.
func eachPair(data []byte, fn func(key, value []byte, present bool)) bool {
	for d := (decoder{rest: data}); d.more(); {
		keyLen, valueLen := d.number(), d.number()
		key, value := d.take(keyLen), d.take(max(valueLen, 1)-1)
		if d.failed {
			return false
		}
		fn(key, value, valueLen > 0)
	}
	return true
}
