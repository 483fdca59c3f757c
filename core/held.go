package core

import (
	"slices"
	"time"
)

// minSweep is the least number of held tuples that is worth a sweep.
const minSweep = 64

// heldTuples remembers the inputs that a bolt had neither acked nor failed when
// Execute returned, so that a restart can fail them at once.
type heldTuples struct {
	recent, older []*node
	sweepAt       int
	turnedAt      time.Time // when recent last became older
}

func (h *heldTuples) add(n *node, timeout time.Duration) {
	if len(h.recent) >= h.sweepAt {
		h.sweep(timeout)
	}
	h.recent = append(h.recent, n)
}

// sweep forgets the tuples that have been decided. A bolt may also drop tuples
// without a word, so those held for longer than the timeout are left to it.
func (h *heldTuples) sweep(timeout time.Duration) {
	h.recent = slices.DeleteFunc(h.recent, func(n *node) bool { return n.end != undecided })
	if timeout > 0 && time.Since(h.turnedAt) > timeout {
		h.older, h.recent, h.turnedAt = h.recent, nil, time.Now()
	}
	h.sweepAt = max(minSweep, 2*len(h.recent))
}

// any reports whether a tuple is still undecided.
func (h *heldTuples) any() bool {
	for _, nodes := range []*[]*node{&h.recent, &h.older} {
		for n := len(*nodes); n > 0; n-- {
			if (*nodes)[n-1].end == undecided {
				return true
			}
			*nodes = slices.Delete(*nodes, n-1, n)
		}
	}
	return false
}

func (h *heldTuples) fail(out *Collector) {
	for _, n := range slices.Concat(h.older, h.recent) {
		out.decide(n, failed)
	}
	*h = heldTuples{}
}
