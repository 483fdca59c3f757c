// Package tty writes for a person at a terminal: aligned tables, a status line, and text
// in which no control character takes effect.
package tty

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	_, ok := descriptor(w)
	return ok
}

// descriptor returns w's descriptor, if it is a terminal.
func descriptor(w io.Writer) (fd int, ok bool) {
	file, ok := w.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// Printable quotes text that a terminal would act on or not show.
func Printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

// Escaper spells out what a terminal would act on.
type Escaper struct {
	To io.Writer
	// held is the start of a character that the next write completes.
	held []byte
}

func (w *Escaper) Write(more []byte) (int, error) {
	text := append(w.held, more...)
	end := 0
	for utf8.FullRune(text[end:]) {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	w.held = text[end:]
	_, err := io.WriteString(w.To, Escape(string(text[:end])))
	return len(more), err
}

// Escape escapes control characters and broken UTF-8, but keeps lines and tabs.
func Escape(text string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		shown := text[:size]
		if r != '\n' && r != '\t' && (r == utf8.RuneError || !strconv.IsGraphic(r)) {
			shown = strings.Trim(strconv.QuoteToGraphic(shown), `"`)
		}
		safe.WriteString(shown)
		text = text[size:]
	}
	return safe.String()
}
