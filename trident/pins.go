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

func (p *pins) pin() (pin *state.Pin, at coordinator.Time, err error) {
	if pin, err = p.store.Pin(); err != nil {
		return nil, at, err
	}
	head, record := pin.Head(), p.last.Load()
	if head.Batch.Txid == 0 {
		return pin, at, nil
	}
	if record == nil || record.Batch.Txid != head.Batch.Txid {
		decoded, err := coordinator.DecodeRecord(head.Record)
		if err != nil {
			pin.Release()
			return nil, at, err
		}
		record = &decoded
		p.last.Store(record)
	}
	return pin, record.Time, nil
}
