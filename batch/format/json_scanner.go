package format

import (
	"bytes"
	"math"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/internal/names"
)

// scanner checks that a record is one JSON object, and finds the value at each
// of its paths. It says only that a record is bad; explain says why.
//
// It reads whole words, so it may look at the padding after a record, which can
// be anything. Its methods take a position up to end and return the position
// after what they read. One past end means failure, whether or not it is failed
// itself, so no verdict depends on the padding.
type scanner struct {
	// text is the record, text[:end], and then its padding.
	text []byte
	end  int
	// found has the value at each path.
	found []value
	// deadEnds has the values at which a path could not go on.
	deadEnds []deadEnd
	graph    *graph

	// record counts the records scanned.
	record  uint64
	tooDeep bool
	// root stands before the record, and element before each element of an array.
	root, element *member
	members       int
	padded, key   []byte
}

const (
	padding = headSize
	failed  = math.MaxInt
)

// value locates a JSON value in a record.
type value struct {
	// start and end mean nothing without a class.
	start, end int32
	class      class
	// exact is whether its keys matched the path in case too.
	exact bool
}

// class is a kind of JSON value, or a set of them. Zero means no value.
type class uint16

const (
	null class = 1 << iota
	boolean
	shortInteger // up to 16 digits, with no sign
	otherNumber
	asciiString
	wideString    // it may have bytes past ASCII, but has no escapes
	escapedString // it has escapes
	object
	array

	anyNumber = shortInteger | otherNumber
	anyString = asciiString | wideString | escapedString
)

type verdict uint8

const (
	oneObject verdict = iota
	blank
	tooDeep
	notObject
)

var byteOrderMark = []byte("\xef\xbb\xbf")

func newScanner(paths []names.Path) *scanner {
	found := make([]value, len(paths))
	g := newGraph(paths, found)
	return &scanner{
		found:   found,
		graph:   g,
		root:    &newStep(nil, g.root()).unknown,
		element: &g.nowhere.unknown,
	}
}

// scan reads one record. After the verdict oneObject, found and text describe it.
func (s *scanner) scan(data []byte, record batch.Span) verdict {
	s.text, s.end = data[record.Start:], int(record.Len)
	if len(s.text) < s.end+padding {
		s.padded = append(append(s.padded[:0], s.text[:s.end]...), make([]byte, padding)...)
		s.text = s.padded
	}
	i := 0
	if s.text[0] != '{' && bytes.HasPrefix(s.text[:s.end], byteOrderMark) {
		i = len(byteOrderMark)
	}
	i = s.skipSpace(i)
	if i == s.end {
		return blank
	}
	if s.text[i] != '{' {
		return notObject
	}
	// Unlike clear, this stores what object will load at the same width, which does not stall.
	found := s.found
	for slot := range found {
		found[slot].class, found[slot].exact = 0, false
	}
	s.record++
	s.tooDeep = false
	s.deadEnds = s.deadEnds[:0]
	start := i
	i = s.object(i, s.root, 1)
	if i <= s.end && s.skipSpace(i) == s.end {
		// An empty path is that of a struct that reads the whole record itself.
		for _, v := range s.root.found {
			*v = value{start: int32(start), end: int32(i), class: object}
		}
		return oneObject
	}
	if s.tooDeep {
		return tooDeep
	}
	return notObject
}

// release lets go of the records' memory, and of scratch space that a large record left.
func (s *scanner) release() {
	s.text, s.padded, s.key = nil, trimScratch(s.padded), trimScratch(s.key)
}

func trimScratch(scratch []byte) []byte {
	if cap(scratch) > 64<<10 {
		return nil
	}
	return scratch
}

// object reads the object at i, which is the value of the member owner. A guessed
// member with a plain string or a short integer, the usual case, makes no call.
func (s *scanner) object(i int, owner *member, depth int) int {
	text, end, link := s.text, s.end, &owner.first
	for {
		m := *link
		switch {
		case text[i] == '}':
			return i + 1
		case m != nil && m.at(text[i:]):
			i += len(m.text)
		default:
			m, i = s.member(i, owner.step.to, link, link == &owner.first)
			if m == nil {
				return i
			}
		}
		if i >= end {
			return failed
		}
		start, class := i, class(0)
		switch c := text[i]; {
		case m.parent:
		case c == '"':
			i = skipASCII(text, i+1, end)
			if text[i] == '"' {
				i, class = i+1, asciiString
			}
		case c-'1' <= '9'-'1':
			i = skipShortDigits(text, i)
			if text[i] == ',' || text[i] == '}' {
				class = shortInteger
			}
		}
		if class == 0 {
			start = s.skipSpace(start)
			if m.parent {
				i, class = s.parent(start, m, depth)
			} else {
				i, class = s.value(start, m, depth)
			}
		}
		if i > end {
			return failed
		}
		for _, v := range m.found {
			if m.exact || !v.exact {
				*v = value{start: int32(start), end: int32(i), class: class, exact: m.exact}
			}
		}
		link = &m.next
	}
}

// parent reads a value that paths lead into. If its key is a duplicate, it
// takes the place of the earlier value, with all that was found in there.
func (s *scanner) parent(start int, m *member, depth int) (int, class) {
	step := m.step
	if step.record == s.record {
		for slot, v := range s.found {
			if step.start <= int(v.start) && int(v.start) < step.end {
				s.found[slot] = value{}
			}
		}
		s.deadEnds = slices.DeleteFunc(s.deadEnds, func(d deadEnd) bool { return step.start-1 <= d.start && d.start < step.end })
		step.to.forgetSteps()
	}
	end, class := s.value(start, m, depth)
	step.record, step.start, step.end = s.record, start+1, end
	if class != object {
		s.deadEnds = append(s.deadEnds, deadEnd{step: step, start: start, end: end, class: class})
	}
	return end, class
}

// value reads any value that lies within depth objects and arrays.
func (s *scanner) value(i int, owner *member, depth int) (int, class) {
	switch c := s.text[i]; {
	case i == s.end:
		return failed, 0
	case c == '"':
		return s.string(i)
	case isDigit(c) || c == '-':
		return s.number(i)
	case string(s.text[i:i+4]) == "null":
		return i + 4, null
	case string(s.text[i:i+4]) == "true":
		return i + 4, boolean
	case string(s.text[i:i+5]) == "false":
		return i + 5, boolean
	case c != '{' && c != '[':
		return failed, 0
	case depth == MaxDepth:
		s.tooDeep = true
		return failed, 0
	case c == '{':
		return s.object(i, owner, depth+1), object
	default:
		return s.array(i, depth+1), array
	}
}

func (s *scanner) array(i, depth int) int {
	i = s.skipSpace(i + 1)
	if s.text[i] == ']' {
		return i + 1
	}
	for {
		i, _ = s.value(i, s.element, depth)
		if i >= s.end {
			return failed
		}
		i = s.skipSpace(i)
		if s.text[i] == ']' {
			return i + 1
		}
		if s.text[i] != ',' || i == s.end {
			return failed
		}
		i = s.skipSpace(i + 1)
	}
}

func (s *scanner) skipSpace(i int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r'
	for s.text[i] <= ' ' && i < s.end && uint64(spaces)>>s.text[i]&1 != 0 {
		i++
	}
	return i
}
