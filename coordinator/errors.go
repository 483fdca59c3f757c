package coordinator

import (
	"errors"

	"github.com/galestream/gale/internal/permanent"
)

// Permanent marks an error that no retry can mend. From a source, a decoder or a sink, it stops the job at once.
func Permanent(err error) error { return permanent.Mark(err) }

// IsPermanent reports whether err, or an error that it wraps, came from Permanent.
func IsPermanent(err error) bool { return permanent.Is(err) }

// ErrMarker is the class of errors that say a sink and a job's state do not belong together.
var ErrMarker = errors.New("the output does not match the job's state")

// ErrRetrying ends a job that is asked to stop while a batch that failed has yet to be tried again.
var ErrRetrying = errors.New("stopped while retrying")

// A MissingFieldError stops a job when none of a new stream's first rows has a field that a step needs.
type MissingFieldError struct {
	// Err names the field and those that were seen. It has no advice, so that a program can add its own.
	Err error
}

// Error adds to Err what the author of a pipeline can do.
func (e *MissingFieldError) Error() string {
	return e.Err.Error() + "\nCheck its name or, if it is only rare, make it a pointer or set Config.SkipTrial"
}

// Unwrap returns Err.
func (e *MissingFieldError) Unwrap() error { return e.Err }
