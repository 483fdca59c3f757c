package stage_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/stage"
	"github.com/galestream/gale/state"
)

func TestOnlyErrorsThatCanPassAreRetried(t *testing.T) {
	for class, permanent := range map[error]bool{state.ErrFailed: true, state.ErrCorrupt: true, io.ErrUnexpectedEOF: false} {
		if err := stage.Classify(fmt.Errorf("table t: %w", class)); coordinator.IsPermanent(err) != permanent {
			t.Errorf("%v: want permanent to be %v", err, permanent)
		}
	}
}
