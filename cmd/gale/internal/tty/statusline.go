package tty

import (
	"io"
	"os"
	"sync"

	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// StatusLine is a terminal whose last line is redrawn in place. Whole lines that
// are written to it go above that one.
type StatusLine struct {
	out io.Writer
	fd  int

	mu   sync.Mutex
	text string
}

// NewStatusLine returns nil unless w is a terminal that can erase a line.
func NewStatusLine(w io.Writer) *StatusLine {
	fd, ok := descriptor(w)
	if !ok || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &StatusLine{out: w, fd: fd}
}

func (s *StatusLine) Write(lines []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.text == "" {
		return s.out.Write(lines)
	}
	if _, err := io.WriteString(s.out, eraseLine+string(lines)+s.text); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// Show replaces the last line with ASCII text, or with nothing.
func (s *StatusLine) Show(text string) {
	// A line that has wrapped cannot be erased.
	if width, _, err := term.GetSize(s.fd); err == nil && width > 0 {
		text = text[:min(len(text), width-1)]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if text != s.text {
		_, _ = io.WriteString(s.out, eraseLine+text) // there is nowhere to report it
		s.text = text
	}
}
