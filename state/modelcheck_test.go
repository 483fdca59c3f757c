package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/galestream/gale/state/internal/codec"
)

// loadAndCheck loads the changed keys, some of them twice, and compares what it gets with old.
func loadAndCheck(part *Part, id, previous BatchID, changes, old pairs) (*Touched, error) {
	keys := slices.Sorted(maps.Keys(changes))
	chunks := [][]string{keys[:len(keys)*2/3], nil, keys[len(keys)/3:]}
	touched, err := part.Load(id, previous, []Keys{keysOf(chunks[0]...), keysOf(), keysOf(chunks[2]...)})
	if err != nil {
		return nil, err
	}
	if touched.Keys.Len() != len(keys) {
		return nil, fmt.Errorf("Load found %d distinct keys, want %d", touched.Keys.Len(), len(keys))
	}
	for c, chunk := range chunks {
		for i, key := range chunk {
			g := int(touched.Groups[c][i])
			want, had := old[key]
			if string(touched.Keys.Bytes(g)) != key || touched.Values.IsNull(g) == had || string(touched.Values.Bytes(g)) != want {
				return nil, fmt.Errorf("Load gave %q = %.20q, want %q = %.20q", touched.Keys.Bytes(g), touched.Values.Bytes(g), key, want)
			}
		}
	}
	return touched, nil
}

func (p pairs) within(shards Range) pairs {
	own := pairs{}
	for key, value := range p {
		if shards.Has(ownerOf(key, Shards)) {
			own[key] = value
		}
	}
	return own
}

// stageAndCheck is stage for the part's share of the changes, with the checks of loadAndCheck.
func stageAndCheck(part *Part, id, previous BatchID, changes, old pairs) error {
	own := changes.within(part.Shards())
	keys := keysOf(own.keys()...)
	for slice := range part.Slices([]Keys{keys}) {
		sliced, _ := keys.in(slice)
		some := pairs{}
		for i := range sliced.Hashes {
			some[string(sliced.Keys.Bytes(i))] = ""
		}
		touched, err := loadAndCheck(part, id, previous, some, old)
		if err != nil {
			return err
		}
		if _, err := part.Stage(valuesFor(touched.Keys, own)); err != nil {
			return err
		}
	}
	return part.AwaitFlush()
}

// checkStaged compares a part's scan with what the table is to hold once the attempt commits.
func checkStaged(part *Part, id BatchID, want pairs) error {
	got := pairs{}
	if err := part.Scan(id, got.addNew); err != nil {
		return err
	}
	if want := want.within(part.Shards()); !maps.Equal(got, want) {
		return fmt.Errorf("the part's scan in %v has %d keys and differs from the model's %d", id, len(got), len(want))
	}
	return nil
}

// read checks lookups and scans while batches run.
func (m *model) read(ctx context.Context, s *Store, rng *rand.Rand) error {
	for ctx.Err() == nil {
		var err error
		runtime.Gosched() // or it would starve the batches on a small machine
		if rng.IntN(3000) > 0 {
			err = m.checkGet(s, pick(rng, modelTables...), modelKey(rng.IntN(modelKeys)))
		} else if pin, pinErr := s.Pin(); pinErr != nil {
			err = pinErr
		} else {
			err = m.checkPin(pin)
		}
		if err != nil && !errors.Is(err, errInjected) {
			return err
		}
	}
	return nil
}

func (m *model) checkGet(s *Store, table, key string) error {
	before := s.Head().Batch.Txid
	value, found, txid, err := s.Table(table).Get([]byte(key))
	if err != nil {
		return err
	}
	if txid < before {
		return fmt.Errorf("Get read batch %d after %d was committed", txid, before)
	}
	if want, had := m.version(txid).tables[table][key]; found != had || string(value) != want {
		return fmt.Errorf("Get(%q) at %d = %.20q, %v; want %.20q, %v", key, txid, value, found, want, had)
	}
	return nil
}

// checkPin compares all that a pin shows with its version, and releases it.
func (m *model) checkPin(pin *Pin) error {
	defer pin.Release()
	head := pin.Head()
	if head.Batch.Txid > 0 && string(head.Record) != head.Batch.String() {
		return fmt.Errorf("%v has the record %q", head.Batch, head.Record)
	}
	want := m.version(head.Batch.Txid)
	for _, table := range modelTables {
		got, err := scan(pin, table)
		if err != nil {
			return err
		}
		if !maps.Equal(got, want.tables[table]) {
			return fmt.Errorf("the scan of %q at %v has %d keys and differs from the model's %d", table, head.Batch, len(got), len(want.tables[table]))
		}
		var live int64
		for key, value := range got {
			live += int64(len(codec.AppendPair(nil, []byte(key), []byte(value), true)))
		}
		if stored := pin.head.logs[tableLog(table)].live; stored != live {
			return fmt.Errorf("the head says that %q has %d live bytes, want %d", table, stored, live)
		}
	}
	got, err := journal(pin, "a")
	if err == nil && !slices.Equal(got, want.journal) {
		err = fmt.Errorf("the journal at %v is %q, want %q", head.Batch, got, want.journal)
	}
	return err
}

// checkNothingIsStranded flushes everything, after which Badger must hold only the listed pages and the journal.
func (m *model) checkNothingIsStranded() {
	m.close()
	m.open()
	must(m.t, m.stopReader())
	pages := 0
	for _, name := range modelTables {
		j := &job{t: m.t, store: m.store, part: m.store.Table(name).Part(0, 1)}
		must(m.t, j.part.table.ready())
		j.flushAll()
		pages += j.pageChunks()
	}
	batches := int(m.store.head.Load().logs[journalLog("a")].last)
	want := map[byte]int{
		codec.KindPage: pages, codec.KindOrphans: 0, codec.KindDelta: batches, codec.KindLog: batches,
	}
	for kind, n := range want {
		if got := len(storedKeys(m.t, m.store, kind)); got != n {
			m.t.Errorf("Badger has %d keys of kind %c, want %d", got, kind, n)
		}
	}
	if memory := m.store.hotBytes.Load(); memory != 0 {
		m.t.Errorf("the hot tables count %d bytes after everything is evicted", memory)
	}
}
