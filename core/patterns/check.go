package patterns

import (
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/suggest"
)

// need returns an error unless ok.
func need(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// needDuration refuses a negative duration, and one that lacks its unit.
func needDuration(setting string, d time.Duration) error {
	return need(d >= time.Millisecond, "%s is %v; use a millisecond or more, as in 10*time.Second", setting, d)
}

// needWithinTimeout refuses a time of holding that no tracked tuple would survive.
func (b *base) needWithinTimeout(setting string, d time.Duration) error {
	return need(b.timeout == 0 || d <= b.timeout,
		"%s is %v, which outlasts the message timeout of %v; shorten it, raise Config.MessageTimeout, or use core.NoAckers", setting, d, b.timeout)
}

// needFields checks that every input has the named fields.
func (b *base) needFields(setting string, names ...string) error {
	for _, in := range b.inputs {
		for _, name := range names {
			if !slices.Contains(in.fields, name) {
				return fmt.Errorf("%s: %v has no field %q%s", setting, in, name, suggest.Hint(name, in.fields))
			}
		}
	}
	return nil
}

// needInput checks that every input is at least as wide as the example.
func (b *base) needInput(example ...string) error {
	for _, in := range b.inputs {
		if len(in.fields) < len(example) {
			return fmt.Errorf("%v has the fields %q; the bolt takes ones like %q", in, in.fields, example)
		}
	}
	return nil
}

// needOutput checks that the default stream is as wide as the example.
func (b *base) needOutput(example ...string) error {
	if fields, _ := fieldsOf(b.self, core.DefaultStream); len(fields) != len(example) {
		return fmt.Errorf("its output has the fields %q; declare ones like %q", fields, example)
	}
	return nil
}

// needTogether checks that tuples that agree in the key's fields reach one task.
func (b *base) needTogether(key ...string) error {
	for _, in := range b.inputs {
		g := in.Grouping
		first := b.inputs[0].Grouping
		byKey := len(g.Fields()) > 0 && g.Name() == core.Fields().Name() &&
			!slices.ContainsFunc(g.Fields(), func(f string) bool { return !slices.Contains(key, f) })
		placed := byKey || g.Name() == core.Global().Name() || g.Name() == core.Direct().Name()
		if len(b.self.Tasks) > 1 && (!placed || g.String() != first.String()) {
			want := core.Global()
			if len(key) > 0 {
				want = core.Fields(key...)
			}
			return fmt.Errorf("%v has the grouping %v, which would part tuples that must meet; give every input the grouping %v", in, g, want)
		}
	}
	return nil
}
