package core

import (
	"errors"
	"fmt"
	"reflect"
)

// errNoReceive is fatal because a protocol that loses its messages just hangs.
func errNoReceive(instance, msg any) error {
	return fmt.Errorf("got a %T from Task.Send, but %T has no Receive method", msg, instance)
}

// A hookFinder looks up the optional methods of an instance. It refuses one
// that has the right name but would never be called.
type hookFinder struct {
	instance any
	methods  reflect.Type // has the methods with pointer receivers too
	err      error
}

func newHookFinder(instance any) (*hookFinder, error) {
	if instance == nil {
		return nil, errors.New("the factory returned nil")
	}
	methods := reflect.TypeOf(instance)
	if methods.Kind() != reflect.Pointer {
		methods = reflect.PointerTo(methods)
	}
	return &hookFinder{instance: instance, methods: methods}, nil
}

// hook returns the instance as an I, or nil. named says whether it has a method
// of that name. Callers look that up with a constant, since any other use of
// MethodByName makes the linker keep every method in the program.
func hook[I any](f *hookFinder, named bool) I {
	h, ok := f.instance.(I)
	want := reflect.TypeFor[I]()
	if named && !ok {
		remedy := "check its signature"
		if f.methods.Implements(want) {
			remedy = "return a pointer from the factory"
		}
		f.err = errors.Join(f.err, fmt.Errorf("%T has a method named like that of %v but does not implement it; %s", f.instance, want, remedy))
	}
	return h
}

func exists(_ reflect.Method, ok bool) bool { return ok }
