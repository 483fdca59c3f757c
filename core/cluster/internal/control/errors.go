package control

import (
	"errors"
	"fmt"
)

// The kinds of error that cross the API.
var (
	ErrNotFound = errors.New("not found")
	ErrRefused  = errors.New("refused")
	// ErrUnavailable means that the call should be made again, to whichever Nimbus leads.
	ErrUnavailable = errors.New("unavailable")
)

// A kindError is of a kind that its text does not repeat.
type kindError struct {
	kind error
	text string
}

func (e kindError) Error() string { return e.text }
func (e kindError) Unwrap() error { return e.kind }

// NotFound returns an error that wraps [ErrNotFound].
func NotFound(format string, args ...any) error {
	return kindError{ErrNotFound, fmt.Sprintf(format, args...)}
}

// Refuse returns an error that wraps [ErrRefused].
func Refuse(format string, args ...any) error {
	return kindError{ErrRefused, fmt.Sprintf(format, args...)}
}

// Unavailable returns an error that wraps [ErrUnavailable].
func Unavailable(format string, args ...any) error {
	return kindError{ErrUnavailable, fmt.Sprintf(format, args...)}
}
