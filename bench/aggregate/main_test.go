package main

import (
	"strings"
	"testing"
)

func TestBothProgramsGiveTheRightAnswer(t *testing.T) {
	var out strings.Builder
	if err := compare(&out, t.TempDir(), 5000, 1, 100); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(out.String(), "| 100 | gale |") {
		t.Errorf("got:\n%s", &out)
	}
}
