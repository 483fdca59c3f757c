package trident

import (
	"sync/atomic"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
)

// pins pins a store's last batch together with its time, which decides
// what windows a read shows.
type pins struct {
	store *state.Store
	// last saves decoding the commit record for every read of a batch.
	last atomic.Pointer[coordinator.Record]
}

// snapshot is a pinned batch and its commit record, which is zero before the first commit.
type snapshot struct {
	*state.Pin
	record *coordinator.Record
}

func (s snapshot) txid() uint64 { return s.record.Batch.Txid }

func (p *pins) pin() (*state.Pin, coordinator.Time, error) {
	s, err := p.snapshot()
	if err != nil {
		return nil, coordinator.Time{}, err
	}
	return s.Pin, s.record.Time, nil
}

func (p *pins) snapshot() (snapshot, error) {
	pin, err := p.store.Pin()
	if err != nil {
		return snapshot{}, err
	}
	head, record := pin.Head(), p.last.Load()
	if head.Batch.Txid == 0 {
		return snapshot{pin, new(coordinator.Record)}, nil
	}
	if record == nil || record.Batch.Txid != head.Batch.Txid {
		decoded, err := coordinator.DecodeRecord(head.Record)
		if err != nil {
			pin.Release()
			return snapshot{}, err
		}
		record = &decoded
		p.last.Store(record)
	}
	return snapshot{pin, record}, nil
}
