//go:build unix

package main

import (
	"strings"
	"testing"
)

func TestEveryPartGivesTheRightAnswer(t *testing.T) {
	var out strings.Builder
	tiny := plan{parts: []string{"rate", "recovery", "costs"}, rounds: 1, rows: 5000, keys: []int{100}, storedKeys: 100, batches: 20, workers: []int{2}}
	if err := measure(t.Context(), &out, t.TempDir(), tiny); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, row := range []string{"| 100 | two workers |", "| the leader | by its supervisor |", "| a follower | no |", "| 2.00 | 0.00 | 0.000 |"} {
		if !strings.Contains(out.String(), row) {
			t.Errorf("no %q in:\n%s", row, &out)
		}
	}
	t.Log("\n" + out.String())
}
