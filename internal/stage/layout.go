package stage

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
)

// Layout says how a table's stored entries become rows.
//
// In a plain table an entry is one row: the encoded keys, and the encoded state.
// In a windowed one, an entry's key has a suffix of eight bytes, all entries of
// a key are in that key's shard, and the value is a list of runs: see grid and
// Sessions. A ranking has an entry for each window, or one in all, whose value
// is its rows in order: see ranked.
type Layout struct {
	Keys  batch.Schema `json:"keys"`
	State batch.Schema `json:"state"`
	// Results has the indexes in State of the columns that users see.
	Results []int       `json:"results"`
	Window  *ops.Window `json:"window,omitempty"`
	// Keep is how long a closed window stays. Zero is for ever.
	Keep time.Duration `json:"keep,omitempty"`
	// Dropped is the Horizon when this run began. It keeps a longer Keep from bringing back windows of which parts are gone.
	Dropped *Floor `json:"dropped,omitzero"`
	// Streams has those whose watermark the table goes by, if all its input has a
	// lateness. Without one, only the end of a finished job closes windows.
	Streams []string `json:"streams,omitempty"`
	Ranked  bool     `json:"ranked,omitempty"`
}

// The columns that a layout adds.
var (
	WindowSchema = batch.Schema{{Name: "window_start", Type: batch.Time}, {Name: "window_end", Type: batch.Time}}
	RankField    = batch.Field{Name: "rank", Type: batch.Int}
)

// Schema returns the keys, the window, the results and the rank.
func (l Layout) Schema() batch.Schema {
	schema := slices.Clone(l.Keys)
	if l.Window != nil {
		schema = append(schema, WindowSchema...)
	}
	if schema = append(schema, l.State.Select(l.Results)...); l.Ranked {
		schema = append(schema, RankField)
	}
	return schema
}

func (l *Layout) plain() bool { return l.Window == nil && !l.Ranked }

// columns returns the rows of a plain table.
func (l *Layout) columns(keys *batch.Column, state []*batch.Column) ([]*batch.Column, error) {
	columns, err := batch.DecodeRows(l.Keys, keys)
	for _, i := range l.Results {
		columns = append(columns, state[i])
	}
	return columns, err
}

// Rows passes the rows of some entries to f, leaving out the windows that have
// been kept long enough at a time.
func (l Layout) Rows(keys, values *batch.Column, at coordinator.Time, f func(*batch.Batch) error) error {
	if !l.plain() {
		s, err := l.spans(keys, values)
		if err != nil {
			return err
		}
		return l.expand(s.within(&l, l.Horizon(at), coordinator.EndOfTime), f)
	}
	state, err := batch.DecodeRows(l.State, values)
	if err != nil {
		return err
	}
	columns, err := l.columns(keys, state)
	if err != nil {
		return err
	}
	return f(batch.New(l.Schema(), columns, keys.Len()))
}

// Horizon returns the latest end of a window that is no longer kept.
func (l Layout) Horizon(at coordinator.Time) int64 {
	horizon := l.Dropped.Get()
	if reached := at.Reached(l.Streams...); l.Keep > 0 && reached != coordinator.NoTime {
		return max(horizon, reached-int64(l.Keep))
	}
	return horizon
}

const suffixSize = 8

func withSuffix(dst, key []byte, suffix int64) []byte {
	return appendSuffix(append(dst, key...), suffix)
}

func appendSuffix(key []byte, suffix int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(suffix))
}

func cutSuffix(key []byte) ([]byte, int64) {
	n := len(key) - suffixSize
	return key[:n:n], int64(binary.BigEndian.Uint64(key[n:]))
}

// shard returns the shard of an entry.
func (l *Layout) shard(key []byte) int {
	if l.Window != nil && !l.Ranked {
		key, _ = cutSuffix(key)
	}
	return state.ShardOf(batch.HashKey(key))
}

// Find looks up the row of encoded keys, in the window that begins at start if
// the table has windows. It returns nil if there is none.
func (l Layout) Find(key []byte, start int64, at coordinator.Time, get func(state.Keys) (*batch.Column, error)) (row *batch.Batch, _ error) {
	entries := [][]byte{key}
	if l.Window != nil && l.Window.Gap > 0 {
		entries = [][]byte{withSuffix(nil, key, start), withSuffix(nil, key, openSessions)}
	} else if l.Window != nil {
		g := newGrid(*l.Window)
		entries = [][]byte{withSuffix(nil, key, floorDiv(floorDiv(start, g.slide), g.perBlock))}
	}
	for _, entry := range entries {
		keys := state.Keys{Keys: oneValue(entry), Hashes: []uint64{state.HashIn(l.shard(entry), entry)}}
		values, err := get(keys)
		if err == nil && !values.IsNull(0) {
			err = l.Rows(keys.Keys, values, at, func(rows *batch.Batch) error {
				if l.Window == nil {
					row = rows
				} else if i := slices.Index(rows.Column(len(l.Keys)).Ints(), start); i >= 0 {
					row = rows.Gather([]int32{int32(i)})
				}
				return nil
			})
		}
		if err != nil || row != nil {
			return row, err
		}
	}
	return nil, nil
}

func oneValue(value []byte) *batch.Column {
	return columnOf(batch.Bytes, [][]byte{value}, (*batch.Builder).AppendBytes)
}

var errMalformed = fmt.Errorf("%w: an entry is malformed", state.ErrCorrupt)

// fields reads the parts of a stored value. After a mistake it returns zeros, and err says so.
type fields struct {
	rest []byte
	err  error
}

func (f *fields) more() bool { return len(f.rest) > 0 && f.err == nil }

func (f *fields) number() int64 {
	if len(f.rest) > 0 && f.rest[0] < 0x80 { // nearly always
		zigzag := int64(f.rest[0])
		f.rest = f.rest[1:]
		return zigzag>>1 ^ -(zigzag & 1)
	}
	n, size := binary.Varint(f.rest)
	if size <= 0 {
		f.err = errMalformed
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

func (f *fields) bytes() (b []byte) {
	n := f.number()
	if n < 0 || n > int64(len(f.rest)) {
		f.err = errMalformed
		return nil
	}
	b, f.rest = f.rest[:n:n], f.rest[n:]
	return b
}

func appendField(dst, b []byte) []byte { return append(binary.AppendVarint(dst, int64(len(b))), b...) }
