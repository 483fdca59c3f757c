package core

import (
	"slices"
	"strings"
)

// A Grouping says which tasks of a bolt get each tuple of a stream.
type Grouping struct {
	kind   groupingKind
	fields []string
	custom *func([]TaskID) Chooser
}

type groupingKind string

const (
	shuffleGrouping        groupingKind = "shuffle"
	fieldsGrouping         groupingKind = "fields"
	allGrouping            groupingKind = "all"
	globalGrouping         groupingKind = "global"
	directGrouping         groupingKind = "direct"
	noneGrouping           groupingKind = "none"
	localOrShuffleGrouping groupingKind = "local or shuffle"
	partialKeyGrouping     groupingKind = "partial key"
	customGrouping         groupingKind = "custom"
)

// Shuffle spreads tuples evenly over the tasks.
func Shuffle() Grouping { return Grouping{kind: shuffleGrouping} }

// Fields sends tuples that are equal in the named fields to the same task. For
// a given task count it is the same task in every process and release.
//
// The values may be nil, booleans, integers, floats, strings, byte slices,
// types defined on those, [time.Time], an [encoding.BinaryMarshaler], or of a
// type with a [Codec].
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

// None says that any task will do. It shuffles.
func None() Grouping { return Grouping{kind: noneGrouping} }

// LocalOrShuffle shuffles among the tasks in the sender's process, if there are
// any, and otherwise among all.
func LocalOrShuffle() Grouping { return Grouping{kind: localOrShuffleGrouping} }

// PartialKey is like [Fields], but gives each key two tasks. A sender picks the
// one to which it has sent fewer tuples, which evens out skewed keys. Results
// for a key are partial, and need combining downstream.
func PartialKey(names ...string) Grouping {
	return Grouping{kind: partialKeyGrouping, fields: slices.Clone(names)}
}

// A Chooser returns the tasks that get a tuple, which may be none. It runs inside
// the sender's emit, and may reuse the slice.
type Chooser func(t Tuple) []TaskID

// Custom lets a function choose the tasks. The factory is called once for each
// sending task, with the subscriber's tasks in ascending order. Choosing any
// other task makes the emit an error.
func Custom(factory func(tasks []TaskID) Chooser) Grouping {
	return Grouping{kind: customGrouping, custom: &factory}
}

func (g Grouping) keyed() bool { return g.kind == fieldsGrouping || g.kind == partialKeyGrouping }

// Name returns the kind of grouping, such as "shuffle" or "fields".
func (g Grouping) Name() string { return string(g.kind) }

// Fields returns the fields of a fields or partial key grouping, and otherwise nil.
func (g Grouping) Fields() []string { return slices.Clone(g.fields) }

// String returns the grouping in a form such as "fields(user, page)".
func (g Grouping) String() string {
	if !g.keyed() {
		return g.Name()
	}
	return g.Name() + "(" + strings.Join(g.fields, ", ") + ")"
}

// MarshalText returns the String form, so that a [Description] can be encoded.
func (g Grouping) MarshalText() ([]byte, error) { return []byte(g.String()), nil }
