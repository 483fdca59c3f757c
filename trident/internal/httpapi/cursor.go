package httpapi

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/job"
)

// A pin costs every later batch some work and memory, so cursors get few, and not for long.
const (
	maxPins      = 8
	maxPinMemory = 256 << 20
	pinIdle      = time.Minute
	pinLife      = 15 * time.Minute
)

var errExpired = refuse(http.StatusGone,
	"the cursor has expired: its batch is kept for %v between pages and %v in all, among the last %d in use, and not across a restart; start again without a cursor",
	pinIdle, pinLife, maxPins)

// cursor is where a page begins. It holds all that is needed but the pin, so a page can be asked for twice.
type cursor struct {
	question
	Run  string
	Txid uint64
	// The page begins Skip rows after Place, or for one key's windows, with the first that starts at From or later.
	Place state.Place `json:",omitzero"`
	Skip  int         `json:",omitzero"`
	From  *int64      `json:",omitzero"`
}

func (c cursor) String() string {
	text, _ := json.Marshal(c) // none of its fields can fail
	return base64.RawURLEncoding.EncodeToString(text)
}

func parseCursor(text string) (c cursor, _ error) {
	decoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(decoded, &c) != nil || c.Skip < 0 {
		return c, badRequest("the cursor is not one that a page gave; pass it on unchanged")
	}
	return c, nil
}

// cursors keeps the batches that cursors name. All cursors of a txid share one pin.
type cursors struct {
	// run tells this run's cursors from those of others.
	run string

	mu sync.Mutex
	// held has the least recently used first.
	held []*heldPin
}

type heldPin struct {
	job.Snapshot
	taken, used time.Time
	// followed is set once a second page has been asked for. Most first pages have none.
	followed bool
}

func (c *cursors) follow(at cursor, now time.Time) (job.Snapshot, error) {
	c.trim(now)
	c.mu.Lock()
	defer c.mu.Unlock()
	if at.Run == c.run {
		if h := c.touch(at.Txid, now); h != nil {
			h.followed = true
			return h.Snapshot, nil
		}
	}
	return job.Snapshot{}, errExpired
}

func (c *cursors) touch(txid uint64, now time.Time) *heldPin {
	h, i, found := lo.FindIndexOf(c.held, func(h *heldPin) bool { return h.Txid() == txid })
	if found {
		h.used = now
		c.held = append(slices.Delete(c.held, i, i+1), h)
	}
	return h
}

// keep takes over a first page's pin.
func (c *cursors) keep(snap job.Snapshot, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.touch(snap.Txid(), now); h != nil {
		h.taken = now
		snap.Release()
		return
	}
	if len(c.held) == maxPins {
		c.evict()
	}
	c.held = append(c.held, &heldPin{Snapshot: snap, taken: now, used: now})
}

// evict spares the pins that are being paged through for as long as there are others.
func (c *cursors) evict() {
	i := max(0, slices.IndexFunc(c.held, func(h *heldPin) bool { return !h.followed }))
	c.held[i].Release()
	c.held = slices.Delete(c.held, i, i+1)
}

// trim ends the pins that are too old or take too much memory. It runs at every commit.
func (c *cursors) trim(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = slices.DeleteFunc(c.held, func(h *heldPin) bool {
		expired := now.Sub(h.used) > pinIdle || now.Sub(h.taken) > pinLife
		if expired {
			h.Release()
		}
		return expired
	})
	for c.memory() > maxPinMemory {
		c.evict()
	}
}

// clear ends all pins.
func (c *cursors) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.held) > 0 {
		c.evict()
	}
}

func (c *cursors) memory() int64 {
	return lo.SumBy(c.held, func(h *heldPin) int64 { return h.Memory() })
}

func (c *cursors) usage() (pins int, memory int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.held), c.memory()
}
