package main

import (
	"os"
	"path/filepath"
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

func TestCheckNoticesWrongOutput(t *testing.T) {
	const a, b = `{"user":"a","count":1,"sum":2}`, `{"user":"b","count":3,"sum":4}`
	for output, right := range map[string]bool{a + b: true, a: false, a + b + b: false, a + strings.Replace(b, "4", "5", 1): false} {
		path := filepath.Join(t.TempDir(), "output")
		if err := os.WriteFile(path, []byte(output), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := check(path, map[string]total{"a": {1, 2}, "b": {3, 4}}); (err == nil) != right {
			t.Errorf("%s: %v", output, err)
		}
	}
}
