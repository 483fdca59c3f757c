package core

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/core/internal/tracking"
	"github.com/galestream/gale/internal/suggest"
)

// A Tuple is a list of values with declared field names, as a bolt receives
// it. It may be copied, and kept after Execute returns. Its values are shared
// with the sender and with other receivers, so nobody may change them.
type Tuple struct {
	_    [0]func() // == would compare the values, and panic on some
	from *origin
	node *tracking.Node // nil if the tuple belongs to no tree

	// A narrow tuple carries its values, and so costs no allocation. A wide one
	// has a *[]any in the first place.
	few [narrow]any
}

const narrow = 3

// An origin is one stream of one task, and for a batch bolt's input, one batch.
type origin struct {
	stream *stream // nil for a mark
	task   TaskID
	batch  *batchTag
	mark   mark
}

// fill copies values into an empty tuple, so that callers may reuse their slice
// and a variadic one stays on the stack.
func (t *Tuple) fill(values []any) {
	room := t.few[:]
	switch n := len(values); {
	case n <= narrow:
	case n <= 6:
		both := new(struct {
			values []any
			room   [6]any
		})
		both.values = both.room[:n:n]
		room = both.values
		t.few[0] = &both.values
	default:
		wide := make([]any, n)
		room = wide
		t.few[0] = &wide
	}
	for i, v := range values { //nolint:staticcheck // copy is a call into the runtime, and slower for so few.
		room[i] = v
	}
}

func (t *Tuple) values() []any {
	if n := len(t.from.stream.Fields); n <= narrow {
		return t.few[:n:n]
	}
	return *t.few[0].(*[]any)
}

// Values returns the values in declared order. The slice must not be changed.
func (t Tuple) Values() []any { return t.values() }

// Value returns the value at position i.
func (t Tuple) Value(i int) any { return t.values()[i] }

// Field returns the value of the named field. It panics if the tuple's stream
// has no such field.
func (t Tuple) Field(name string) any {
	i := slices.Index(t.from.stream.Fields, name)
	if i < 0 {
		panic(fmt.Errorf("stream %q of %q has no field %q%s",
			t.from.stream.Name, t.from.stream.source, name, suggest.Hint(name, t.from.stream.Fields)))
	}
	return t.values()[i]
}

// Fields returns a copy of the field names.
func (t Tuple) Fields() []string { return slices.Clone(t.from.stream.Fields) }

// Source returns the id of the component that emitted the tuple.
func (t Tuple) Source() string { return t.from.stream.source }

// SourceTask returns the task that emitted the tuple.
func (t Tuple) SourceTask() TaskID { return t.from.task }

// Stream returns the name of the stream that the tuple came on.
func (t Tuple) Stream() string { return t.from.stream.Name }

// Tracked reports whether the tuple belongs to a tree, so that a spout waits for it.
func (t Tuple) Tracked() bool { return t.node != nil }

// String returns the tuple's origin and values, for logs.
func (t Tuple) String() string {
	if t.from == nil {
		return "no tuple"
	}
	return fmt.Sprintf("%s:%d/%s %v", t.from.stream.source, t.from.task, t.from.stream.Name, t.values())
}
