package state

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/state/internal/codec"
)

// Head is the newest durable state of the commit protocol.
type Head struct {
	Epoch uint64
	// Batch is the last committed attempt, or zero when there is none.
	Batch BatchID
	// Record is what was committed with Batch.
	Record []byte
}

// head is the root of everything stored. It never changes once it is in place.
type head struct {
	serial uint64 // counts the heads written
	epoch  uint64
	batch  BatchID
	record []byte
	logs   map[string]logState
	// unsynced is set if a journal's acked has moved since this serial was written.
	unsynced bool
}

// logState describes the log of one table or journal. The log has an entry for
// each commit that changed it, and an entry's number is its seq. Since each log
// is truncated by itself, a table that no task owns holds nothing else back.
type logState struct {
	// Entries floor+1 to last are stored, and every shard is flushed up to floor at least.
	floor, last uint64
	logged      int64  // the bytes of those entries' blocks
	live        int64  // the bytes of the table's pairs as of last
	paged       int64  // the bytes of the table's pages when the floor last rose
	trimmed     uint64 // the txid of a journal's entry at the floor
	acked       logPrefix
	bookmark    Bookmark
}

// logPrefix measures the entries just above a journal's floor. It is zero if there are none.
type logPrefix struct {
	entries uint64
	bytes   int64
	txid    uint64 // of the newest
}

// These stand in a head where a log's name would, before that field of the log just named.
const (
	ackedName    = "acked"
	bookmarkName = "bookmark"
)

func (h *head) public() Head {
	return Head{Epoch: h.epoch, Batch: h.batch, Record: bytes.Clone(h.record)}
}

func (h *head) isFollowedBy(id BatchID) bool {
	return id.Attempt.Epoch == h.epoch && id.Txid == h.batch.Txid+1
}

func (h *head) successor() *head {
	next := *h
	next.serial++
	next.unsynced = false
	next.logs = make(map[string]logState, len(h.logs))
	maps.Copy(next.logs, h.logs)
	return &next
}

// after returns the successor in which a batch has committed, with the logs as they were.
func (h *head) after(id BatchID, record []byte) *head {
	next := h.successor()
	next.batch = id
	next.record = append([]byte(nil), record...)
	return next
}

func (h *head) encode() []byte {
	b := codec.AppendNumbers(nil, h.epoch, 0) // only format 1 uses the second number
	b = codec.AppendBatchID(b, h.batch)
	b = codec.AppendBytes(b, h.record)
	for _, name := range slices.Sorted(maps.Keys(h.logs)) {
		l := h.logs[name]
		b = codec.AppendBytes(b, []byte(name))
		b = codec.AppendNumbers(b, l.floor, l.last, uint64(l.logged), uint64(l.live), uint64(l.paged), l.trimmed)
		if l.acked != (logPrefix{}) {
			b = codec.AppendBytes(b, []byte(ackedName))
			b = codec.AppendNumbers(b, l.acked.entries, uint64(l.acked.bytes), l.acked.txid)
		}
		if l.bookmark != (Bookmark{}) {
			b = codec.AppendBytes(b, []byte(bookmarkName))
			b = codec.AppendNumbers(b, l.bookmark.Txid, uint64(l.bookmark.Offset))
		}
	}
	return b
}

func decodeHead(serial uint64, body []byte) (_ *head, ok bool) {
	d := codec.Decoder{Rest: body}
	h := &head{serial: serial, epoch: d.Number(), logs: map[string]logState{}}
	d.Number() // format 1's digest of the batch's deltas
	h.batch = d.BatchID()
	if record := d.Bytes(); len(record) > 0 {
		h.record = record
	}
	var log string
	var l logState
	for d.More() {
		switch name := string(d.Bytes()); name {
		case ackedName:
			l.acked = logPrefix{entries: d.Number(), bytes: d.Size(), txid: d.Number()}
		case bookmarkName:
			l.bookmark = Bookmark{Txid: d.Number(), Offset: d.Size()}
		default:
			log = name
			l = logState{floor: d.Number(), last: d.Number(), logged: d.Size(), live: d.Size(), paged: d.Size(), trimmed: d.Number()}
		}
		h.logs[log] = l
	}
	return h, !d.Failed
}

// names returns, in order and without the prefix, the names of the logs that have it.
func (h *head) names(prefix string) (names []string) {
	for _, log := range slices.Sorted(maps.Keys(h.logs)) {
		if name, ok := strings.CutPrefix(log, prefix); ok {
			names = append(names, name)
		}
	}
	return names
}
