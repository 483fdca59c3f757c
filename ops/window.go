package ops

import (
	"fmt"
	"time"
)

const (
	// maxWindow keeps arithmetic on window bounds within 64 bits.
	maxWindow = 10 * 366 * 24 * time.Hour
	// maxSlides bounds the windows that one row falls in.
	maxSlides = 100_000
)

// Window says how rows are put into windows by their event time. A window
// includes its start and not its end.
type Window struct {
	// Size and Slide are set for windows at fixed times: one starts at every
	// multiple of Slide from the Unix epoch.
	Size  time.Duration `json:"size,omitempty"`
	Slide time.Duration `json:"slide,omitempty"`
	// Gap is set for sessions.
	Gap time.Duration `json:"gap,omitempty"`
}

// Tumbling puts each row into one window of the given size.
func Tumbling(size time.Duration) Window { return Window{Size: size, Slide: size} }

// Sliding puts each row into every window of the given size that covers it, where
// a window starts every slide. The slide need not divide the size.
func Sliding(size, slide time.Duration) Window { return Window{Size: size, Slide: slide} }

// Session puts a key's rows into one window for as long as each comes less than
// gap after the one before. The window ends gap after its last row.
func Session(gap time.Duration) Window { return Window{Gap: gap} }

// String returns the window as a call of its constructor.
func (w Window) String() string {
	switch {
	case w.Gap != 0:
		return fmt.Sprintf("Session(%v)", w.Gap)
	case w.Size == w.Slide:
		return fmt.Sprintf("Tumbling(%v)", w.Size)
	default:
		return fmt.Sprintf("Sliding(%v, %v)", w.Size, w.Slide)
	}
}

// Check reports what is wrong with the window, if anything.
func (w Window) Check() error {
	switch length := w.Size + w.Gap; {
	case length <= 0 || length > maxWindow || w.Gap != 0 && (w.Size != 0 || w.Slide != 0):
		return fmt.Errorf("%v: the length must be positive and at most ten years", w)
	case w.Gap != 0:
		return nil
	case w.Slide <= 0 || w.Slide > w.Size:
		return fmt.Errorf("%v: the slide must be positive and at most the size, or rows would fall between windows", w)
	case w.Size/w.Slide > maxSlides:
		return fmt.Errorf("%v: a row may fall in at most %d windows", w, maxSlides)
	}
	return nil
}
