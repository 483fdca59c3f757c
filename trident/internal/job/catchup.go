package job

import (
	"log/slog"
	"time"

	"github.com/galestream/gale/coordinator/protocol"
)

// longCatchUp is how long a job catches up before the log says so.
const longCatchUp = time.Second

// catchUpLog logs a long spell of catching up, once when it proves long and once at its end.
type catchUpLog struct {
	// began is the clock of the spell's first batch.
	began          int64
	active, logged bool
}

// follow takes each commit's time, in order.
func (c *catchUpLog) follow(logger *slog.Logger, job string, t protocol.Time) {
	lasted := time.Duration(t.Clock - c.began)
	switch {
	case !t.More:
		if c.logged {
			logger.Info("caught up", "job", job, "took", lasted.Round(time.Millisecond))
		}
		*c = catchUpLog{}
	case !c.active:
		*c = catchUpLog{began: t.Clock, active: true}
	case !c.logged && lasted >= longCatchUp:
		c.logged = true
		logger.Info("catching up on windows or timers that are due; no input is read meanwhile", "job", job)
	}
}
