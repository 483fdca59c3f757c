package task

import (
	"cmp"
	"sync"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/limits"
)

// Budget shares out one worker's memory for batches in flight, and accounts for it. The tables
// themselves are the store's to account for.
type Budget struct {
	// memory is Config.Memory, but no less than minMemory.
	memory int64
	// inboxLimit caps held, but for a batch that cannot be made smaller.
	inboxLimit int64

	mu sync.Mutex
	// attempt is the newest that has held anything. Tasks drop what they have of older ones as they hear of it.
	attempt newestAttempt
	// held is the bytes of that attempt in all tasks. recent is the most that it has been since
	// pressure was last called, and peak the most ever.
	held, recent, peak int64
}

// minMemory keeps a tiny Config.Memory from making batches and steps so small that their commits are all that they cost.
const minMemory = 32 << 20

// NewBudget returns the budget of a worker with so much memory for its tables, whose batches read up to so many bytes.
func NewBudget(memory int64, batchBytes int) *Budget {
	memory = max(memory, minMemory)
	// Three batches are in flight, and their rows may well be twice the size of their records.
	usual := max(memory/2, 6*int64(batchBytes))
	return &Budget{memory: memory, inboxLimit: cmp.Or(limits.InboxBytes, usual)}
}

// DefaultBatch returns the caps of a batch for so many cores, over workers with so much memory each.
// More cores need larger batches, or each task's share would not be worth its fixed cost.
func DefaultBatch(memory int64, cores int) Limit {
	memory = max(memory, minMemory)
	const rowsPerCore, bytesPerCore, fewestCores = 1 << 15, 4 << 20, 8
	cores = max(cores, fewestCores)
	return Limit{Rows: int(min(int64(cores)*rowsPerCore, memory>>10)), Bytes: int(min(int64(cores)*bytesPerCore, memory>>4))}
}

// Limit caps some work by its rows and its bytes.
type Limit struct{ Rows, Bytes int }

// step returns what one of a bolt's tasks on this worker may take on in a step.
func (b *Budget) step(tasks int) Limit {
	share := b.memory / int64(tasks)
	return Limit{Rows: cmp.Or(limits.StepRows, int(share>>10)), Bytes: int(share >> 3)}
}

// hold adds bytes, which may be negative, and reports whether all still fit. There is no room for an attempt that has ended.
func (b *Budget) hold(attempt protocol.Attempt, bytes int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	live, first := b.attempt.enter(attempt)
	if !live {
		return false
	}
	if first {
		b.held = 0
		b.recent = 0
	}
	b.held += bytes
	b.recent = max(b.recent, b.held)
	b.peak = max(b.peak, b.held)
	return b.held <= b.inboxLimit
}

// pressure is as in protocol.Prepared.
func (b *Budget) pressure() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	percent := 100 * b.recent / b.inboxLimit
	b.recent = b.held
	return int(percent)
}

// Peak returns the most bytes that tasks have held at once, in their inboxes and for their steps.
func (b *Budget) Peak() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.peak
}
