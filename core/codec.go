package core

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"
)

// A Codec turns the values of one user type into bytes and back. Register it
// with [Builder.Codec].
//
// These types need none: nil, bool, the integer and float types, string, []byte,
// []string, [time.Time], [time.Duration], [TaskID], and []any and map[string]any
// of values that can be encoded.
type Codec struct {
	name   string
	of     reflect.Type
	encode func(any) ([]byte, error)
	decode func([]byte) (any, error)
}

// NewCodec returns a codec for the concrete type T. The name stands for the type
// in encoded tuples. Both functions may be called from several goroutines at
// once. What encode returns must not change afterwards, and decode may keep its
// argument. If tuples are grouped by a T, equal values must give equal bytes.
func NewCodec[T any](name string, encode func(T) ([]byte, error), decode func([]byte) (T, error)) Codec {
	c := Codec{name: name, of: reflect.TypeFor[T]()}
	if encode != nil && decode != nil {
		c.encode = func(v any) ([]byte, error) { return encode(v.(T)) }
		c.decode = func(data []byte) (any, error) { return decode(data) }
	}
	return c
}

// Codec registers codecs for the user types in the topology's tuples and messages.
// They are used for those that go to another worker, by [Config.Serialize], and by
// a grouping on a field of such a type.
func (b *Builder) Codec(codecs ...Codec) {
	at := callSite()
	for _, c := range codecs {
		if err := b.codecs.add(c); err != nil {
			b.mistakes = append(b.mistakes, fmt.Errorf("%s: codec %q: %w", at, c.name, err))
		}
	}
}

var registered struct {
	sync.Mutex
	codecSet
}

// RegisterCodec gives codecs to every topology that is built later, unless it has
// its own for the type or the name. It is for the init function of a package whose
// spouts or bolts emit its own types. It panics where [Builder.Codec] notes a mistake.
func RegisterCodec(codecs ...Codec) {
	registered.Lock()
	defer registered.Unlock()
	for _, c := range codecs {
		if err := registered.add(c); err != nil {
			panic(fmt.Errorf("register codec %q: %w", c.name, err))
		}
	}
}

// complete returns a copy of s with the registered codecs added.
func (s *codecSet) complete() codecSet {
	all := codecSet{maps.Clone(s.byType), maps.Clone(s.byName)}
	registered.Lock()
	defer registered.Unlock()
	for _, c := range registered.byName {
		_ = all.add(c) // It fails only if the topology's own is in the way.
	}
	return all
}

type codecSet struct {
	byType map[reflect.Type]Codec
	byName map[string]Codec
}

func (s *codecSet) add(c Codec) error {
	switch {
	case c.name == "" || c.encode == nil:
		return errors.New("NewCodec needs a name and both functions")
	case c.of.Kind() == reflect.Interface:
		return fmt.Errorf("%v is an interface; register each concrete type", c.of)
	case s.byName[c.name].of != nil:
		return fmt.Errorf("the name is already used for %v", s.byName[c.name].of)
	case s.byType[c.of].of != nil:
		return fmt.Errorf("%v already has the codec %q", c.of, s.byType[c.of].name)
	}
	if _, err := new(codecSet).appendValue(nil, reflect.Zero(c.of).Interface(), 0, nil); err == nil {
		return fmt.Errorf("%v is built in and needs no codec", c.of)
	}
	if s.byType == nil {
		s.byType, s.byName = make(map[reflect.Type]Codec), make(map[string]Codec)
	}
	s.byType[c.of], s.byName[c.name] = c, c
	return nil
}
