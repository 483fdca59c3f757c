package stage

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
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

// WindowSchema follows the keys in a table with windows.
var WindowSchema = batch.Schema{{Name: "window_start", Type: batch.Time}, {Name: "window_end", Type: batch.Time}}

var rankField = batch.Field{Name: "rank", Type: batch.Int}

// Schema returns the keys, the window, the results and the rank.
func (l *Layout) Schema() batch.Schema {
	schema := slices.Clone(l.Keys)
	if l.Window != nil {
		schema = append(schema, WindowSchema...)
	}
	if schema = append(schema, l.State.Select(l.Results)...); l.Ranked {
		schema = append(schema, rankField)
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
func (l *Layout) Rows(keys, values *batch.Column, at protocol.Time, f func(*batch.Batch) error) error {
	if !l.plain() {
		s, err := l.spans(keys, values)
		if err != nil {
			return err
		}
		return l.expand(s.within(l, l.Horizon(at), protocol.EndOfTime), f)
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
func (l *Layout) Horizon(at protocol.Time) int64 {
	horizon := l.Dropped.Get()
	if reached := at.Reached(l.Streams...); l.Keep > 0 && reached != protocol.NoTime {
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

func oneValue(value []byte) *batch.Column {
	return columnOf(batch.Bytes, [][]byte{value}, (*batch.Builder).AppendBytes)
}
