package ops

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
)

const (
	// precision is how many of a hash's first bits choose its register.
	precision     = 14
	registerCount = 1 << precision
	// maxRank is that of a hash whose other bits are all zero.
	maxRank = 64 - precision + 1
)

// The first byte of a stored distinct count says how the rest is laid out.
const (
	// listedForm has each hash in 8 bytes, in order. The others have registers.
	listedForm = iota
	// plainForm has a header and then a byte for each register. Only format 1 has it.
	plainForm
	// sparseForm has each register that is not zero, in order, as two bytes of index and one of rank.
	sparseForm
	// packedForm has the smallest rank, then four bits for each register, and then the escapes.
	// The bits are the register's distance from the smallest. If that is 15 or more, they are
	// 15 and its rank is the next escape. So the ranks 3, 2, 20, 4 become 2, then 1 0 15 2, then 20.
	packedForm
)

const (
	// plainHeader gives the version, the precision, two unused bytes and the number of registers.
	plainHeader = "\x02\x0e\x00\x00\x00\x00\x40\x00"
	sparseEntry = 3
	packedSize  = registerCount / 2
	escape      = 15
)

var errMalformedDistinct = errors.New("a stored distinct count is malformed")

// registers is a HyperLogLog sketch. A hash's rank is the place of the first 1 in the bits
// that follow its register's index, and a register has the largest rank that it has seen.
type registers [registerCount]uint8

func registerOf(hash uint64) (index uint16, rank uint8) {
	return uint16(hash >> (64 - precision)), uint8(bits.LeadingZeros64(hash<<precision|1<<(precision-1)) + 1)
}

func (r *registers) add(hash uint64) {
	index, rank := registerOf(hash)
	r[index] = max(r[index], rank)
}

// merge adds stored registers, in any of their forms.
func (r *registers) merge(stored []byte) error {
	form, body := stored[0], stored[1:]
	switch {
	case form == plainForm && len(body) == len(plainHeader)+registerCount && string(body[:len(plainHeader)]) == plainHeader:
		for i, rank := range body[len(plainHeader):] {
			r[i] = max(r[i], rank)
		}
		return nil
	case form == sparseForm && len(body)%sparseEntry == 0:
		for entry := range slices.Chunk(body, sparseEntry) {
			index := binary.BigEndian.Uint16(entry)
			if index >= registerCount {
				return errMalformedDistinct
			}
			r[index] = max(r[index], entry[2])
		}
		return nil
	case form == packedForm && len(body) > packedSize:
		return r.mergePacked(body[0], (*[packedSize]byte)(body[1:]), body[1+packedSize:])
	}
	return errMalformedDistinct
}

func (r *registers) mergePacked(smallest uint8, pairs *[packedSize]byte, escapes []byte) error {
	for i, pair := range pairs {
		first, second := pair>>4, pair&escape
		r[2*i] = max(r[2*i], smallest+first)
		r[2*i+1] = max(r[2*i+1], smallest+second)
		if first != escape && second != escape {
			continue
		}
		for half, distance := range [...]uint8{first, second} {
			if distance != escape {
				continue
			}
			if len(escapes) == 0 {
				return errMalformedDistinct
			}
			r[2*i+half] = max(r[2*i+half], escapes[0])
			escapes = escapes[1:]
		}
	}
	return nil
}

// histogram counts the registers of each rank.
type histogram [math.MaxUint8 + 1]int32

// valid reports whether every rank is one that a hash can have.
func (h *histogram) valid() bool { return slices.Max(h[maxRank+1:]) == 0 }

// countBytes counts each value among bytes whose number is a multiple of four.
func countBytes(b []byte) (counts histogram) {
	// Neighbours are often equal, and with one table each count would wait for the last.
	var lanes [4]histogram
	for ; len(b) >= len(lanes); b = b[len(lanes):] {
		lanes[0][b[0]]++
		lanes[1][b[1]]++
		lanes[2][b[2]]++
		lanes[3][b[3]]++
	}
	for rank := range counts {
		counts[rank] = lanes[0][rank] + lanes[1][rank] + lanes[2][rank] + lanes[3][rank]
	}
	return counts
}

// appendTo appends the shorter of the sparse and the packed form.
func (r *registers) appendTo(dst []byte, counts *histogram) []byte {
	if used := registerCount - int(counts[0]); used*sparseEntry <= packedSize {
		dst = append(dst, sparseForm)
		for i, rank := range r {
			if rank != 0 {
				dst = append(binary.BigEndian.AppendUint16(dst, uint16(i)), rank)
			}
		}
		return dst
	}
	smallest := uint8(slices.IndexFunc(counts[:], func(n int32) bool { return n > 0 }))
	var pairs [packedSize]byte
	var escapes []byte
	for i := range pairs {
		first, second := r[2*i]-smallest, r[2*i+1]-smallest
		if first >= escape {
			first = escape
			escapes = append(escapes, r[2*i])
		}
		if second >= escape {
			second = escape
			escapes = append(escapes, r[2*i+1])
		}
		pairs[i] = first<<4 | second
	}
	dst = append(dst, packedForm, smallest)
	dst = append(dst, pairs[:]...)
	return append(dst, escapes...)
}

// betaCoefficients are those of the LogLog-Beta correction for this precision: first that of the
// number of empty registers, and then those of the powers of its logarithm. Stored counts rely on them.
var betaCoefficients = [...]float64{
	-0.371009760230692, 0.00978811941207509, 0.185796293324165, 0.203015527328432,
	-0.116710521803686, 0.0431106699492820, -0.00599583540511831, 0.000449704299509437,
}

// count returns about how many distinct hashes the registers have seen, which is known to be more than are ever listed.
func (h *histogram) count() int64 {
	const m = float64(registerCount)
	const alpha = 0.7213 / (1 + 1.079/m)
	empty := float64(h[0])
	logarithm := math.Log(empty + 1)
	beta := betaCoefficients[0] * empty
	for power := 1; power < len(betaCoefficients); power++ {
		beta += betaCoefficients[power] * math.Pow(logarithm, float64(power))
	}
	sum := 0.0
	for rank, n := range h[:maxRank+1] {
		sum += math.Ldexp(float64(n), -rank)
	}
	return max(int64(alpha*m*(m-empty)/(sum+beta)+0.5), maxListed+1)
}
