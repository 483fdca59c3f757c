package main

import "testing"

func TestReach(t *testing.T) {
	for url, want := range map[string]int{"gale.example/intro": 4, "gale.example/faq": 2, "gale.example/unshared": 0} {
		if got, err := reach(t.Context(), "testdata", url); err != nil || got != want {
			t.Errorf("%s: %d, %v; want %d", url, got, err, want)
		}
	}
}
