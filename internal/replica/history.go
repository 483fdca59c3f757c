package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// history is the log, decoded. Its checkpoint is zero if it has none.
type history struct {
	checkpoint entry
	entries    []entry
}

func readHistory(ctx context.Context, log core.Log) (h history, _ error) {
	checkpoint, entries, err := log.Read(ctx)
	if err == nil {
		h.checkpoint, err = decodeEntry(checkpoint)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		var e entry
		before := h.newest().txid()
		if e, err = decodeEntry(entries[i]); err == nil && e.txid() != before && e.txid() != before+1 {
			err = fmt.Errorf("%w: in its log txid %d follows txid %d", ErrLost, e.txid(), before)
		}
		h.entries = append(h.entries, e)
	}
	return h, err
}

func (h history) newest() entry { return lo.LastOr(h.entries, h.checkpoint) }

// leadsOnFrom reports whether the log has every batch after a store's head.
func (h history) leadsOnFrom(head state.Head) bool {
	if head.Batch.Txid == 0 {
		return false // nothing says whose the store is, and it has nothing to keep
	}
	own, err := protocol.DecodeRecord(head.Record)
	same := func(e entry) bool { return e.id() == head.Batch && e.record.Incarnation == own.Incarnation }
	return err == nil && (same(h.checkpoint) || slices.ContainsFunc(h.entries, same))
}

// after returns the entries of the batches after a txid.
func (h history) after(txid uint64) (batches []entry) {
	for _, e := range h.entries {
		if e.txid() > txid {
			batches, txid = append(batches, e), e.txid()
		}
	}
	return batches
}

// sources returns which of so many workers had any of a share.
func sources(share state.Share, workers int) []int {
	return lo.Filter(lo.Range(workers), func(worker, _ int) bool { return share.Overlaps(state.Share{Worker: worker, Workers: workers}) })
}

func sizeOf(deltas []state.Delta) int64 {
	return lo.SumBy(deltas, func(d state.Delta) int64 { return d.Size })
}
