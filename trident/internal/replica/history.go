package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/state"
)

// history is the log, decoded. Its checkpoint is zero if it has none.
type history struct {
	checkpoint entry
	entries    []entry
}

func readHistory(ctx context.Context, log provider.Log) (h history, _ error) {
	checkpoint, entries, err := log.Read(ctx)
	if err != nil {
		return h, err
	}
	h.checkpoint, err = decodeEntry(checkpoint)
	if err != nil {
		return h, err
	}
	for _, stored := range entries {
		e, err := decodeEntry(stored)
		if err != nil {
			return h, err
		}
		if before := h.newest().txid(); e.txid() != before && e.txid() != before+1 {
			return h, fmt.Errorf("%w: in its log txid %d follows txid %d", state.ErrLost, e.txid(), before)
		}
		h.entries = append(h.entries, e)
	}
	return h, nil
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
			batches = append(batches, e)
			txid = e.txid()
		}
	}
	return batches
}

// sources returns which of so many workers had any of a share.
func sources(share state.Share, workers int) []int {
	return lo.Filter(lo.Range(workers), func(worker, _ int) bool { return share.Overlaps(state.Share{Worker: worker, Workers: workers}) })
}
