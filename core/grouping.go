package core

import (
	"slices"
	"strings"
)

// A Grouping says which tasks of a bolt get each tuple of a stream.
type Grouping struct {
	kind   groupingKind
	fields []string
}

type groupingKind string

const (
	shuffleGrouping groupingKind = "shuffle"
	fieldsGrouping  groupingKind = "fields"
	allGrouping     groupingKind = "all"
	globalGrouping  groupingKind = "global"
	directGrouping  groupingKind = "direct"
)

// Shuffle spreads tuples evenly over the tasks.
func Shuffle() Grouping { return Grouping{kind: shuffleGrouping} }

// Fields sends tuples that are equal in the named fields to the same task. For
// a given task count it is the same task in every process and release.
//
// The values may be nil, booleans, integers, floats, strings, byte slices,
// types defined on those, [time.Time], or an [encoding.BinaryMarshaler].
// Integers are compared by value whatever their type, and so are floats; a
// string equals a byte slice with the same bytes.
func Fields(names ...string) Grouping {
	return Grouping{kind: fieldsGrouping, fields: slices.Clone(names)}
}

// All sends each tuple to every task.
func All() Grouping { return Grouping{kind: allGrouping} }

// Global sends every tuple to the task with the lowest id.
func Global() Grouping { return Grouping{kind: globalGrouping} }

// Direct lets the sender choose the task. It is the only grouping for a stream
// declared with [Declaration.DirectStream].
func Direct() Grouping { return Grouping{kind: directGrouping} }

// Name returns the kind of grouping, such as "shuffle" or "fields".
func (g Grouping) Name() string { return string(g.kind) }

// Fields returns the fields of a fields grouping, and otherwise nil.
func (g Grouping) Fields() []string { return slices.Clone(g.fields) }

// String returns the grouping in a form such as "fields(user, page)".
func (g Grouping) String() string {
	if g.kind != fieldsGrouping {
		return g.Name()
	}
	return g.Name() + "(" + strings.Join(g.fields, ", ") + ")"
}

// MarshalText returns the String form, so that a [Description] can be encoded.
func (g Grouping) MarshalText() ([]byte, error) { return []byte(g.String()), nil }
