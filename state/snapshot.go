package state

import (
	"cmp"
	"context"
	"io"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/frame"
)

// SnapshotPrefix is how every snapshot begins, whatever its version.
const SnapshotPrefix = frame.Prefix

// Snapshot writes the commit record, every table and every journal as of the pin,
// in a form that owes nothing to Badger or to the number of tasks. All tables'
// entries of one shard lie together. No journal may be trimmed meanwhile.
func (p *Pin) Snapshot(ctx context.Context, to io.Writer) error {
	w, err := newSnapshotWriter(ctx, to, p)
	for shard := 0; shard < Shards && err == nil; shard++ {
		err = w.writeShard(p, shard)
	}
	for _, table := range w.tables {
		err = cmp.Or(err, p.checkSize(table, w.sizes[table]))
	}
	if err != nil {
		return err
	}
	return w.finish(p)
}

// Export is one worker's part of a cluster's snapshot, while it is being written.
//
// Its journals are as of the batch at which it began, and each shard is as of that
// batch or a later one, so it keeps the old values of one shard at most, however long it takes.
// Deltas hold absolute values: replaying all that follow that batch makes it exact.
type Export struct{ pin *Pin }

// Export begins one at the head batch. The caller must release it.
func (s *Store) Export() (Export, error) {
	pin, err := s.PinJournals()
	return Export{pin}, err
}

// Release ends the export.
func (e Export) Release() { e.pin.Release() }

// Write writes the export in the frames of a snapshot, for [Assemble]. It may be repeated.
func (e Export) Write(ctx context.Context, to io.Writer) error {
	w, err := newSnapshotWriter(ctx, to, e.pin)
	if err != nil {
		return err
	}
	for shard := range Shards {
		now, err := e.pin.store.addPin(&Pin{shards: Range{First: shard, End: shard + 1}})
		if err != nil {
			return err
		}
		err = w.writeShard(now, shard)
		now.Release()
		if err != nil {
			return err
		}
	}
	return w.finish(e.pin)
}

type snapshotWriter struct {
	ctx    context.Context
	frames *frame.Writer
	body   []byte
	tables []string
	// sizes has the bytes of each table's pairs so far.
	sizes map[string]int64
}

// newSnapshotWriter writes the head of a pin.
func newSnapshotWriter(ctx context.Context, to io.Writer, p *Pin) (*snapshotWriter, error) {
	w := &snapshotWriter{ctx: ctx, frames: frame.NewWriter(to), tables: p.Tables(), sizes: map[string]int64{}}
	return w, w.frames.Write(frame.Head, p.head.portable().encode())
}

func (w *snapshotWriter) writeShard(p *Pin, shard int) error {
	for _, table := range w.tables {
		err := p.scanShard(table, shard, 0, func(keys, values *batch.Column) error {
			w.body = codec.AppendBytes(append(w.body[:0], byte(shard)), []byte(table))
			start := len(w.body)
			for row := range keys.Len() {
				w.body = codec.AppendPair(w.body, keys.Bytes(row), values.Bytes(row), true)
			}
			w.sizes[table] += int64(len(w.body) - start)
			return cmp.Or(w.ctx.Err(), w.frames.Write(frame.Shard, w.body))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// finish writes the journals of a pin, and ends the snapshot.
func (w *snapshotWriter) finish(p *Pin) error {
	for _, journal := range p.Journals() {
		err := p.Journal(journal, func(txid uint64, data []byte) error {
			w.body = codec.AppendBytes(w.body[:0], []byte(journal))
			w.body = codec.AppendNumbers(w.body, txid)
			w.body = append(w.body, data...)
			return cmp.Or(w.ctx.Err(), w.frames.Write(frame.Journal, w.body))
		})
		if err != nil {
			return err
		}
	}
	if err := p.check(); err != nil {
		return err
	}
	if err := w.frames.Write(frame.End, nil); err != nil {
		return err
	}
	return w.frames.Flush()
}

// portable returns the head without what depends on how this store has laid its logs out.
func (h *head) portable() *head {
	next := &head{epoch: h.epoch, batch: h.batch, record: h.record, logs: map[string]logState{}}
	for _, name := range h.names(tablePrefix) {
		next.logs[tableLog(name)] = logState{live: h.logs[tableLog(name)].live}
	}
	for _, name := range h.names(journalPrefix) {
		l := h.logs[journalLog(name)]
		next.logs[journalLog(name)] = logState{logged: l.logged, trimmed: l.trimmed, acked: l.acked, bookmark: l.bookmark}
	}
	return next
}
