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
	values []any
	stream *stream
	from   TaskID
	node   *node // nil if the tuple belongs to no tree
}

// Values returns the values in declared order. The slice must not be changed.
func (t Tuple) Values() []any { return t.values }

// Value returns the value at position i.
func (t Tuple) Value(i int) any { return t.values[i] }

// Field returns the value of the named field. It panics if the tuple's stream
// has no such field.
func (t Tuple) Field(name string) any {
	i := slices.Index(t.stream.Fields, name)
	if i < 0 {
		panic(fmt.Errorf("stream %q of %q has no field %q%s",
			t.stream.Name, t.stream.source, name, suggest.Hint(name, t.stream.Fields)))
	}
	return t.values[i]
}

// Fields returns a copy of the field names.
func (t Tuple) Fields() []string { return slices.Clone(t.stream.Fields) }

// Source returns the id of the component that emitted the tuple.
func (t Tuple) Source() string { return t.stream.source }

// SourceTask returns the task that emitted the tuple.
func (t Tuple) SourceTask() TaskID { return t.from }

// Stream returns the name of the stream that the tuple came on.
func (t Tuple) Stream() string { return t.stream.Name }

// String returns the tuple's origin and values, for logs.
func (t Tuple) String() string {
	if t.stream == nil {
		return "no tuple"
	}
	return fmt.Sprintf("%s:%d/%s %v", t.stream.source, t.from, t.stream.Name, t.values)
}
