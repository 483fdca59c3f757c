package main

import (
	"strings"
	"testing"
	"time"
)

func TestBothKindsOfReadGiveRightRows(t *testing.T) {
	var out strings.Builder
	if err := measure(&out, t.TempDir(), 0, 50*time.Millisecond, 100); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(out.String(), "| 100 | HTTP | 25 |") || !strings.Contains(out.String(), "| 100 | Get |") {
		t.Errorf("got:\n%s", &out)
	}
}
