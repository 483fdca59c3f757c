package jsonscan

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"
)

// member is the text from the end of one value in an object to the start of the
// next, such as `,"user":` or, for the first, `{"id": `.
//
// Records mostly repeat the keys of the one before. So the scanner remembers which
// member followed which, and one comparison replaces checking the punctuation,
// scanning the key and looking it up.
type member struct {
	// head is the first headSize bytes of text, and mask covers those that exist.
	head, mask [2]uint64
	text       string
	// next came after this member last time, in an object at the same node. It starts
	// with a comma. first opened this member's value, and starts with a brace.
	next, first *member
	step        *step
	// These repeat what step.to says, to spare the scanner two loads.
	found  []*Value
	exact  bool
	parent bool
}

const (
	headSize = 16
	// Records may have any number of keys. These bound what a scanner keeps of them.
	maxMembers    = 2048
	maxMemberSize = 128
)

func newMember(text string, s *step) member {
	m := member{text: text, step: s, found: s.to.found, exact: s.to.exact, parent: s.to.parent}
	var head, mask [headSize]byte
	copy(head[:], text)
	copy(mask[:], strings.Repeat("\xff", min(len(text), headSize)))
	for i := range m.head {
		m.head[i], m.mask[i] = binary.LittleEndian.Uint64(head[8*i:]), binary.LittleEndian.Uint64(mask[8*i:])
	}
	return m
}

// at reports whether text, which has at least headSize bytes, starts with the member.
func (m *member) at(text []byte) bool {
	return binary.LittleEndian.Uint64(text[8:])&m.mask[1] == m.head[1] &&
		binary.LittleEndian.Uint64(text)&m.mask[0] == m.head[0] &&
		(len(m.text) <= headSize || len(text) >= len(m.text) && string(text[:len(m.text)]) == m.text)
}

// member reads what the guess in *link did not match, at start in an object at
// the node n, and improves the guess. At the end of the object it returns no member.
func (s *Scanner) member(start int, n *node, link **member, first bool) (m *member, next int) {
	i := s.skipSpace(start)
	if s.Text[i] == '}' {
		return nil, i + 1
	}
	if !first && s.Text[i] != ',' || i == s.end {
		return nil, failed
	}
	open := s.skipSpace(i + 1)
	if first && s.Text[open] == '}' {
		return nil, open + 1
	}
	if s.Text[open] != '"' {
		return nil, failed
	}
	closed, class := s.string(open)
	if closed > s.end {
		return nil, failed
	}
	i = s.skipSpace(closed)
	if s.Text[i] != ':' || i == s.end {
		return nil, failed
	}
	next = s.skipSpace(i + 1)
	text := s.Text[start:next]
	m = n.known[string(text)]
	if m == nil {
		step := s.stepFor(n, s.Text[open+1:closed-1], class)
		if len(text) > maxMemberSize || s.members == maxMembers {
			return &step.unknown, next
		}
		m = s.keep(n, newMember(string(text), step))
	}
	*link = m
	return m, next
}

func (s *Scanner) stepFor(n *node, key []byte, class Class) *step {
	if !n.parent || !utf8.Valid(key) {
		return s.graph.nowhere
	}
	if class == EscapedString {
		var lone int
		if s.key, lone = Unescape(s.key[:0], key); lone >= 0 {
			return s.graph.nowhere
		}
		key = s.key
	}
	return s.graph.follow(n, key)
}

func (s *Scanner) keep(n *node, m member) *member {
	if n.known == nil {
		n.known = map[string]*member{}
	}
	n.known[m.text] = &m
	s.members++
	return &m
}
