package state

import (
	"bytes"
	"maps"
	"slices"
	"strings"
)

// head is the root of everything stored. It never changes once it is in place.
type head struct {
	serial uint64 // counts the heads written
	epoch  uint64
	batch  BatchID
	listed uint64 // a digest of the batch's deltas, to recognise a repeated commit
	record []byte
	logs   map[string]span
	// unsynced is set if a journal's acked has moved since this serial was written.
	unsynced bool
}

// span describes the log of one table or journal. The log has an entry for
// each commit that changed it, and an entry's number is its seq. Since each log
// is retired by itself, a table that no task owns holds nothing else back.
type span struct {
	// Entries floor+1 to last are stored, and every shard is folded up to floor at least.
	floor, last uint64
	logged      int64  // the bytes of those entries' deltas
	live        int64  // the bytes of the table's pairs as of last
	folded      int64  // the bytes of the table's pages when the floor last rose
	trimmed     uint64 // the txid of a journal's entry at the floor
	acked       acked
}

// acked measures the entries just above a journal's floor that its reader has
// acknowledged. It is zero if there are none.
type acked struct {
	entries uint64
	bytes   int64
	txid    uint64 // of the newest
}

// ackedName stands in a head where a log's name would, before the acked of the log just named.
const ackedName = "acked"

func (h *head) public() Head {
	return Head{Epoch: h.epoch, Batch: h.batch, Record: bytes.Clone(h.record)}
}

func (h *head) successor() *head {
	next := *h
	next.serial++
	next.unsynced = false
	next.logs = make(map[string]span, len(h.logs))
	maps.Copy(next.logs, h.logs)
	return &next
}

func (h *head) encode() []byte {
	b := appendNumbers(nil, h.epoch, h.listed)
	b = appendBytes(appendBatchID(b, h.batch), h.record)
	for _, name := range slices.Sorted(maps.Keys(h.logs)) {
		l := h.logs[name]
		b = appendNumbers(appendBytes(b, []byte(name)), l.floor, l.last, uint64(l.logged), uint64(l.live), uint64(l.folded), l.trimmed)
		if l.acked != (acked{}) {
			b = appendNumbers(appendBytes(b, []byte(ackedName)), l.acked.entries, uint64(l.acked.bytes), l.acked.txid)
		}
	}
	return b
}

func decodeHead(serial uint64, body []byte) (_ *head, ok bool) {
	d := decoder{rest: body}
	h := &head{serial: serial, epoch: d.number(), listed: d.number(), batch: d.batchID(), logs: map[string]span{}}
	if record := d.bytes(); len(record) > 0 {
		h.record = record
	}
	var log string
	var l span
	for d.more() {
		name := string(d.bytes())
		if name == ackedName {
			l.acked = acked{entries: d.number(), bytes: d.size(), txid: d.number()}
		} else {
			log = name
			l = span{floor: d.number(), last: d.number(), logged: d.size(), live: d.size(), folded: d.size(), trimmed: d.number()}
		}
		h.logs[log] = l
	}
	return h, !d.failed
}

func (h *head) names(prefix string) (names []string) {
	for _, log := range slices.Sorted(maps.Keys(h.logs)) {
		if name, ok := strings.CutPrefix(log, prefix); ok {
			names = append(names, name)
		}
	}
	return names
}
