package spool

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

// runs is the sorted runs of one batch, oldest first, in one scratch file. A run is a series of
// blocks. A block is a frame whose last column is the order, after its length in four bytes.
type runs struct {
	store *state.Store
	// schema is the rows' own, without the order.
	schema batch.Schema
	memory int

	file *state.Scratch
	list []run
}

type run struct {
	start, end int64
	// widest is the bytes of its largest block.
	widest int
}

const (
	// A merge holds a block of each run in half the memory, and copies of their rows in the rest. So it takes 32 runs at once.
	blocksInMemory = 64
	lengthSize     = 4
)

// add writes sorted parts as a run.
func (r *runs) add(parts task.Parts) error {
	return r.write(func(emit func(task.Parts) error) error { return emit(parts) })
}

// write makes a run of all that fill emits.
func (r *runs) write(fill func(emit func(task.Parts) error) error) error {
	if r.file == nil {
		file, err := r.store.CreateScratch()
		if err != nil {
			return fmt.Errorf("making a file to sort in: %w", err)
		}
		r.file = file
	}
	next := run{start: r.file.Size()}
	buffer := make([]byte, lengthSize)
	schema := append(slices.Clip(r.schema), batch.Field{Name: "#order", Type: batch.Bytes})
	blocks := framer{schema: schema, limit: r.memory / blocksInMemory}
	blocks.emit = func(block *batch.Batch) (err error) {
		next.widest = max(next.widest, sizerOf(block).between(0, block.Len()))
		buffer, err = batch.AppendFrame(buffer[:lengthSize], block)
		if err != nil {
			return err
		}
		binary.LittleEndian.PutUint32(buffer, uint32(len(buffer)-lengthSize))
		return r.file.Append(buffer)
	}
	err := fill(func(parts task.Parts) error {
		for _, p := range parts {
			columns := append(slices.Clip(p.Rows.Columns()), p.Order)
			if err := blocks.add(batch.New(schema, columns, p.Len())); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := blocks.flush(); err != nil {
		return err
	}
	next.end = r.file.Size()
	r.list = append(r.list, next)
	return nil
}

func (r *runs) close() {
	if r.file != nil {
		r.file.Close()
	}
}

// merge emits all rows in order.
func (r *runs) merge(emit func(task.Parts) error) error {
	for r.fanIn(r.list) < len(r.list) {
		if err := r.mergePass(); err != nil {
			return err
		}
	}
	return r.mergeRuns(r.list, emit)
}

// fanIn returns how many of the first runs can be merged at once.
func (r *runs) fanIn(list []run) int {
	held := 0
	for i, next := range list {
		held += next.widest
		if i >= 2 && held > r.memory/2 {
			return i
		}
	}
	return len(list)
}

// mergePass merges neighbouring runs into longer ones, in a new file.
func (r *runs) mergePass() error {
	old := *r
	defer old.close()
	r.file = nil
	r.list = nil
	for list := old.list; len(list) > 0; {
		group := list[:old.fanIn(list)]
		err := r.write(func(emit func(task.Parts) error) error { return old.mergeRuns(group, emit) })
		if err != nil {
			return err
		}
		list = list[len(group):]
	}
	return nil
}

// mergeRuns works in rounds, on columns rather than row by row. The block that ends first
// sets a bound: no row that is still in the file can come before its last. So a round takes
// the rows up to the bound from every block, and sorts those.
//
//	run 0   [1 4 7] 8 ...     The first round's bound is 5. It emits 1 2 3 4 5 and
//	run 1   [2 5]   5 6 ...   loads run 1's next block. Run 2's 5 waits for a later
//	run 2   [3 5 9] ...       round, as an older run may have more that equal it.
func (r *runs) mergeRuns(list []run, emit func(task.Parts) error) error {
	cursors := make([]*cursor, len(list))
	for i, unread := range list {
		cursors[i] = &cursor{unread: unread}
		if err := cursors[i].load(r.file); err != nil {
			return err
		}
	}
	for len(cursors) > 0 {
		first := slices.MinFunc(cursors, func(a, b *cursor) int { return bytes.Compare(a.lastOrder(), b.lastOrder()) })
		bound := first.lastOrder()
		inclusive := true
		var parts task.Parts
		for _, c := range cursors {
			if end := c.search(bound, inclusive); end > c.next {
				parts = append(parts, c.take(r.schema, end))
			}
			if c == first {
				inclusive = false
			}
		}
		if err := emit(inOrder(parts, r.schema)); err != nil {
			return err
		}
		if first.unread.start == first.unread.end {
			cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c == first })
		} else if err := first.load(r.file); err != nil {
			return err
		}
	}
	return nil
}

// cursor reads a run.
type cursor struct {
	unread run
	block  *batch.Batch
	order  *batch.Column
	// next is the block's first row that has not been taken.
	next int
}

func (c *cursor) load(file *state.Scratch) error {
	frame, err := readBlock(file, c.unread)
	if err == nil {
		c.block, _, err = batch.ReadFrame(frame)
	}
	if err != nil {
		return fmt.Errorf("reading back a sorted run: %w", err)
	}
	c.unread.start += int64(lengthSize + len(frame))
	c.order = c.block.Column(len(c.block.Schema()) - 1)
	c.next = 0
	return nil
}

func readBlock(file *state.Scratch, from run) ([]byte, error) {
	var length [lengthSize]byte
	if _, err := file.ReadAt(length[:], from.start); err != nil {
		return nil, err
	}
	start := from.start + lengthSize
	frame := make([]byte, min(int64(binary.LittleEndian.Uint32(length[:])), from.end-start))
	_, err := file.ReadAt(frame, start)
	return frame, err
}

func (c *cursor) lastOrder() []byte { return c.order.Bytes(c.order.Len() - 1) }

// search returns the block's first row that is beyond a bound.
func (c *cursor) search(bound []byte, inclusive bool) int {
	return sort.Search(c.order.Len(), func(row int) bool {
		relation := bytes.Compare(c.order.Bytes(row), bound)
		return relation > 0 || relation == 0 && !inclusive
	})
}

// take returns the rows from next up to end.
func (c *cursor) take(schema batch.Schema, end int) task.Part {
	rows := slice(c.block, c.next, end)
	c.next = end
	columns := rows.Columns()
	return task.Part{Rows: batch.New(schema, columns[:len(schema)], rows.Len()), Order: columns[len(schema)]}
}
