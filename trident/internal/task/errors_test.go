package task_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

func TestOnlyErrorsThatCanPassAreRetried(t *testing.T) {
	for class, permanent := range map[error]bool{state.ErrFailed: true, state.ErrCorrupt: true, io.ErrUnexpectedEOF: false} {
		if err := task.Classify(fmt.Errorf("table t: %w", class)); coordinator.IsPermanent(err) != permanent {
			t.Errorf("%v: want permanent to be %v", err, permanent)
		}
	}
}
