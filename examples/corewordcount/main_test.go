package main

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestCountWords(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct{ text, want string }{
		"empty":            {"", ""},
		"mark and CRLF":    {"\uFEFFthe man said\r\n\r\n the man\ton the moon", "the\t3\nman\t2\nmoon\t1\non\t1\nsaid\t1\n"},
		"UTF-16":           {"\xff\xfeb\x00 \x00a\x00\n\x00b\x00", "b\t2\na\t1\n"},
		"Unicode spaces":   {"a\u00a0a\u2003a", "a\t3\n"},
		"a very long line": {strings.Repeat("to be ", 50_000) + long, "be\t50000\nto\t50000\n" + long + "\t1\n"},
	} {
		var out strings.Builder
		if err := countWords(t.Context(), strings.NewReader(c.text), &out); err != nil || out.String() != c.want {
			t.Errorf("%s: got %.80q, %v; want %.80q", name, out.String(), err, c.want)
		}
	}
}

func TestBadInputPrintsNoCounts(t *testing.T) {
	for want, text := range map[string]io.Reader{
		"line 2 is not UTF-8": strings.NewReader("tea\ncaf\xe9\n"),
		"disk on fire":        io.MultiReader(strings.NewReader("tea\n"), iotest.ErrReader(errors.New("disk on fire"))),
	} {
		var out strings.Builder
		if err := countWords(t.Context(), text, &out); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("got %q, %v; want only an error with %q", out.String(), err, want)
		}
	}
}
