package trident

import (
	"context"
	"sync/atomic"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/replica"
	tables "github.com/galestream/gale/trident/internal/table"
)

// pins pins a job's last batch together with its time, which decides
// what windows a read shows.
type pins struct {
	// One of these is set.
	store  *state.Store
	member *member
	// last saves decoding the commit record for every read of a batch.
	last atomic.Pointer[protocol.Record]
}

// snapshot is a pinned batch and its commit record, which is zero before the first commit.
type snapshot struct {
	tables.Pin
	record *protocol.Record
}

func (s snapshot) txid() uint64 { return s.record.Batch.Txid }

func (s snapshot) scan(table string, f func(keys, values *batch.Column) error) error {
	return s.ScanPart(table, 0, 1, f)
}

func (p *pins) snapshot(ctx context.Context) (snapshot, error) {
	if p.member != nil {
		return p.onCluster(ctx, 0)
	}
	pin, err := p.store.Pin()
	if err != nil {
		return snapshot{}, err
	}
	return p.withRecord(pin)
}

// onCluster pins the newest batch, or one that another worker has pinned.
func (p *pins) onCluster(ctx context.Context, txid uint64) (s snapshot, _ error) {
	err := p.member.read(ctx, func(seat *replica.Session) error {
		pin, err := seat.Pin(ctx, txid)
		if err == nil {
			s, err = p.withRecord(pin)
		}
		return err
	})
	return s, err
}

func (p *pins) withRecord(pin tables.Pin) (snapshot, error) {
	head, record := pin.Head(), p.last.Load()
	if head.Batch.Txid == 0 {
		return snapshot{pin, new(protocol.Record)}, nil
	}
	if record == nil || record.Batch.Txid != head.Batch.Txid {
		decoded, err := protocol.DecodeRecord(head.Record)
		if err != nil {
			pin.Release()
			return snapshot{}, err
		}
		record = &decoded
		p.last.Store(record)
	}
	return snapshot{pin, record}, nil
}

// getOnCluster is a function of its own so that a lookup in a single process allocates nothing for it.
func (p *pins) getOnCluster(ctx context.Context, table string, key []byte) (value []byte, found bool, txid uint64, err error) {
	err = p.member.read(ctx, func(seat *replica.Session) (err error) {
		value, found, txid, err = seat.Get(ctx, table, key)
		return err
	})
	return value, found, txid, err
}
