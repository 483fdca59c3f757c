package patterns

import (
	"math"
	"slices"
	"time"

	"github.com/galestream/gale/core"
)

// A sender is one stream of one upstream task.
type sender struct {
	task   core.TaskID
	stream string
}

// A watermark follows the event time of all senders. It has no clock.
type watermark struct {
	at       int64 // never falls
	lateness int64
	idle     time.Duration // or Never
	index    map[sender]int
	senders  []progress
	heard    time.Time // from any sender
	next     int64     // the first time that is ahead of the clock
}

const noneAhead = math.MaxInt64

type progress struct {
	at    int64 // the latest time less the lateness
	heard time.Time
	// ahead has the times that the clock has yet to reach, ascending. Until then
	// they raise nothing, so that one wrong clock makes no other tuple late.
	ahead []int64
}

func (p *progress) spoken() bool { return p.at > math.MinInt64 || len(p.ahead) > 0 }

func newWatermark(senders []sender, lateness, idle time.Duration) watermark {
	w := watermark{at: math.MinInt64, next: noneAhead, lateness: int64(lateness), idle: idle, index: make(map[sender]int)}
	for i, s := range senders {
		w.index[s] = i
		w.senders = append(w.senders, progress{at: math.MinInt64})
	}
	return w
}

func (w *watermark) silent(since, now time.Time) bool {
	return w.idle != Never && now.Sub(since) >= w.idle
}

// observe notes a tuple's time, and reports whether it is in time. now leaves
// out the time for which the bolt was busy, and clock does not.
func (w *watermark) observe(from sender, at int64, now, clock time.Time) bool {
	// After a pause of all, the first to speak must not leave the others behind.
	// The pause still counts for half of idle, or sparse input would never tell.
	if pause := now.Sub(w.heard); w.idle != Never && pause > w.idle/2 {
		for i := range w.senders {
			if s := &w.senders[i]; s.spoken() {
				s.heard = s.heard.Add(pause - w.idle/2)
			} else if pause >= w.idle {
				s.heard = now
			}
		}
	}
	s := &w.senders[w.index[from]]
	s.heard, w.heard = now, now
	if at <= clock.UnixNano() {
		s.at = max(s.at, at-w.lateness)
	} else if i, known := slices.BinarySearch(s.ahead, at); !known {
		s.ahead = slices.Insert(s.ahead, i, at)
		w.next = min(w.next, at)
	}
	return at >= w.at
}

// catchUp takes in the times that the clock has reached since they came.
func (w *watermark) catchUp(clock time.Time) {
	w.next = noneAhead
	for i := range w.senders {
		s := &w.senders[i]
		for len(s.ahead) > 0 && s.ahead[0] <= clock.UnixNano() {
			s.at = max(s.at, s.ahead[0]-w.lateness)
			s.ahead = s.ahead[1:]
		}
		if len(s.ahead) > 0 {
			w.next = min(w.next, s.ahead[0])
		}
	}
}

// advance raises the watermark to the slowest sender that is not idle. One that
// has spoken falls idle only while others speak, so that a pause of all makes no
// tuple late. It returns when one that has not may next fall idle, or zero.
func (w *watermark) advance(now time.Time) (recheck time.Time) {
	slowest := int64(math.MaxInt64)
	fastest := int64(math.MinInt64)
	for _, s := range w.senders {
		fastest = max(fastest, s.at)
		if w.silent(s.heard, w.heard) || !s.spoken() && w.silent(s.heard, now) {
			continue
		}
		slowest = min(slowest, s.at)
		if due := s.heard.Add(w.idle); w.idle != Never && !s.spoken() && (recheck.IsZero() || due.Before(recheck)) {
			recheck = due
		}
	}
	w.at = max(w.at, min(slowest, fastest))
	return recheck
}
