// Package permanent has the mark on an error that no retry can mend. Users know it as
// coordinator.Permanent. It is here so that a format can set it without importing the engine.
package permanent

import "errors"

type marked struct{ error }

func (e marked) Unwrap() error { return e.error }

// Mark returns err with the mark, or nil for nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err}
}

// Is reports whether err, or an error that it wraps, has the mark.
func Is(err error) bool {
	_, ok := errors.AsType[marked](err)
	return ok
}
