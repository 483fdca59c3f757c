package tridenttest

import (
	"sync/atomic"
	"time"
)

// clock moves only when it is told to. It has no timers: the harness syncs the
// job after every move, which fires all that is due.
type clock struct{ nanos atomic.Int64 }

func (c *clock) Now() time.Time { return time.Unix(0, c.nanos.Load()).UTC() }

func (*clock) AfterFunc(time.Duration, func()) func() bool { return func() bool { return true } }
