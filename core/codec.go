package core

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/galestream/gale/core/internal/codec"
)

// A Codec turns the values of one user type into bytes and back. Register it
// with [Builder.Codec].
//
// These types need none: nil, bool, the integer and float types, string, []byte,
// []string, [time.Time], [time.Duration], [TaskID], and []any and map[string]any
// of values that can be encoded.
type Codec struct {
	inner codec.Codec
}

// NewCodec returns a codec for the concrete type T. The name stands for the type
// in encoded tuples. Both functions may be called from several goroutines at
// once. What encode returns must not change afterwards, and decode may keep its
// argument. If tuples are grouped by a T, equal values must give equal bytes.
func NewCodec[T any](name string, encode func(T) ([]byte, error), decode func([]byte) (T, error)) Codec {
	c := codec.Codec{Name: name, Type: reflect.TypeFor[T]()}
	if encode != nil && decode != nil {
		c.Encode = func(v any) ([]byte, error) { return encode(v.(T)) }
		c.Decode = func(data []byte) (any, error) { return decode(data) }
	}
	return Codec{c}
}

// Codec registers codecs for the user types in the topology's tuples and messages.
// They are used for those that go to another worker, by [Config.Serialize], and by
// a grouping on a field of such a type.
func (b *Builder) Codec(codecs ...Codec) {
	at := callSite()
	for _, c := range codecs {
		if err := b.codecs.Add(c.inner); err != nil {
			b.mistakes = append(b.mistakes, fmt.Errorf("%s: codec %q: %w", at, c.inner.Name, err))
		}
	}
}

func newCodecSet() codec.Set { return codec.Set{TaskID: reflect.TypeFor[TaskID]()} }

var (
	registeredMu sync.Mutex
	registered   = newCodecSet()
)

// RegisterCodec gives codecs to every topology that is built later, unless it has
// its own for the type or the name. It is for the init function of a package whose
// spouts or bolts emit its own types. It panics where [Builder.Codec] notes a mistake.
func RegisterCodec(codecs ...Codec) {
	registeredMu.Lock()
	defer registeredMu.Unlock()
	for _, c := range codecs {
		if err := registered.Add(c.inner); err != nil {
			panic(fmt.Errorf("register codec %q: %w", c.inner.Name, err))
		}
	}
}

// allCodecs returns the builder's codecs and the registered ones.
func (b *Builder) allCodecs() codec.Set {
	registeredMu.Lock()
	defer registeredMu.Unlock()
	return b.codecs.With(&registered)
}
