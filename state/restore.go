package state

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/delta"
	"github.com/galestream/gale/state/internal/folder"
	"github.com/galestream/gale/state/internal/frame"
	"github.com/galestream/gale/state/internal/kv"
)

// restoreMemory is the budget for the entries that are not yet in pages.
const restoreMemory = 32 << 20

// Restore makes a store in dir, which must be missing or empty, from what
// [Pin.Snapshot] wrote. The store gets the commit record that rewrite returns for
// the snapshot's. After an error, such as ErrSnapshot or ErrFormat, nothing is left.
func Restore(ctx context.Context, dir string, from io.Reader, rewrite func(record []byte) ([]byte, error)) error {
	if err := folder.CheckVacant(dir); err != nil {
		return err
	}
	frames, wanted, err := openSnapshot(from)
	if err != nil {
		return err
	}
	wanted.record, err = rewrite(wanted.record)
	if err != nil {
		return err
	}
	r := &restorer{wanted: wanted, exact: true}
	return r.build(dir, func() error { return r.add(ctx, frames) })
}

// Assemble is Restore for a share of what several workers exported. It calls parts,
// which passes each export that has any of the share to add. The store's head is the
// batch at which they began, and it is exact once all later ones have been replayed.
func Assemble(ctx context.Context, dir string, share Share, at BatchID, record []byte, parts func(add func(io.Reader) error) error) error {
	if err := folder.CheckVacant(dir); err != nil {
		return err
	}
	r := &restorer{wanted: &head{epoch: at.Attempt.Epoch, batch: at, record: record, logs: map[string]logState{}}, share: share}
	add := func(from io.Reader) error {
		frames, part, err := openSnapshot(from)
		if err != nil {
			return err
		}
		for log, l := range part.logs {
			if share.hasJournals() || strings.HasPrefix(log, tablePrefix) {
				r.wanted.logs[log] = l
			}
		}
		return r.add(ctx, frames)
	}
	return r.build(dir, func() error { return parts(add) })
}

func openSnapshot(from io.Reader) (*frame.Reader, *head, error) {
	frames, err := frame.NewReader(from)
	if err != nil {
		return nil, nil, err
	}
	kind, body, err := frames.Next()
	if err != nil {
		return nil, nil, err
	}
	h, ok := decodeHead(0, slices.Clone(body))
	if !ok || kind != frame.Head || !bytes.Equal(body, h.portable().encode()) {
		return nil, nil, frame.Unusable("its head is malformed")
	}
	return frames, h, nil
}

// restorer fills a new store from a snapshot's frames. Tables go straight into
// pages, so a restored store has no log to replay.
type restorer struct {
	store *Store
	// wanted is the snapshot's head.
	wanted *head
	share  Share
	// exact is set when the tables are all of one batch, and have the sizes in wanted.
	exact bool
	w     *kv.Writer

	// seq counts the frames of tables, each of which stands for a log entry that is never written.
	seq uint64
	// journals has what each holds so far, and newest the txid of its last batch.
	journals map[string]logState
	newest   map[string]uint64
	// batch has the entries of the journal and txid at hand, or is nil.
	batch *delta.Writer
}

// build makes a store in dir of what fill adds.
func (r *restorer) build(dir string, fill func() error) error {
	return folder.Build(dir, func(dir string) error {
		s, err := Open(dir, Options{Memory: restoreMemory})
		if err != nil {
			return err
		}
		r.store = s
		r.w = s.db.Writer()
		r.journals = map[string]logState{}
		r.newest = map[string]uint64{}
		err = fill()
		if err == nil {
			err = r.finish()
		}
		if err == nil {
			return s.Close()
		}
		if r.batch != nil {
			r.batch.Close()
		}
		s.closed.Store(true) // nothing of it is worth a flush
		return errors.Join(err, s.db.Close(), s.folder.Close())
	})
}

// add takes in the frames that follow a head.
func (r *restorer) add(ctx context.Context, frames *frame.Reader) error {
	for _, name := range r.wanted.names(tablePrefix) {
		if err := r.store.Table(name).openShards(logState{}); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		kind, body, err := frames.Next()
		if err != nil {
			return err
		}
		switch kind {
		case frame.Shard:
			err = r.addPairs(codec.Decoder{Rest: body})
		case frame.Journal:
			err = r.addEntry(codec.Decoder{Rest: body})
		case frame.End:
			return frames.CheckEnd()
		default:
			err = frame.Unusable("it has a frame of the unknown kind %q", kind)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *restorer) addPairs(d codec.Decoder) error {
	shard := d.Take(1)
	name := string(d.Bytes())
	if !d.Failed && !r.share.Has(int(shard[0])) {
		return nil
	}
	r.seq++
	_, known := r.wanted.logs[tableLog(name)]
	if d.Failed || !known || !r.store.Table(name).shards[shard[0]].replay(r.seq, d.Rest) {
		return frame.Unusable("a frame of table %q is malformed", name)
	}
	return r.store.evict()
}

func (r *restorer) addEntry(d codec.Decoder) error {
	if !r.share.hasJournals() {
		return nil
	}
	log := journalLog(string(d.Bytes()))
	txid := d.Number()
	_, known := r.wanted.logs[log]
	continues := r.batch != nil && r.batch.Ref().Log == log && r.batch.Ref().Batch.Txid == txid
	inOrder := continues || r.newest[log] < txid && txid <= r.wanted.batch.Txid
	if d.Failed || !known || !d.More() || !inOrder {
		return frame.Unusable("a frame of %q is malformed", log)
	}
	if !continues {
		if err := r.finishBatch(); err != nil {
			return err
		}
		r.batch = delta.NewWriter(r.store.db, log, BatchID{Txid: txid})
		r.newest[log] = txid
	}
	_, err := r.batch.Append(d.Rest, delta.Checksum(d.Rest))
	return err
}

// finishBatch adds the entries at hand to their journal's log.
func (r *restorer) finishBatch() error {
	if r.batch == nil {
		return nil
	}
	if err := delta.Finish(r.store.db, r.w, r.batch); err != nil {
		return err
	}
	ref := r.batch.Ref()
	r.batch = nil
	l := r.journals[ref.Log]
	l.last++
	l.logged += ref.Size
	r.journals[ref.Log] = l
	delta.WriteLogEntry(r.w, l.last, ref)
	return r.w.Spill()
}

func (r *restorer) finish() error {
	if err := r.finishJournals(); err != nil {
		return err
	}
	s := r.store
	h := r.wanted
	tables := h.names(tablePrefix)
	for _, name := range tables {
		h.logs[tableLog(name)] = r.tableOfSize(h.logs[tableLog(name)].live)
	}
	h.serial = s.head.Load().serial + 1
	if err := s.writeHead(r.w, h, nil); err != nil {
		return err
	}
	h = h.successor()
	for _, name := range tables {
		t := s.Table(name)
		t.recovered.Store(true) // so that this flush brings every shard up to the floor
		if err := t.flushAll(); err != nil {
			return err
		}
		_, size := t.flushed()
		if r.exact && size != h.logs[t.log].live {
			return frame.Unusable("it has %d bytes of %s, and should have %d", size, t.log, h.logs[t.log].live)
		}
		h.logs[t.log] = r.tableOfSize(size)
	}
	return s.writeHead(r.w, h, nil)
}

func (r *restorer) tableOfSize(size int64) logState {
	return logState{floor: r.seq, last: r.seq, live: size, paged: size}
}

// finishJournals checks the journals against the snapshot's head, and puts their logs into it.
func (r *restorer) finishJournals() error {
	if err := r.finishBatch(); err != nil {
		return err
	}
	for _, name := range r.wanted.names(journalPrefix) {
		log := journalLog(name)
		got := r.journals[log]
		want := r.wanted.logs[log]
		if got.logged != want.logged {
			return frame.Unusable("it has %d bytes of %s, and should have %d", got.logged, log, want.logged)
		}
		if want.acked.entries > got.last || want.acked.bytes > got.logged {
			return frame.Unusable("more of %s is acknowledged than it holds", log)
		}
		got.trimmed = want.trimmed
		got.acked = want.acked
		got.bookmark = want.bookmark
		r.wanted.logs[log] = got
	}
	return nil
}
