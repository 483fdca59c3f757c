// Package codec turns the values of tuples into bytes: to send them to another worker, and
// to hash them for a fields grouping.
package codec

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
)

// A Codec encodes the values of one user type.
type Codec struct {
	Name   string
	Type   reflect.Type
	Encode func(any) ([]byte, error)
	Decode func([]byte) (any, error)
}

// A Set has the codecs of one topology.
type Set struct {
	// TaskID is the type of task ids. It is built in, but declared by a package that imports this one.
	TaskID reflect.Type

	byType map[reflect.Type]Codec
	byName map[string]Codec
}

// Add refuses a codec that is incomplete or needless, or whose name or type is taken.
func (s *Set) Add(c Codec) error {
	switch {
	case c.Name == "" || c.Encode == nil:
		return errors.New("NewCodec needs a name and both functions")
	case c.Type.Kind() == reflect.Interface:
		return fmt.Errorf("%v is an interface; register each concrete type", c.Type)
	case s.byName[c.Name].Type != nil:
		return fmt.Errorf("the name is already used for %v", s.byName[c.Name].Type)
	case s.byType[c.Type].Type != nil:
		return fmt.Errorf("%v already has the codec %q", c.Type, s.byType[c.Type].Name)
	}
	builtIn := Set{TaskID: s.TaskID}
	if _, err := builtIn.AppendValue(nil, reflect.Zero(c.Type).Interface(), 0, nil); err == nil {
		return fmt.Errorf("%v is built in and needs no codec", c.Type)
	}
	if s.byType == nil {
		s.byType = make(map[reflect.Type]Codec)
		s.byName = make(map[string]Codec)
	}
	s.byType[c.Type] = c
	s.byName[c.Name] = c
	return nil
}

// With returns a copy of s that also has those of the defaults whose name and type are free.
func (s *Set) With(defaults *Set) Set {
	all := Set{TaskID: s.TaskID, byType: maps.Clone(s.byType), byName: maps.Clone(s.byName)}
	for _, c := range defaults.byName {
		_ = all.Add(c) // It fails only if one of s is in the way.
	}
	return all
}
