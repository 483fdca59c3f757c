package patterns

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"time"

	"github.com/galestream/gale/core"
)

// A RollingCounter counts by key over its newest slots. It has no clock: its
// owner says when a slot is over. Memory follows the keys used in each slot.
type RollingCounter[K comparable] struct {
	slots  []map[K]int64
	head   int
	totals map[K]int64 // has no zeros
}

// NewRollingCounter returns a counter. It panics unless slots is positive.
func NewRollingCounter[K comparable](slots int) *RollingCounter[K] {
	if slots < 1 {
		panic("patterns: a RollingCounter needs at least one slot")
	}
	return &RollingCounter[K]{slots: make([]map[K]int64, slots), totals: make(map[K]int64)}
}

// Add adds n to a key's count in the newest slot.
func (c *RollingCounter[K]) Add(key K, n int64) {
	if c.slots[c.head] == nil {
		c.slots[c.head] = make(map[K]int64)
	}
	c.slots[c.head][key] += n
	c.change(key, n)
}

func (c *RollingCounter[K]) change(key K, n int64) {
	c.totals[key] += n
	if c.totals[key] == 0 {
		delete(c.totals, key)
	}
}

// Count returns a key's count over all slots.
func (c *RollingCounter[K]) Count(key K) int64 { return c.totals[key] }

// All yields every key whose count is not zero, in no set order.
func (c *RollingCounter[K]) All() iter.Seq2[K, int64] { return maps.All(c.totals) }

// Advance drops the oldest slot and starts a new one. It returns the keys whose
// counts have thereby fallen to zero.
func (c *RollingCounter[K]) Advance() (gone []K) {
	c.head = (c.head + 1) % len(c.slots)
	for key, n := range c.slots[c.head] {
		c.change(key, -n)
		if n != 0 && c.totals[key] == 0 {
			gone = append(gone, key)
		}
	}
	c.slots[c.head] = nil
	return gone
}

// RollingCount is a bolt that counts tuples by key over a window that slides
// with the clock. At the end of each slot, and at a graceful end, it emits
// (key K, count int64) for each key in the window, and a count of zero, once,
// for a key that has left.
//
// It acks a tuple when it has counted it and anchors nothing, so the window may
// be of any length, and a crash loses the counts.
type RollingCount[K comparable] struct {
	Field  string        // the key, a K; group the input by it
	Window time.Duration // how far back the counts reach
	Slots  int           // the steps in which the window slides: 10 by default
}

// New is the bolt's factory.
func (c RollingCount[K]) New() core.Bolt { return &rollingBolt[K]{RollingCount: c} }

type rollingBolt[K comparable] struct {
	RollingCount[K]
	base
	counter *RollingCounter[K]
	gone    []K // since the last emit
	slot    time.Duration
	slotEnd time.Time // zero while there is nothing to emit
}

func (b *rollingBolt[K]) Prepare(task *core.Task) error {
	b.Slots = cmp.Or(b.Slots, 10)
	b.slot = b.Window / time.Duration(b.Slots)
	err := errors.Join(b.open(task),
		need(b.Slots > 0, "RollingCount.Slots is %d; use 1 or more", b.Slots),
		needDuration("RollingCount.Window divided by Slots", b.slot),
		b.needFields("RollingCount.Field", b.Field), b.needTogether(b.Field), b.needOutput(b.Field, "count"))
	if err == nil {
		b.counter = NewRollingCounter[K](b.Slots)
	}
	return err
}

func (b *rollingBolt[K]) Execute(in core.Tuple, out *core.Collector) error {
	if !b.accept(in, out) {
		return nil
	}
	key, err := fieldAs[K](in, b.Field)
	if err != nil {
		return err
	}
	b.roll()
	if b.slotEnd.IsZero() {
		// Slots are aligned, so that all tasks count over the same stretch of time.
		now := time.Now()
		b.slotEnd = now.Add(b.slot - now.Sub(now.Truncate(b.slot)))
	}
	b.counter.Add(key, 1)
	out.Ack(in)
	b.wakeAt(b.slotEnd)
	return nil
}

func (b *rollingBolt[K]) Receive(any, *core.Collector) error {
	b.disarm()
	b.roll()
	if !b.slotEnd.IsZero() {
		b.wakeAt(b.slotEnd)
	}
	return nil
}

// roll ends the slots that are over. A task that was held up emits for the last
// of them only, and so catches up.
func (b *rollingBolt[K]) roll() {
	for now := time.Now(); !b.slotEnd.IsZero() && !now.Before(b.slotEnd); {
		b.slotEnd = b.slotEnd.Add(b.slot)
		if now.Before(b.slotEnd) || len(b.counter.totals) == 0 {
			b.emit()
		}
		b.gone = append(b.gone, b.counter.Advance()...)
		if len(b.gone) == 0 && len(b.counter.totals) == 0 {
			b.slotEnd = time.Time{}
		}
	}
}

// emit leaves its errors to the collector, which reports them.
func (b *rollingBolt[K]) emit() {
	for _, key := range b.gone {
		if b.counter.Count(key) == 0 {
			_ = b.out.Emit(key, int64(0))
		}
	}
	b.gone = nil
	for key, n := range b.counter.All() {
		_ = b.out.Emit(key, n)
	}
}

func (b *rollingBolt[K]) Cleanup() error {
	if b.end() {
		b.roll()
		b.emit()
	}
	return nil
}
