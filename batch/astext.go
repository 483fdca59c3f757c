package batch

import (
	"encoding"
	"fmt"
	"reflect"

	"github.com/galestream/gale/batch/internal/methods"
)

// A type such as netip.Addr has no value that a column could hold, so a string column holds its text.

func (b *binding) writeAsText(out *Builder, at fieldPointer) error {
	var text []byte
	err := methods.Call(b.goType, "MarshalText", func() (err error) {
		text, err = at.pointerTo(b.goType).Interface().(encoding.TextMarshaler).MarshalText()
		return err
	})
	if err != nil {
		return err
	}
	return out.appendText(string(text))
}

func (f *readField) setFromText(at fieldPointer, text string) error {
	fresh := reflect.New(f.goType)
	err := methods.Call(f.goType, "UnmarshalText", func() error {
		return fresh.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	})
	switch {
	case err != nil:
		return fmt.Errorf("column %q: %w", f.source.Name, err)
	case f.pointer:
		at.pointerTo(fresh.Type()).Elem().Set(fresh)
	default:
		at.pointerTo(f.goType).Elem().Set(fresh.Elem())
	}
	return nil
}
