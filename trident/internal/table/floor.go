package table

import (
	"encoding/json"
	"sync/atomic"

	"github.com/galestream/gale/coordinator/protocol"
)

// Floor is a time that may be set while readers use it, as at the start of an
// epoch. A nil or zero one is NoTime.
type Floor struct{ offset atomic.Int64 }

// Get returns the time.
func (f *Floor) Get() int64 {
	if f == nil {
		return protocol.NoTime
	}
	return f.offset.Load() ^ protocol.NoTime
}

// Set replaces the time.
func (f *Floor) Set(t int64) { f.offset.Store(t ^ protocol.NoTime) }

// IsZero keeps NoTime out of JSON.
func (f *Floor) IsZero() bool { return f.Get() == protocol.NoTime }

// MarshalJSON writes the time as a number.
func (f *Floor) MarshalJSON() ([]byte, error) { return json.Marshal(f.Get()) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (f *Floor) UnmarshalJSON(data []byte) error {
	var t int64
	err := json.Unmarshal(data, &t)
	f.Set(t)
	return err
}
