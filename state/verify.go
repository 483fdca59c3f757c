package state

import (
	"context"
	"errors"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/delta"
	"github.com/galestream/gale/state/internal/kv"
)

// maxDamages is how many damaged places Verify names in one table or journal.
const maxDamages = 10

// Checks look into what the store itself takes for opaque bytes. An error from one counts as damage.
type Checks struct {
	Table   func(name string, keys, values *batch.Column) error
	Journal func(name string, txid uint64, data []byte) error
}

// Verify reads every manifest, page, log entry and delta, and returns an ErrCorrupt
// for each that is damaged, up to ten for a table or journal. The error is for
// anything else that stopped it. Nothing may be writing to the store.
func (s *Store) Verify(ctx context.Context, checks Checks) (damage []error, _ error) {
	s.awaitBackground()
	pin, err := s.Pin()
	if err != nil {
		return nil, err
	}
	defer pin.Release()
	v := &verifier{ctx: ctx, pin: pin, checks: checks}
	v.check(s.db.Damage)
	for _, name := range pin.Tables() {
		v.found = 0
		v.table(name)
	}
	for _, name := range pin.Journals() {
		v.found = 0
		v.journal(name)
	}
	return v.damage, v.err
}

type verifier struct {
	ctx    context.Context
	pin    *Pin
	checks Checks

	damage []error
	found  int // in the log at hand
	err    error
}

// check runs one step, unless there is no point in going on, and reports whether it passed.
func (v *verifier) check(step func() error) bool {
	if v.err == nil {
		v.err = v.ctx.Err()
	}
	if v.err != nil || v.found == maxDamages {
		return false
	}
	err := step()
	if errors.Is(err, ErrCorrupt) {
		v.damage = append(v.damage, err)
		v.found++
	} else {
		v.err = err
	}
	return err == nil
}

func (v *verifier) table(name string) {
	s := v.pin.store
	log := v.pin.head.logs[tableLog(name)]
	r := s.db.Reader()
	defer r.Close()
	// Shards of its own make it read the disk, whatever is in memory.
	t := &Table{store: s, log: tableLog(name)}
	flushed := log.last
	for i := range Shards {
		sh := &shard{table: t, number: i}
		if v.check(func() error { return sh.open(r, log) }) {
			flushed = min(flushed, sh.manifest.Load().Seq)
			v.pages(r, sh)
		}
	}
	for seq := log.floor + 1; seq <= log.last; seq++ {
		v.check(func() error {
			if seq > flushed {
				return s.eachBlock(t.log, seq, newBuffer, func(uint64, []byte) error { return nil })
			}
			// Every shard is flushed past it, and a crash may have deleted its deltas already.
			_, err := delta.ReadLogEntry(r, t.log, seq)
			return err
		})
	}
	r.Close()
	if v.found == 0 {
		v.check(func() error { return v.entries(name) })
	}
}

func (v *verifier) pages(r *kv.Reader, sh *shard) {
	for i := range sh.manifest.Load().Pages {
		v.check(func() error {
			_, err := sh.readPage(r, nil, i)
			return err
		})
	}
}

func (v *verifier) entries(table string) error {
	var size int64
	err := v.pin.Scan(table, func(keys, values *batch.Column) error {
		for i := range keys.Len() {
			size += int64(codec.PairSize(len(keys.Bytes(i)), len(values.Bytes(i))))
		}
		if err := v.checks.Table(table, keys, values); err != nil {
			return v.pin.store.db.Corruptf("the rows of table %s do not decode: %v", table, err)
		}
		return v.ctx.Err()
	})
	if err != nil {
		return err
	}
	return v.pin.checkSize(table, size)
}

func (p *Pin) checkSize(table string, size int64) error {
	if live := p.Size(table); size != live {
		return p.store.db.Corruptf("table %s has %d bytes of keys and values, and %d were committed", table, size, live)
	}
	return nil
}

func (v *verifier) journal(name string) {
	s := v.pin.store
	log := v.pin.head.logs[journalLog(name)]
	for seq := log.floor + 1; seq <= log.last; seq++ {
		v.check(func() error {
			return s.eachBlock(journalLog(name), seq, newBuffer, func(txid uint64, data []byte) error {
				if err := v.checks.Journal(name, txid, data); err != nil {
					return s.db.Corruptf("txid %d in journal %s does not decode: %v", txid, name, err)
				}
				return nil
			})
		})
	}
}
