package trident

import (
	"sync/atomic"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/stage"
)

// Table is keyed state that lasts across batches and runs. Read it with [Get],
// [Rows] or [Table.Scan], from any goroutine, between the start of its job and
// [Job.Close].
type Table struct {
	name   string
	layout stage.Layout
	// changes is nil for a table that was found in a folder, not built.
	changes   *Stream
	allowGaps bool
	view      atomic.Pointer[view]
}

// Name returns the table's name.
func (t *Table) Name() string { return t.name }

// Schema returns the table's columns: the keys, then the results.
func (t *Table) Schema() batch.Schema { return t.layout.Schema() }

// Keys returns the table's key columns.
func (t *Table) Keys() batch.Schema { return t.layout.Keys }

// NewValues streams, in each batch, the new row of every key that the batch
// touched. A key's last row is the same however the input was batched; how many
// come before it is not.
func (t *Table) NewValues() *Stream { return t.changes }

// AllowGaps lets the job start although this table has missed input: it was
// added after its source was first read, or left out for some runs. Every read
// then lists the missed batches in [At.Gaps].
func (t *Table) AllowGaps() *Table {
	t.allowGaps = true
	return t
}
