package recordbatch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/galestream/gale/batch"
)

// Aborted is a transaction that a fetch response lists as aborted. The broker
// sends its records all the same.
type Aborted struct {
	Producer int64
	// First is the offset of its first record, which may precede the response.
	First int64
}

// transactions follows which producers are inside an aborted transaction.
type transactions struct {
	// ahead has those that have yet to begin, in order.
	ahead    []Aborted
	aborting map[int64]bool
}

func newTransactions(aborted []Aborted) transactions {
	slices.SortFunc(aborted, func(a, b Aborted) int { return cmp.Compare(a.First, b.First) })
	return transactions{ahead: aborted, aborting: map[int64]bool{}}
}

// committed reports whether a batch holds committed records. It must be given
// every batch, in order; giving it the same one again changes nothing.
func (t *transactions) committed(h *header, body []byte) (bool, error) {
	for len(t.ahead) > 0 && t.ahead[0].First <= h.last {
		t.aborting[t.ahead[0].Producer] = true
		t.ahead = t.ahead[1:]
	}
	if h.count == 0 {
		return false, nil
	}
	if !h.is(control) {
		return !h.is(transactional) || !t.aborting[h.producer], nil
	}
	// A marker's key is its version and its type, two bytes each.
	const abort = 0
	var marker batch.Record
	if _, ok := readRecord(body, 0, h, &marker); !ok || marker.Key.Len < 4 {
		return false, h.malformed(errors.New("its transaction marker cannot be read"))
	}
	if binary.BigEndian.Uint16(body[marker.Key.Start+2:]) == abort {
		delete(t.aborting, h.producer)
	}
	return false, nil
}
