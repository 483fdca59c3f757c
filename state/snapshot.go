package state

import (
	"cmp"
	"context"
	"io"

	"github.com/galestream/gale/batch"
)

// Snapshot writes the commit record, every table and every journal as of the pin,
// in a form that owes nothing to Badger or to the number of tasks. All tables'
// entries of one shard lie together. No journal may be trimmed meanwhile.
func (p *Pin) Snapshot(ctx context.Context, w io.Writer) error {
	f, sizes := newFrameWriter(w), map[string]int64{}
	err := f.write(frameHead, p.head.portable().encode())
	for shard := 0; shard < Shards && err == nil; shard++ {
		err = p.writeShard(ctx, f, p.Tables(), shard, sizes)
	}
	for _, table := range p.Tables() {
		err = cmp.Or(err, p.checkSize(table, sizes[table]))
	}
	if err != nil {
		return err
	}
	return p.writeJournals(ctx, f)
}

// writeShard adds the bytes of each table's pairs to sizes.
func (p *Pin) writeShard(ctx context.Context, f *frameWriter, tables []string, shard int, sizes map[string]int64) error {
	for _, table := range tables {
		err := p.ScanPart(table, shard, Shards, func(keys, values *batch.Column) error {
			f.body = appendBytes(append(f.body[:0], byte(shard)), []byte(table))
			start := len(f.body)
			for row := range keys.Len() {
				f.body = appendPair(f.body, keys.Bytes(row), values.Bytes(row), true)
			}
			sizes[table] += int64(len(f.body) - start)
			return cmp.Or(ctx.Err(), f.write(frameShard, f.body))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// writeJournals also ends the snapshot.
func (p *Pin) writeJournals(ctx context.Context, f *frameWriter) error {
	for _, journal := range p.Journals() {
		err := p.Journal(journal, func(txid uint64, data []byte) error {
			f.body = append(appendNumbers(appendBytes(f.body[:0], []byte(journal)), txid), data...)
			return cmp.Or(ctx.Err(), f.write(frameJournal, f.body))
		})
		if err != nil {
			return err
		}
	}
	if err := f.write(frameEnd, nil); err != nil {
		return err
	}
	return f.w.Flush()
}

// portable returns the head without what depends on how this store has laid its logs out.
func (h *head) portable() *head {
	next := &head{epoch: h.epoch, batch: h.batch, record: h.record, logs: map[string]span{}}
	for _, name := range h.names(tableLog("")) {
		next.logs[tableLog(name)] = span{live: h.logs[tableLog(name)].live}
	}
	for _, name := range h.names(journalLog("")) {
		l := h.logs[journalLog(name)]
		next.logs[journalLog(name)] = span{logged: l.logged, trimmed: l.trimmed, acked: l.acked}
	}
	return next
}
