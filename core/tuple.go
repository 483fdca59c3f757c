package core

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/suggest"
)

// A Tuple is a list of values with declared field names, as a bolt receives
// it. It may be copied, and kept after Execute returns. Its values are shared
// with the sender and with other receivers, so nobody may change them.
type Tuple struct {
	body *body
	node *node // nil if the tuple belongs to no tree
}

// A body is the part of a tuple that never changes, and that all its receivers
// share. Keeping it behind a pointer lets tuples travel in registers.
type body struct {
	*origin
	values []any
}

// An origin is one stream of one task, and for a batch bolt's input, one batch.
type origin struct {
	stream *stream // nil for a mark
	task   TaskID
	batch  *batchTag
	mark   mark
}

// newBody copies values, so that callers may reuse their slice and a variadic
// one stays on the stack. A narrow tuple takes a single allocation.
func newBody(o *origin, values []any) *body {
	var b *body
	var room []any
	switch n := len(values); {
	case n <= 1:
		both := new(withRoom[[1]any])
		b, room = &both.body, both.room[:]
	case n <= 2:
		both := new(withRoom[[2]any])
		b, room = &both.body, both.room[:]
	case n <= 4:
		both := new(withRoom[[4]any])
		b, room = &both.body, both.room[:]
	default:
		b, room = new(body), make([]any, n)
	}
	for i, v := range values { //nolint:staticcheck // copy is a call into the runtime, and slower for so few.
		room[i] = v
	}
	b.origin, b.values = o, room[:len(values):len(values)]
	return b
}

type withRoom[A any] struct {
	body body
	room A
}

// Values returns the values in declared order. The slice must not be changed.
func (t Tuple) Values() []any { return t.body.values }

// Value returns the value at position i.
func (t Tuple) Value(i int) any { return t.body.values[i] }

// Field returns the value of the named field. It panics if the tuple's stream
// has no such field.
func (t Tuple) Field(name string) any {
	i := slices.Index(t.body.stream.Fields, name)
	if i < 0 {
		panic(fmt.Errorf("stream %q of %q has no field %q%s",
			t.body.stream.Name, t.body.stream.source, name, suggest.Hint(name, t.body.stream.Fields)))
	}
	return t.body.values[i]
}

// Fields returns a copy of the field names.
func (t Tuple) Fields() []string { return slices.Clone(t.body.stream.Fields) }

// Source returns the id of the component that emitted the tuple.
func (t Tuple) Source() string { return t.body.stream.source }

// SourceTask returns the task that emitted the tuple.
func (t Tuple) SourceTask() TaskID { return t.body.task }

// Stream returns the name of the stream that the tuple came on.
func (t Tuple) Stream() string { return t.body.stream.Name }

// String returns the tuple's origin and values, for logs.
func (t Tuple) String() string {
	if t.body == nil {
		return "no tuple"
	}
	return fmt.Sprintf("%s:%d/%s %v", t.body.stream.source, t.body.task, t.body.stream.Name, t.body.values)
}
