package main

import (
	"runtime"
	"testing"
)

func TestEachPipelineIsRightAndHasSmallBatches(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark needs /proc")
	}
	for _, p := range pipelines {
		s, err := measure(t.Context(), t.TempDir(), p, 2, 30)
		if err != nil {
			t.Fatalf("%s: %v", p.name, err)
		}
		if s.rows > s.commits*batchRows {
			t.Errorf("%s: %d rows took only %d commits", p.name, s.rows, s.commits)
		}
	}
}
