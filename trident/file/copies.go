package file

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

// copied finds entries whose content is now in another file, as after gzip or
// copy-truncate, and returns the rest.
func (m *matcher) copied(lost []*entry) []*entry {
	if len(lost) == 0 {
		return nil
	}
	byHome, families := map[string][]*entry{}, map[string]bool{}
	for _, e := range lost {
		byHome[e.homePath] = append(byHome[e.homePath], e)
		families[family(e.homePath)] = true
	}
	// Shorter positions fit wherever longer ones with the same text do, so they choose last.
	for _, entries := range byHome {
		slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(b.offset, a.offset) })
	}
	nodes := slices.Concat(m.inside, m.outside)
	byName := func(try func(*entry, *node) bool) {
		for _, n := range nodes {
			for origin, rotation := range origins(n.path) {
				for _, e := range byHome[origin] {
					if rotation && n.owner == nil && !m.placed(e) && try(e, n) {
						break
					}
				}
			}
		}
	}
	byName(func(e *entry, n *node) bool { return m.try(e, n, false) })
	if lost = slices.DeleteFunc(lost, m.placed); len(lost) > 0 {
		index := newContentIndex(lost)
		for _, n := range nodes {
			if n.owner == nil && (n.inside || families[family(n.path)]) {
				m.byContent(index, n)
			}
		}
		byName(m.tryShortCopy)
	}
	return slices.DeleteFunc(lost, m.placed)
}

func (m *matcher) placed(e *entry) bool {
	_, ok := m.found[e]
	return ok
}

type headKey struct {
	length int64
	hash   uint64
}

// contentIndex holds entries by head, offset and tail, so that a file is compared
// with all of them at the cost of one reading.
type contentIndex struct {
	lengths map[int64]bool
	entries map[headKey]map[int64]map[uint64][]*entry
}

func newContentIndex(entries []*entry) contentIndex {
	index := contentIndex{map[int64]bool{}, map[headKey]map[int64]map[uint64][]*entry{}}
	for _, e := range entries {
		head := headKey{e.headLen, e.head}
		if index.entries[head] == nil {
			index.lengths[e.headLen], index.entries[head] = true, map[int64]map[uint64][]*entry{}
		}
		byOffset := index.entries[head]
		if byOffset[e.offset] == nil {
			byOffset[e.offset] = map[uint64][]*entry{}
		}
		byOffset[e.offset][e.tail] = append(byOffset[e.offset][e.tail], e)
	}
	return index
}

// sharingHead returns, by offset, the tails of the entries whose head starts text.
func (x contentIndex) sharingHead(text []byte) map[int64][]map[uint64][]*entry {
	found := map[int64][]map[uint64][]*entry{}
	firstEnd := int64(bytes.IndexByte(text, '\n'))
	for length := int64(1); length <= int64(len(text)); length++ {
		// A head ends with a line, unless it has no line end at all.
		if (firstEnd < 0 || length <= firstEnd || text[length-1] == '\n') && x.lengths[length] {
			for offset, tails := range x.entries[headKey{length, xxh3.Hash(text[:length])}] {
				found[offset] = append(found[offset], tails)
			}
		}
	}
	return found
}

// byContent gives n to the entry that has counted most of it.
func (m *matcher) byContent(index contentIndex, n *node) {
	v, err := n.open()
	if !m.ok(err) {
		return
	}
	defer v.close()
	var fits [][]*entry
	byOffset := index.sharingHead(v.text)
	for _, offset := range slices.Sorted(maps.Keys(byOffset)) {
		tail, err := v.tailAt(m.ctx, offset)
		if !m.ok(err) {
			break
		}
		for _, tails := range byOffset[offset] {
			if tails[tail] = slices.DeleteFunc(tails[tail], m.placed); len(tails[tail]) > 0 {
				fits = append(fits, tails[tail])
			} else {
				delete(tails, tail)
			}
		}
	}
	kin := family(n.path)
	for _, entries := range slices.Backward(fits) {
		for _, e := range entries {
			// Under a strange name, only a file that was in the pattern until now is recognised.
			if (n.inside && e.home == "" && !e.weak() || family(e.homePath) == kin) && m.try(e, n, false) {
				return
			}
		}
	}
}

// tryShortCopy handles copy-truncate of a busy file: lines written after the copy
// was made have been counted, so the copy ends before the position.
func (m *matcher) tryShortCopy(e *entry, n *node) bool {
	original := m.byPath[e.homePath]
	if original == nil || original.inode != e.inode || e.coded || e.offset <= headSize || e.size > e.offset ||
		time.Since(time.Unix(0, n.modified)) > maxHold || m.startsLike(original, e) {
		return false
	}
	v, err := n.open()
	if !m.ok(err) {
		return false
	}
	defer v.close()
	if v.checkHead(&e.position) != nil {
		return false
	}
	size, err := v.measure(m.ctx)
	if errors.Is(err, errCutOff) || !m.ok(err) || size >= e.offset {
		return false
	}
	p, seen := e.position, v.look
	p.offset, p.size, p.open, p.skipping = size, size, false, true
	if p.tail, err = v.tailAt(m.ctx, size); !m.ok(err) {
		return false
	}
	m.claim(e, match{node: n, look: &seen, shortened: &p})
	return true
}

// startsLike errs towards yes.
func (m *matcher) startsLike(n *node, e *entry) bool {
	v, err := n.open()
	if !m.ok(err) {
		return true
	}
	defer v.close()
	return v.checkHead(&e.position) == nil
}
