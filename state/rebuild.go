package state

import (
	"bytes"
	"context"
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/state/internal/kv"
)

// rebuilder fills a new store from a snapshot's frames. Tables go straight into
// pages, so a restored store has no log to replay.
type rebuilder struct {
	store *Store
	// wanted is the snapshot's head.
	wanted *head
	share  Share
	// exact is set when the tables are all of one batch, and have the sizes in wanted.
	exact bool
	w     *kv.Writer

	// seq counts the frames of tables, each of which stands for a log entry that is never written.
	seq      uint64
	journals map[string]span
	// entry has the deltas of the newest log entry of a journal, and txid its batch.
	entry []Delta
	txid  uint64
}

func (r *rebuilder) build(dir string, fill func(*rebuilder) error) error {
	s, err := Open(dir, Options{Memory: restoreMemory})
	if err != nil {
		return err
	}
	r.store, r.w, r.journals = s, s.db.Writer(), map[string]span{}
	if err = fill(r); err == nil {
		err = r.finish()
	}
	if err != nil {
		s.closed.Store(true) // nothing of it is worth any upkeep
		return errors.Join(err, s.db.Close(), s.folder.close())
	}
	return s.Close()
}

// add takes in the frames that follow a head.
func (r *rebuilder) add(ctx context.Context, frames *frameReader) error {
	for _, name := range r.wanted.names(tableLog("")) {
		if err := r.store.Table(name).openShards(span{}); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		kind, body, err := frames.next()
		switch {
		case err != nil:
		case kind == frameShard:
			err = r.addPairs(decoder{rest: body})
		case kind == frameJournal:
			err = r.addEntry(decoder{rest: body})
		case kind == frameEnd:
			return frames.end()
		default:
			err = badSnapshot("it has a frame of the unknown kind %q", kind)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *rebuilder) addPairs(d decoder) error {
	shard, name := d.take(1), string(d.bytes())
	if !d.failed && !r.share.Has(int(shard[0])) {
		return nil
	}
	r.seq++
	if _, known := r.wanted.logs[tableLog(name)]; d.failed || !known || !r.store.Table(name).shards[shard[0]].replay(r.seq, d.rest) {
		return badSnapshot("a frame of table %q is malformed", name)
	}
	return r.store.relieve()
}

func (r *rebuilder) addEntry(d decoder) error {
	if !r.share.Has(0) {
		return nil
	}
	log, txid := journalLog(string(d.bytes())), d.number()
	if _, known := r.wanted.logs[log]; d.failed || !known || !d.more() || txid > r.wanted.batch.Txid {
		return badSnapshot("a frame of %q is malformed", log)
	}
	l := r.journals[log]
	if len(r.entry) == 0 || r.entry[0].Name != log || r.txid != txid {
		r.entry, r.txid = nil, txid
		l.last++
	}
	id := stagedID{BatchID{Txid: txid}, Delta{Name: log, Task: len(r.entry), Size: int64(len(d.rest)), Checksum: xxh3.Hash(d.rest)}}
	r.entry, l.logged = append(r.entry, id.delta), l.logged+id.delta.Size
	r.journals[log] = l
	if err := id.write(r.w, bytes.Clone(d.rest), true); err != nil {
		return err
	}
	key := logKey(log, l.last)
	r.w.Set(key, encodeLogEntry(key, id.batch, r.entry))
	return nil
}

func (r *rebuilder) finish() error {
	s, h, tables := r.store, r.wanted, r.wanted.names(tableLog(""))
	for _, name := range h.names(journalLog("")) {
		log := journalLog(name)
		got, want := r.journals[log], h.logs[log]
		if got.logged != want.logged {
			return badSnapshot("it has %d bytes of %s, and should have %d", got.logged, log, want.logged)
		}
		if want.acked.entries > got.last || want.acked.bytes > got.logged {
			return badSnapshot("more of %s is acknowledged than it holds", log)
		}
		got.trimmed, got.acked = want.trimmed, want.acked
		h.logs[log] = got
	}
	for _, name := range tables {
		live := h.logs[tableLog(name)].live
		h.logs[tableLog(name)] = span{floor: r.seq, last: r.seq, live: live, folded: live}
	}
	h.serial = s.head.Load().serial + 1
	if err := s.writeHead(r.w, h, nil); err != nil {
		return err
	}
	h = h.successor()
	for _, name := range tables {
		t := s.Table(name)
		t.recovered.Store(true) // so that this fold brings every shard up to the floor
		if err := t.foldAll(); err != nil {
			return err
		}
		_, size := t.folded()
		if r.exact && size != h.logs[t.log].live {
			return badSnapshot("it has %d bytes of %s, and should have %d", size, t.log, h.logs[t.log].live)
		}
		h.logs[t.log] = span{floor: r.seq, last: r.seq, live: size, folded: size}
	}
	return s.writeHead(r.w, h, nil)
}
