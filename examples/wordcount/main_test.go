package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCountWords(t *testing.T) {
	path := filepath.Join(t.TempDir(), "text")
	if err := os.WriteFile(path, []byte("\uFEFFthe man said\r\n\r\n the man\ton the moon"), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := countWords(t.Context(), path, &out); err != nil {
		t.Fatal(err)
	}
	if want := "the\t3\nman\t2\nmoon\t1\non\t1\nsaid\t1\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
