package main

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// terminalOf returns w's descriptor, if it is a terminal.
func terminalOf(w io.Writer) (fd int, ok bool) {
	file, ok := w.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// printable quotes text that a terminal would act on or not show.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

// inertText spells out what a terminal would act on.
type inertText struct {
	to io.Writer
	// held is the start of a character that the next write completes.
	held []byte
}

func (w *inertText) Write(more []byte) (int, error) {
	text := append(w.held, more...)
	end := 0
	for utf8.FullRune(text[end:]) {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	w.held = text[end:]
	_, err := io.WriteString(w.to, inert(string(text[:end])))
	return len(more), err
}

// inert escapes control characters and broken UTF-8, but keeps lines and tabs.
func inert(text string) string {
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
