package control

import "time"

// A Clock measures the time during which a daemon could see the cluster. It stands still
// while etcd is out or the daemon is suspended, so neither makes anyone else look late.
type Clock struct {
	// Period is how often the daemon reads the cluster, at least.
	Period time.Duration

	now  time.Duration
	last time.Time
}

// Tick is called after each read, and returns the time, which is above zero.
func (c *Clock) Tick() time.Duration {
	now := time.Now()
	c.now += min(now.Sub(c.last), 2*c.Period)
	c.last = now
	return c.now
}

// Now returns what Tick last did.
func (c *Clock) Now() time.Duration { return c.now }
