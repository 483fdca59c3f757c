package job

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/coordinator/protocol"
)

func TestOnlyALongCatchUpIsLogged(t *testing.T) {
	var log strings.Builder
	logger := slog.New(slog.NewTextHandler(&log, nil))
	var c catchUpLog
	var clock time.Duration
	for _, steps := range []int{2, 10, 2} {
		for step := range steps + 1 {
			clock += 400 * time.Millisecond
			c.follow(logger, "test", protocol.Time{Clock: int64(clock), More: step < steps})
		}
	}
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	if len(lines) != 2 || !strings.Contains(lines[0], "catching up") || !strings.Contains(lines[1], "took=4s") {
		t.Errorf("the log has %q", lines)
	}
}
