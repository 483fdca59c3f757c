package main

import "time"

// A mark is a commit, and what had been used when it came.
type mark struct {
	at             time.Time
	records        int64
	cpu, brokerCPU time.Duration
}

func (m mark) rateSince(earlier mark) float64 {
	return float64(m.records-earlier.records) / m.at.Sub(earlier.at).Seconds()
}

type phase int

const (
	warming phase = iota
	timing
	finished
	tooSlow  // it would not load the keys in time
	tooShort // the input ended before anything was timed
)

// A clock picks the timed part of a run. That begins and ends at commits, so the wait for a
// commit is no engine's gain or loss. The rule is the same for all engines.
type clock struct {
	records, keys     int64 // of the input
	warm, timed, load time.Duration
	// ready is when the job began to run.
	ready time.Time

	phase      phase
	first      mark
	begin, end mark
	commits    int // after begin, up to end

	// The warm-up is cut into spans. span is where the present one began, and spanRate the rate of the one before.
	span     mark
	spanRate float64
	steady   bool
}

// commit takes the next commit, which must add records.
func (c *clock) commit(m mark) {
	if c.first.records == 0 {
		c.first, c.span = m, m
	}
	switch {
	case m.records >= c.records: // the engine may have idled before this one
		c.phase = tooShort
		if c.commits > 0 {
			c.phase = finished
		}
	case c.phase == warming:
		c.warmUp(m)
	default:
		c.end = m
		c.commits++
		// Near the end, one partition may run dry before another.
		if m.at.Sub(c.begin.at) >= c.timed || m.records >= c.records-c.records/10 {
			c.phase = finished
		}
	}
}

func (c *clock) warmUp(m mark) {
	if m.at.Sub(c.span.at) >= c.warm/4 && m != c.span {
		rate := m.rateSince(c.span)
		c.span, c.spanRate, c.steady = m, rate, rate < 1.1*c.spanRate
	}
	elapsed, loaded := m.at.Sub(c.first.at), c.keys+c.keys/20 // partitions are not read quite evenly
	switch {
	case m.records < loaded:
		if elapsed >= c.load/3 && m.rateSince(c.first)*c.load.Seconds() < float64(c.keys) {
			c.phase, c.begin, c.end = tooSlow, c.first, m
		}
	case elapsed >= c.warm && c.steady, elapsed >= 3*c.warm, c.warmedUnseen(m), c.runsShort(m):
		c.phase, c.begin = timing, m
	}
}

// warmedUnseen reports whether an engine that seldom commits has had twice the shortest warm-up before its first commit.
func (c *clock) warmedUnseen(m mark) bool {
	return m == c.first && m.at.Sub(c.ready) >= 2*c.warm
}

// runsShort reports whether a third of the input has gone, and what is left would not last for the timed part.
func (c *clock) runsShort(m mark) bool {
	left := float64(c.records - c.records/10 - m.records)
	return m.records >= c.keys+(c.records-c.keys)/3 && (m == c.first || left <= m.rateSince(c.first)*c.timed.Seconds())
}
