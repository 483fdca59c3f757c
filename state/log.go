package state

import "github.com/galestream/gale/state/internal/kv"

func logKey(log string, seq uint64) []byte {
	return appendFixed(appendName([]byte{kindLog}, log), seq)
}

// encodeLogEntry lists the deltas that one commit added to one log.
func encodeLogEntry(key []byte, id BatchID, deltas []Delta) []byte {
	b := appendBatchID(nil, id)
	for _, d := range deltas {
		b = appendNumbers(b, uint64(d.Task), uint64(d.Size), d.Checksum)
	}
	return seal(key, b)
}

func decodeLogEntry(log string, key, sealed []byte) (deltas []stagedID, ok bool) {
	d := unseal(key, sealed)
	for id := d.batchID(); d.more(); {
		deltas = append(deltas, stagedID{id, Delta{Name: log, Task: int(d.number()), Size: d.size(), Checksum: d.number()}})
	}
	return deltas, !d.failed && len(deltas) > 0
}

func (s *Store) readLogEntry(r *kv.Reader, log string, seq uint64) ([]stagedID, error) {
	key := logKey(log, seq)
	sealed, found, err := r.Get(nil, key)
	if err != nil {
		return nil, err
	} else if !found {
		return nil, s.corrupt("entry %d in the log of %s is missing", seq, log)
	}
	deltas, ok := decodeLogEntry(log, key, sealed)
	if !ok {
		return nil, s.corrupt("entry %d in the log of %s fails its checksum", seq, log)
	}
	return deltas, nil
}

// eachDelta calls fn, with no lock held, for each delta in one entry of a log.
// It reads each into the memory that buffer returns.
func (s *Store) eachDelta(log string, seq uint64, buffer func() []byte, fn func(txid uint64, data []byte) error) error {
	r := s.db.Reader()
	defer r.Close()
	deltas, err := s.readLogEntry(r, log, seq)
	if err != nil {
		return err
	}
	for _, id := range deltas {
		data, err := s.readDelta(r, buffer(), id)
		r.Close() // fn may take long
		if err != nil {
			return err
		}
		if err := fn(id.batch.Txid, data); err != nil {
			return err
		}
	}
	return nil
}
