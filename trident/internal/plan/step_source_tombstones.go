package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/trident/internal/source"
)

// SetTombstones says which of a source's columns the key of a record without a value stands for.
func (n *Node) SetTombstones(site, column string) {
	s := n.sourceFor(site, "Tombstones")
	found := n.Select(site, "Tombstones", column)
	if found.unknown {
		return
	}
	key := found.Columns[0]
	if !spellsItself(found.Columns) {
		n.mistakeAfter(site, fmt.Errorf("column %q is of type %v, which a tombstone's key cannot spell", column, key.Type))
		return
	}
	if indexOf(n.Columns, key) < 0 {
		n.mistakeAfter(site, fmt.Errorf("column %q is inside a pointer's struct, which a tombstone's key cannot fill; hold the struct by value", column))
		return
	}
	s.tombstones = key
	s.tombstonesAt = site
}

// SetKeyFormat has a source decode its tombstones' keys with a format.
func (n *Node) SetKeyFormat(site string, format batch.Format) {
	s := n.sourceFor(site, "KeyFormat")
	s.keyFormat = format
	s.keyFormatAt = site
	if format == nil {
		n.plan.Mistake(site, errors.New("KeyFormat needs a format"))
	}
}

func (s *Source) hasTombstones() bool { return len(s.tombstoneKey()) > 0 }

// tombstoneKey returns the columns that a tombstone's key stands for.
func (s *Source) tombstoneKey() Columns {
	if s.table != nil {
		return s.table.keys
	}
	return Columns{}.With(s.tombstones)
}

// spellsItself reports whether a key of some columns can be read without a format.
func spellsItself(key Columns) bool {
	return len(key) == 1 && slices.Contains([]batch.Type{batch.String, batch.Bytes, batch.Int}, key[0].Type)
}

// tombstoneTables returns those that the source's tombstones delete from.
func (s *Source) tombstoneTables() []*Table {
	return lo.Filter(s.node.plan.Tables(), func(t *Table, _ int) bool { return t.tombstoneSource() == s })
}

// tombstoneSource returns the source whose tombstones delete from the table, or nil.
func (t *Table) tombstoneSource() *Source {
	if t.aggregate() == nil {
		return nil
	}
	return t.aggregate().tombstoneSource(t.node)
}

func (s *Source) check(*Node) (errs []error) {
	if s.tombstones.ID != 0 && len(s.tombstoneTables()) == 0 {
		errs = append(errs, fmt.Errorf("%s: Tombstones: stream %s fills no table that is grouped by %q alone", s.tombstonesAt, s.Name, s.tombstones.Name))
	}
	if s.keyFormat == nil {
		return errs
	}
	if _, err := s.keyColumns(); err != nil {
		errs = append(errs, fmt.Errorf("%s: KeyFormat: %w", s.keyFormatAt, err))
	}
	return errs
}

// keyColumns returns the places of the tombstones' columns in the schema of the keys' format.
func (s *Source) keyColumns() (places []int, _ error) {
	if !s.hasTombstones() {
		return nil, errors.New("it is for a stream with Tombstones")
	}
	schema, err := s.keyFormat.Schema()
	if err != nil {
		return nil, err
	}
	for _, key := range s.tombstoneKey() {
		place := slices.IndexFunc(schema, func(f batch.Field) bool {
			textForBytes := f.Type == batch.String && key.Type == batch.Bytes
			return strings.EqualFold(f.Name, key.Name) && (f.Type == key.Type || textForBytes)
		})
		if place < 0 {
			return nil, fmt.Errorf("it needs a column %q of type %v, as the tombstones have, but has %v", key.Name, key.Type, schema)
		}
		places = append(places, place)
	}
	return places, nil
}

// changeFormat is a format of change events.
type changeFormat interface {
	// ForKey returns the format of a table whose key has some columns, and that of its records' keys, which has only those.
	ForKey(columns []int) (events, keys batch.Format)
}

// framedFormat is a format whose records are in a schema registry's frame, as their keys may be too.
type framedFormat interface {
	// KeyFormat returns the format of keys that hold one of the schema's columns, which is its only one. It may be nil.
	KeyFormat(column int) batch.Format
}

// parsingFormat is a format whose columns may have Go types that read themselves.
type parsingFormat interface {
	// KeyParser returns the function that reads a key's text as a column's type does, or nil.
	KeyParser(column int) func(to *batch.Builder, text []byte) error
}

// keyedFormat is a format whose columns may come from the records' keys.
type keyedFormat interface {
	// KeysAsIn returns the format that reads keys as they are read for such a column, and the column's place in it. For another it is nil.
	KeysAsIn(column int) (batch.Format, int)
}

// keyPlaces returns those of the tombstones' columns in the format's schema.
func (s *Source) keyPlaces() []int {
	return lo.Map(s.tombstoneKey(), func(c Column, _ int) int { return indexOf(s.node.Columns, c) })
}

func (s *Source) lowerTombstones(l *lowering) *source.Tombstones {
	key, places := s.tombstoneKey(), s.keyPlaces()
	spec := &source.Tombstones{Key: key.Schema(), Columns: places}
	for _, t := range s.tombstoneTables() {
		spec.Tables = append(spec.Tables, l.id(t.node))
	}
	events, hasEvents := s.Format.(changeFormat)
	switch {
	case s.keyFormat != nil:
		spec.Format = s.keyFormat
		spec.Columns = lo.Must(s.keyColumns()) // Check has passed it
	case hasEvents:
		_, spec.Format = events.ForKey(places)
		spec.Columns = lo.Range(len(places))
	case !spellsItself(key):
		spec.Format = s.Format // a key is then like a row that has no other fields
		if _, ok := s.Format.(framedFormat); ok {
			spec.Unframed = format.JSONFields(lo.Map(key, func(c Column, _ int) format.Field { return format.Field{Name: c.Name, Type: c.Type} })...)
		}
	default:
		s.readKeysByLook(spec, places[0])
	}
	return spec
}

// readKeysByLook is for a key of one column, which may be spelt in several ways.
func (s *Source) readKeysByLook(spec *source.Tombstones, column int) {
	if parsing, ok := s.Format.(parsingFormat); ok {
		spec.Parse = parsing.KeyParser(column)
	}
	place := 0
	if keyed, ok := s.Format.(keyedFormat); ok {
		spec.Format, place = keyed.KeysAsIn(column)
		spec.IsKeyField = spec.Format != nil
	}
	if framed, ok := s.Format.(framedFormat); ok && !spec.IsKeyField {
		spec.Format = framed.KeyFormat(column)
		spec.OnlyFramed = true
		place = 0
	}
	spec.Columns = []int{place}
}
