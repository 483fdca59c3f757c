// Package multiset is the stored form of a group's values, for the aggregates that need them all: an exact
// count of distinct values, and a minimum that can lose rows.
//
// A small multiset is one value: a summary, and then its members in the order of their keys. A large one has spilled those
// up to a boundary into a [Store]. The rest stay in the value, so that rising values, such as ids, seldom touch the store.
// A change below the boundary is in the value only until the next [Spiller.Spill]:
//
//	small     count 2, first "a"                         | a×1  c×2
//	spilled   count 9002, first "a", 9000 stored to "m"  | c×-1  p×1  q×3
package multiset

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// ErrMalformed is the error for a value that cannot be taken apart.
var ErrMalformed = errors.New("a stored set of values is malformed")

// Member is a key and how many times it is there, which in a change may be negative. Equal keys have equal payloads.
type Member struct {
	Key, Payload []byte
	Count        int64
}

// Summary is all that a result needs.
type Summary struct {
	// Count is that of the members that are there, and First the payload of the first.
	Count int64
	First []byte
	// stored counts the members in the store, whose keys go up to boundary.
	stored   int64
	boundary []byte
}

func (s *Summary) appendTo(dst []byte) []byte {
	dst = binary.AppendVarint(appendBytes(binary.AppendVarint(dst, s.Count), s.First), s.stored)
	if s.stored > 0 {
		dst = appendBytes(dst, s.boundary)
	}
	return dst
}

// inStore reports whether a key's place is there.
func (s *Summary) inStore(key []byte) bool { return s.stored > 0 && !isBelow(s.boundary, key) }

func (m *Member) appendTo(dst []byte) []byte {
	return appendBytes(binary.AppendVarint(appendBytes(dst, m.Key), m.Count), m.Payload)
}

func appendBytes(dst, b []byte) []byte { return append(binary.AppendVarint(dst, int64(len(b))), b...) }

// Reader takes a value apart. An empty value is an empty multiset.
type Reader struct {
	Summary
	rest []byte
	// Err is set after a mistake, and there are then no more members.
	Err error
}

// Read reads a value's summary.
func Read(value []byte) Reader {
	r := Reader{rest: value}
	if len(value) > 0 {
		r.Count = r.number()
		r.First = r.bytes()
		r.stored = r.number()
	}
	if r.stored > 0 {
		r.boundary = r.bytes()
	}
	return r
}

// Next reads a member, and reports whether there was one.
func (r *Reader) Next(m *Member) bool {
	if len(r.rest) == 0 {
		return false
	}
	m.Key = r.bytes()
	m.Count = r.number()
	m.Payload = r.bytes()
	return r.Err == nil
}

func (r *Reader) number() int64 {
	if len(r.rest) > 0 && r.rest[0] < 0x80 { // nearly always
		zigzag := int64(r.rest[0])
		r.rest = r.rest[1:]
		return zigzag>>1 ^ -(zigzag & 1)
	}
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *Reader) bytes() []byte {
	n := r.number()
	if n < 0 || n > int64(len(r.rest)) {
		r.fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *Reader) fail() {
	r.rest = nil
	r.Err = ErrMalformed
}

// skipBelow passes over the members whose keys are less than one, and returns them as they are stored.
func (r *Reader) skipBelow(key []byte) []byte {
	all := r.rest
	var m Member
	for len(r.rest) > 0 {
		before := r.rest
		// Most have a short key, a small count and no payload.
		if end := 1 + int(before[0]>>1); before[0]&0x81 == 0 && end+1 < len(before) && before[end] < 0x80 && before[end+1] == 0 {
			m.Key = before[1:end]
			r.rest = before[end+2:]
		} else if !r.Next(&m) {
			return nil
		}
		if !isBelow(m.Key, key) {
			r.rest = before
			break
		}
	}
	return all[:len(all)-len(r.rest)]
}

// isBelow spares a call for keys that differ early.
func isBelow(a, b []byte) bool {
	for i := range min(len(a), len(b), 8) {
		if a[i] != b[i] {
			return a[i] < b[i]
		}
	}
	return bytes.Compare(a, b) < 0
}

// Merger makes new values of old ones and changes. It serves one multiset after another.
type Merger struct {
	// Counted is set if members can be removed. Otherwise each counts once, so that a repeat changes nothing.
	Counted bool

	old     Reader
	members []byte
}

// Begin starts from a value.
func (m *Merger) Begin(old []byte) {
	m.old = Read(old)
	m.members = m.members[:0]
}

// Add takes a change. Each has a greater key than the one before.
func (m *Merger) Add(change Member) {
	m.members = append(m.members, m.old.skipBelow(change.Key)...)
	var had Member
	rest := m.old.rest
	if m.old.Next(&had) && !bytes.Equal(had.Key, change.Key) {
		had = Member{}
		m.old.rest = rest
	}
	change.Count += had.Count
	if !m.Counted {
		change.Count = 1
	}
	if change.Count != 0 {
		m.members = change.appendTo(m.members)
	}
	if m.old.inStore(change.Key) { // the summary is brought up to date when the change gets there
		return
	}
	if had.Count > 0 {
		m.old.Count--
	}
	if change.Count > 0 {
		m.old.Count++
	}
}

// End appends the new value.
func (m *Merger) End(dst []byte) ([]byte, error) {
	m.members = append(m.members, m.old.rest...)
	summary := m.old.Summary
	if summary.stored == 0 {
		var first Member
		members := Reader{rest: m.members}
		for members.Next(&first) && first.Count <= 0 {
			first = Member{}
		}
		summary.First = first.Payload
	}
	return append(summary.appendTo(dst), m.members...), m.old.Err
}
