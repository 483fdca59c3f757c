package main

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestEveryWindowGivesTheRightAnswer(t *testing.T) {
	if table, err := compare(t.TempDir(), 30_000, 1, 50); err != nil || !strings.Contains(table, "| 50 | Sliding") {
		t.Errorf("%v\n%s", err, table)
	}
	if table, err := watchMemory(t.TempDir(), 2000); err != nil || !strings.Contains(table, "| 2000 |") {
		t.Errorf("%v\n%s", err, table)
	}
}

func TestCheckNoticesAWrongCount(t *testing.T) {
	in, err := generate(filepath.Join(t.TempDir(), "input"), 100, 3, time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	top := in.top(time.UnixMilli(epoch).UTC(), time.Second, 2)
	right := in.check(top, time.Second, 2)
	top[1].Count++
	if wrong := in.check(top, time.Second, 2); right != nil || wrong == nil {
		t.Error(right, wrong)
	}
}
