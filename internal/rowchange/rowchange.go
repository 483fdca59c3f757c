// Package rowchange is how a format of change events tells a table what each of its rows does.
package rowchange

import (
	"encoding/binary"
	"iter"
)

// Column names the last column of such a format, which holds a Change as bytes.
const Column = "#change"

// Change is empty for a row that replaces its key's. Otherwise its first byte is one of the two below.
type Change []byte

const (
	deletes = iota
	// partial is followed by the indexes of the columns that keep their values.
	partial
)

// Delete is the change that removes a key's row.
var Delete = Change{deletes}

// Keeping returns the change with one more column that keeps its value.
func (c Change) Keeping(column int) Change {
	if len(c) == 0 {
		c = append(c, partial)
	}
	return binary.BigEndian.AppendUint16(c, uint16(column))
}

// Deletes reports whether the row's key is to be removed.
func (c Change) Deletes() bool { return len(c) > 0 && c[0] == deletes }

// IsPartial reports whether any column keeps its value.
func (c Change) IsPartial() bool { return len(c) > 0 && c[0] == partial }

// Unchanged yields the indexes, in the format's schema, of the columns that keep their values.
func (c Change) Unchanged() iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 1; c.IsPartial() && at < len(c); at += 2 {
			if !yield(int(binary.BigEndian.Uint16(c[at:]))) {
				return
			}
		}
	}
}
