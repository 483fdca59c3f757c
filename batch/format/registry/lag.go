package registry

import (
	"cmp"
	"context"
	"time"

	"github.com/galestream/gale/internal/backoff"
)

// A producer may use a new id before every node of the registry knows it, so "no such schema" is
// believed only after Config.MaxLag. But any record that starts with a zero byte looks like a frame,
// and a wait for each such record would stall a job. So waits that end in vain draw on an allowance.
// Ids near the newest, where real ones appear, have their own, which garbage hardly ever touches.
const (
	// nearIDs is how far from the newest id a near one is, at most.
	nearIDs = 100
	// nearWaits is how many waits in a row for near ids may be in vain. For far ids it is one.
	nearWaits = 3
	// restRatio is how many times as long as a wait it takes to earn that wait back.
	restRatio = 20
	// maxAwaited bounds the ids that one Lookup asks for again and again.
	maxAwaited = 16
	// nearDeniedFor is short because such an id may be registered at any moment.
	nearDeniedFor = time.Second
)

func (n newest) distance(id int32) int64 {
	d := int64(id) - int64(n.id)
	return max(d, -d)
}

func (n newest) isNear(id int32) bool { return id > 0 && (n.id == 0 || n.distance(id) <= nearIDs) }

func (n newest) nearerFirst(a, b int32) int { return cmp.Compare(n.distance(a), n.distance(b)) }

// denial records that the registry did not know an id.
type denial struct {
	near  bool
	asked time.Time
	// Records with the id wait from waitFrom to waitUntil. Both are zero if the allowance was used up.
	waitFrom, waitUntil time.Time
}

// stands reports whether it is too early to ask again.
func (d denial) stands() bool {
	if d.near {
		return time.Since(d.asked) < nearDeniedFor
	}
	return time.Since(d.asked) < recheckAfter
}

// allowance is a token bucket of time.
type allowance struct {
	burst time.Duration
	// earnedBack is when the bucket is full again.
	earnedBack time.Time
	// spentUntil is the end of the last wait. Tasks wait side by side, and that time counts once.
	spentUntil time.Time
}

func (a *allowance) left() bool { return time.Until(a.earnedBack) < a.burst*restRatio }

func (a *allowance) spend(from, until time.Time) {
	if until.After(a.spentUntil) {
		spent := until.Sub(later(from, a.spentUntil))
		a.earnedBack = later(a.earnedBack, until).Add(spent * restRatio)
		a.spentUntil = until
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (c *Client) allowanceFor(d denial) *allowance {
	if d.near {
		return &c.near
	}
	return &c.far
}

// deny notes that the registry does not know an id, and decides whether to wait for it.
func (c *Client) deny(id int32, near bool) denial {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	d := c.denied[id]
	d.near = near
	d.asked = now
	// One id that keeps coming must not use up the allowance.
	rested := now.Sub(d.waitUntil) > 2*restRatio*c.config.MaxLag
	if rested && id > 0 && c.allowanceFor(d).left() {
		d.waitFrom = now
		d.waitUntil = now.Add(c.config.MaxLag)
	}
	put(c.denied, id, d)
	return d
}

// giveUp reports whether an id, which has been denied once more, has had its time.
func (c *Client) giveUp(id int32) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, denied := c.denied[id]
	if !denied {
		// If another task has just found it, the next round does too.
		return c.known[id] == nil
	}
	if time.Now().Before(d.waitUntil) {
		return false
	}
	c.allowanceFor(d).spend(d.waitFrom, d.waitUntil)
	return true
}

// pause waits before a question is put to the registry again.
func (c *Client) pause(ctx context.Context, round int) error {
	longest := min(time.Second, c.config.MaxLag/4)
	backoff.Sleep(ctx, backoff.Doubling(round, min(10*time.Millisecond, longest), longest))
	return ctx.Err()
}
