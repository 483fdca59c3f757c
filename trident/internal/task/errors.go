package task

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
)

// errOverflow ends an attempt whose batches must be read again smaller.
var errOverflow = errors.New("the batches in flight do not fit in memory")

func isStoreFault(err error) bool {
	classes := []error{state.ErrCorrupt, state.ErrNoSpace, state.ErrFailed, state.ErrFenced, state.ErrClosed}
	return slices.ContainsFunc(classes, func(class error) bool { return errors.Is(err, class) })
}

// Classify marks the errors of a store that no retry can mend as permanent.
func Classify(err error) error {
	if isStoreFault(err) {
		return coordinator.Permanent(err)
	}
	return err
}

// Contain turns a panic into an error, so that it fails the batch. Left to core,
// it would restart the task with nobody told that the batch is lost.
func Contain(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return f()
}
