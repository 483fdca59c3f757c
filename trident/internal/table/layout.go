// Package table is the stored form of the tables that users read: how entries in the store
// become rows, and how one key or one window is found among them.
package table

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/codec"
)

// Layout says how a table's stored entries become rows. There are four forms:
//
//	form       entry's key                entry's value
//	plain      keys                       state
//	windows    keys, block of windows     spans: see Grid
//	sessions   keys, start                one session
//	           keys, OpenSessions         spans: the latest open ones
//	ranking    the window's start, if any its rows in order: see Ranked
//	           the same, page             some rows of a long one: see PageKey
//	           group, any window's start  the rows of one group's ranking
//
// What follows the keys is a suffix of eight bytes. All entries of a key are in that key's shard.
type Layout struct {
	Keys  batch.Schema `json:"keys"`
	State batch.Schema `json:"state"`
	// Results has the indexes in State of the columns that users see.
	Results []int       `json:"results"`
	Window  *ops.Window `json:"window,omitempty"`
	// Zone is set for calendar windows, also for those of a window join, which has no Window here.
	Zone *Zone `json:"zone,omitempty"`
	// Keep is how long a closed window stays. Zero is for ever.
	Keep time.Duration `json:"keep,omitempty"`
	// Dropped is the Horizon when this run began. It keeps a longer Keep from bringing back windows of which parts are gone.
	Dropped *Floor `json:"dropped,omitzero"`
	// Streams has those whose watermark the table goes by, if all its input has a lateness or processing
	// time, or else for Keep. Without any, only the end of a finished job closes windows.
	Streams []string `json:"streams,omitempty"`
	// NeverLate is set if the watermark of Streams serves only Keep. A window then takes rows until it is dropped.
	NeverLate bool `json:"never_late,omitempty"`
	Ranked    bool `json:"ranked,omitempty"`
	// Grouped is set for rankings that are kept for each value of the columns in Per, which has indexes in Schema and may be empty.
	Grouped bool  `json:"grouped,omitempty"`
	Per     []int `json:"per,omitempty"`
}

// OpenSessions is the suffix of the entry that has a key's latest open sessions. Any other
// moves to an entry of its own, so that it does not slow the key's later rows.
const OpenSessions = math.MaxInt64

// WindowSchema follows the keys in a table with windows.
var WindowSchema = batch.Schema{{Name: "window_start", Type: batch.Time}, {Name: "window_end", Type: batch.Time}}

var rankField = batch.Field{Name: "rank", Type: batch.Int}

// ExpiresField is in the state of a table whose keys expire.
var ExpiresField = batch.Field{Name: "#expires", Type: batch.Time}

// TimersField is in the state of a Process, and lists a key's timers.
var TimersField = batch.Field{Name: "#timers", Type: batch.Bytes}

// Schema returns the keys, the window, the results and the rank.
func (l *Layout) Schema() batch.Schema {
	schema := slices.Clone(l.Keys)
	if l.Window != nil {
		schema = append(schema, WindowSchema...)
	}
	schema = append(schema, l.State.Select(l.Results)...)
	if l.Ranked {
		schema = append(schema, rankField)
	}
	return schema
}

// GroupKey returns the columns that come before the window in an entry's key.
func (l *Layout) GroupKey() batch.Schema {
	if l.Ranked {
		return l.Schema().Select(l.Per)
	}
	return l.Keys
}

// RowKey returns the indexes in Schema of the columns that tell one row from the others.
func (l *Layout) RowKey() []int {
	key := lo.Range(len(l.Keys))
	if l.Ranked {
		key = slices.Clone(l.Per)
	}
	if l.Window != nil {
		key = append(key, len(l.Keys))
	}
	if l.Ranked {
		key = append(key, len(l.Schema())-1)
	}
	return key
}

// Slot returns the index in State of one of the engine's own fields.
func (l *Layout) Slot(field batch.Field) int { return slices.Index(l.State, field) }

func (l *Layout) plain() bool { return l.Window == nil && !l.Ranked }

// Columns returns the rows of a plain table.
func (l *Layout) Columns(keys *batch.Column, state []*batch.Column) ([]*batch.Column, error) {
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
		s, err := l.Spans(keys, values)
		if err != nil {
			return err
		}
		return l.Expand(s.Within(l, l.Horizon(at), protocol.EndOfTime), f)
	}
	state, err := batch.DecodeRows(l.State, values)
	if err != nil {
		return err
	}
	columns, err := l.Columns(keys, state)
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

// Verify decodes some entries, with the windows that are no longer shown.
func (l *Layout) Verify(keys, values *batch.Column) error {
	all := *l
	all.Keep = 0
	all.Dropped = nil
	for i := 0; l.Window != nil && i < keys.Len(); i++ {
		if len(keys.Bytes(i)) < SuffixSize {
			return codec.ErrMalformed
		}
	}
	return all.Rows(keys, values, protocol.Time{}, func(*batch.Batch) error { return nil })
}

// Shard returns the shard of an entry.
func (l *Layout) Shard(key []byte) int {
	if l.Ranked && !l.Grouped {
		key = l.WholeKey(key)
	} else if l.Window != nil {
		key, _ = CutSuffix(key)
	}
	return state.ShardOf(batch.HashKey(key))
}

// SuffixSize is the length of a key's suffix.
const SuffixSize = 8

// WithSuffix appends a key and a suffix.
func WithSuffix(dst, key []byte, suffix int64) []byte {
	return AppendSuffix(append(dst, key...), suffix)
}

// AppendSuffix appends a suffix to a key.
func AppendSuffix(key []byte, suffix int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(suffix))
}

// CutSuffix takes a key's last suffix off.
func CutSuffix(key []byte) ([]byte, int64) {
	n := len(key) - SuffixSize
	return key[:n:n], int64(binary.BigEndian.Uint64(key[n:]))
}
