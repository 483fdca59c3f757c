// Package multiset is the stored form of a group's values, for the aggregates that need them all: an exact
// count of distinct values, and a minimum that can lose rows.
//
// A small multiset is one value: a summary, and then its members in the order of their keys. A large one has
// spilled its members into a [Store]. What follows its summary is then only the changes that have yet to go there:
//
//	inline    count 2, first "a" | a×1  c×2
//	spilled   count 9000, first "a" | c×-1  k×1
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
	Count   int64
	First   []byte
	spilled bool
}

func (s *Summary) appendTo(dst []byte) []byte {
	count := 2 * s.Count
	if s.spilled {
		count++
	}
	return appendBytes(binary.AppendVarint(dst, count), s.First)
}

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
		count := r.number()
		r.Summary = Summary{Count: count / 2, spilled: count%2 == 1, First: r.bytes()}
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

// Merger makes new values of old ones and changes. It serves one multiset after another.
type Merger struct {
	// Counted is set if members can be removed. Otherwise each counts once, so that a repeat changes nothing.
	Counted bool

	old Reader
	// head is the next of the old members, if hasHead is set.
	head    Member
	hasHead bool
	summary Summary
	members []byte
}

// Begin starts from a value.
func (m *Merger) Begin(old []byte) {
	m.old = Read(old)
	m.hasHead = m.old.Next(&m.head)
	m.members = m.members[:0]
	m.summary = Summary{}
	if m.old.spilled {
		m.summary = m.old.Summary
	}
}

// Add takes a change. Each has a greater key than the one before.
func (m *Merger) Add(change Member) {
	for m.hasHead {
		order := bytes.Compare(m.head.Key, change.Key)
		if order > 0 {
			break
		}
		if order < 0 {
			m.put(&m.head)
		} else {
			change.Count += m.head.Count
		}
		m.hasHead = m.old.Next(&m.head)
	}
	m.put(&change)
}

func (m *Merger) put(member *Member) {
	if !m.Counted {
		member.Count = 1
	}
	if member.Count == 0 {
		return
	}
	m.members = member.appendTo(m.members)
	if member.Count > 0 && !m.summary.spilled {
		if m.summary.Count == 0 {
			m.summary.First = member.Payload
		}
		m.summary.Count++
	}
}

// End appends the new value.
func (m *Merger) End(dst []byte) ([]byte, error) {
	for ; m.hasHead; m.hasHead = m.old.Next(&m.head) {
		m.put(&m.head)
	}
	return append(m.summary.appendTo(dst), m.members...), m.old.Err
}
