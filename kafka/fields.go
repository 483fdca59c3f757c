package kafka

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/galestream/gale/core"
)

// byFields returns the function that makes a record of a tuple's fields "key" and
// "value". Every stream that the bolt subscribes to must have the latter.
func byFields(task *core.Task) (func(core.Tuple) (key, value []byte, err error), error) {
	type input struct{ source, stream string }
	keyed := map[input]bool{}
	for _, in := range component(task, task.Component()).Inputs {
		fields := streamOf(task, in.Source, in.Stream).Fields
		if !slices.Contains(fields, "value") {
			return nil, fmt.Errorf(`stream %q of %q has no field "value", only %q; rename one, or use kafka.Encode`, in.Stream, in.Source, fields)
		}
		keyed[input{in.Source, in.Stream}] = slices.Contains(fields, "key")
	}
	return func(in core.Tuple) (key, value []byte, err error) {
		var keyErr error
		if keyed[input{in.Source(), in.Stream()}] {
			key, keyErr = fieldBytes(in, "key")
		}
		value, err = fieldBytes(in, "value")
		return key, value, cmp.Or(keyErr, err)
	}, nil
}

func fieldBytes(in core.Tuple, field string) ([]byte, error) {
	switch v := in.Field(field).(type) {
	case nil:
		return nil, nil
	case []byte:
		return v, nil
	case string:
		return []byte(v), nil
	default:
		return nil, fmt.Errorf("its field %q is of type %T; emit a []byte, a string or nil, or use kafka.Encode", field, v)
	}
}
