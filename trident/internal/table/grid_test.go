package table

import (
	"testing"
	"time"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/ops"
)

// An operator that sets its timers anew comes by such times.
func TestAllWindowsAreOpenJustAfterNoTime(t *testing.T) {
	g := NewGrid(ops.Sliding(time.Hour, time.Minute))
	earliest, _ := g.Windows(time.Date(1720, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	for _, watermark := range []int64{protocol.NoTime, protocol.NoTime + 256} {
		if first := g.FirstOpen(watermark); first > earliest {
			t.Errorf("at %d the first open window is %d; want at most %d", watermark, first, earliest)
		}
	}
}
