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
