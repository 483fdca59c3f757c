package replica

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/storedformat"
	"github.com/galestream/gale/state"
)

const (
	entryHeader = "gale entry %d\n"
	// maxObject is so far from overflowing that sizes can be summed.
	maxObject = 1 << 42
)

// entry is an element of the log, or its checkpoint. One whose txid is that of the
// entry before it only brings its acks up to date.
type entry struct {
	Record json.RawMessage `json:"record"`
	// Uploads has one for each worker, in the entry that commits a batch.
	Uploads []upload `json:"uploads,omitempty"`
	// Objects takes its place in format 1. It has, for each worker, the indexes in the record's deltas of those that it uploaded.
	Objects [][]int `json:"objects,omitempty"`
	// Parts has, in a checkpoint, the size of each worker's export. Epoch is when they were written.
	Parts []int64 `json:"parts,omitempty"`
	Epoch uint64  `json:"epoch,omitempty"`
	acks

	number uint64
	size   int // in the log
	record protocol.Record
}

// The frame's checksum is the entry's.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		return lo.Must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest)))
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		return lo.Must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(1<<30)))
	})
)

func init() {
	// Their channels must not belong to the bubble of the simulation's first schedule.
	if failpoint.Simulated {
		compressor().EncodeAll([]byte{0}, nil)
		decompressor()
	}
}

func newEntry(record protocol.Record) (e entry, err error) {
	e.Record, err = record.Encode()
	e.record = record
	return e, err
}

func (e entry) encode() (provider.Entry, error) {
	text, err := json.Marshal(e)
	data := compressor().EncodeAll(text, fmt.Appendf(nil, entryHeader, storedformat.Version))
	if len(data) > provider.MaxEntry {
		err = fmt.Errorf("the commit record takes %d bytes, and a cluster's limit is %d; read fewer partitions or files", len(data), provider.MaxEntry)
	}
	return provider.Entry{Number: e.number, Data: data}, err
}

func decodeEntry(stored provider.Entry) (e entry, _ error) {
	if stored.Number == 0 && stored.Data == nil {
		return e, nil
	}
	which := fmt.Sprint("entry ", stored.Number)
	if stored.Number == 0 {
		which = "the newest entry"
	}
	var format int
	_, _ = fmt.Sscanf(string(stored.Data[:min(32, len(stored.Data))]), entryHeader, &format) // zero stands for damage
	if format > storedformat.Version {
		return e, fmt.Errorf("%w: %s of the job's log has format %d, and this release reads up to format %d; use the release that wrote it",
			state.ErrFormat, which, format, storedformat.Version)
	}
	frame, _ := strings.CutPrefix(string(stored.Data), fmt.Sprintf(entryHeader, format))
	text, err := decompressor().DecodeAll([]byte(frame), nil)
	if err == nil {
		err = json.Unmarshal(text, &e)
	}
	if err != nil {
		return e, fmt.Errorf("%w: %s of its log is unreadable: %w", state.ErrLost, which, err)
	}
	// The checksum has passed, so a record that is unreadable is another release's.
	e.record, err = protocol.DecodeRecord(e.Record)
	if err != nil {
		return e, fmt.Errorf("%w: %s of the job's log: %w", state.ErrFormat, which, err)
	}
	if !e.upgrade() || !lo.EveryBy(e.Uploads, func(u upload) bool { return isSize(u.Size) }) {
		return e, fmt.Errorf("%w: %s of its log lists a delta that cannot exist", state.ErrLost, which)
	}
	e.number = stored.Number
	e.size = len(stored.Data)
	return e, nil
}

// upgrade turns the Objects of format 1 into Uploads, and reports whether the record has the deltas that they list.
func (e *entry) upgrade() bool {
	if e.Objects == nil {
		return true
	}
	var record struct {
		Deltas []formatOneDelta `json:"deltas"`
	}
	if json.Unmarshal(e.Record, &record) != nil {
		return false
	}
	e.Uploads = make([]upload, len(e.Objects))
	for worker, indexes := range e.Objects {
		u := &e.Uploads[worker]
		for _, i := range indexes {
			if i < 0 || i >= len(record.Deltas) || !isSize(record.Deltas[i].Size) {
				return false
			}
			u.formatOne = append(u.formatOne, record.Deltas[i])
			u.Size += record.Deltas[i].Size
		}
	}
	e.Objects = nil
	return true
}

func isSize(n int64) bool { return 0 <= n && n <= maxObject }

// RecordIn returns the commit record in the newest entry of the log, or the zero one for nil.
func RecordIn(data []byte) (protocol.Record, error) {
	e, err := decodeEntry(provider.Entry{Data: data})
	return e.record, err
}

func (e entry) txid() uint64 { return e.record.Batch.Txid }

func (e entry) id() state.BatchID { return e.record.Batch }

// Objects are named so that they sort by txid.
const (
	deltasPrefix    = "deltas/"
	snapshotsPrefix = "snapshots/"
)

func deltasName(id state.BatchID, worker int) string {
	return fmt.Sprintf("%s%020d-%d-%d-%d", deltasPrefix, id.Txid, id.Attempt.Epoch, id.Attempt.Counter, worker)
}

func partName(txid, epoch uint64, worker int) string {
	return fmt.Sprintf("%s%020d-%d-%d", snapshotsPrefix, txid, epoch, worker)
}

// txidOf reports false for a name that is none of ours.
func txidOf(name, prefix string) (uint64, bool) {
	digits, _, _ := strings.Cut(strings.TrimPrefix(name, prefix), "-")
	txid, err := strconv.ParseUint(digits, 10, 64)
	return txid, err == nil
}
