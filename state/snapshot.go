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
	f, tables := newFrameWriter(w), p.Tables()
	if err := f.write(frameHead, p.head.portable().encode()); err != nil {
		return err
	}
	var body []byte
	sizes := make([]int64, len(tables))
	for shard := range Shards {
		for i, table := range tables {
			err := p.ScanPart(table, shard, Shards, func(keys, values *batch.Column) error {
				body = appendBytes(append(body[:0], byte(shard)), []byte(table))
				start := len(body)
				for row := range keys.Len() {
					body = appendPair(body, keys.Bytes(row), values.Bytes(row), true)
				}
				sizes[i] += int64(len(body) - start)
				return cmp.Or(ctx.Err(), f.write(frameShard, body))
			})
			if err != nil {
				return err
			}
		}
	}
	for i, table := range tables {
		if err := p.checkSize(table, sizes[i]); err != nil {
			return err
		}
	}
	for _, journal := range p.Journals() {
		err := p.Journal(journal, func(txid uint64, data []byte) error {
			body = append(appendNumbers(appendBytes(body[:0], []byte(journal)), txid), data...)
			return cmp.Or(ctx.Err(), f.write(frameJournal, body))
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
		next.logs[journalLog(name)] = span{logged: l.logged, trimmed: l.trimmed}
	}
	return next
}
