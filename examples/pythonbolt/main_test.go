package main

import (
	"os"
	"strings"
	"testing"
)

func TestCountWordsInPython(t *testing.T) {
	python := os.Getenv("GALE_TEST_PYTHON")
	if python == "" {
		t.Skip("set GALE_TEST_PYTHON to a Python that has pystorm")
	}
	var out strings.Builder
	if err := countWords(t.Context(), python, []string{"The man said", "", "the\nend\n"}, &out); err != nil {
		t.Fatal(err)
	}
	if want := "end\t1\nman\t1\nsaid\t1\nthe\t2\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
