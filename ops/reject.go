package ops

import "errors"

// Reject marks an error as the row's own fault. Returned from a [Row] function,
// it makes the row a dead letter with that cause, and the job goes on.
func Reject(cause error) error {
	if cause == nil {
		return nil
	}
	return rejection{cause}
}

// IsReject reports whether err, or an error that it wraps, came from Reject.
func IsReject(err error) bool {
	_, ok := errors.AsType[rejection](err)
	return ok
}

type rejection struct{ error }

func (r rejection) Unwrap() error { return r.error }
