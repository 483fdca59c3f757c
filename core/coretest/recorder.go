package coretest

import (
	"fmt"
	"slices"
	"sync"

	"github.com/galestream/gale/core"
)

// A Recorder holds the tuples of one stream, in the order they reached it.
type Recorder struct {
	mu     sync.Mutex
	tuples []core.Tuple
	taken  int
}

// Capture records the default stream of a component. See [CaptureStream].
func Capture(b *core.Builder, source string) *Recorder {
	return CaptureStream(b, source, core.DefaultStream)
}

// CaptureStream adds a bolt that records and acks every tuple of a stream.
func CaptureStream(b *core.Builder, source, stream string) *Recorder {
	r := new(Recorder)
	b.BasicBolt(fmt.Sprintf("capture-%s-%s", source, stream), r.newBolt).FromStream(source, stream, core.Global())
	return r
}

// CaptureDirect is [CaptureStream] for a direct stream. It gets the tuples that
// are sent to the one task of the bolt with the given id.
func CaptureDirect(b *core.Builder, id, source, stream string) *Recorder {
	r := new(Recorder)
	b.BasicBolt(id, r.newBolt).FromStream(source, stream, core.Direct())
	return r
}

func (r *Recorder) newBolt() core.Bolt {
	return core.BoltFunc(func(in core.Tuple, _ *core.Collector) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.tuples = append(r.tuples, in)
		return nil
	})
}

// Tuples returns every tuple so far.
func (r *Recorder) Tuples() []core.Tuple {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.tuples)
}

// Values returns the values of every tuple so far.
func (r *Recorder) Values() [][]any { return valuesOf(r.Tuples()) }

// Take returns the values of the tuples that have come since the last Take.
func (r *Recorder) Take() [][]any {
	r.mu.Lock()
	defer r.mu.Unlock()
	fresh := r.tuples[r.taken:]
	r.taken = len(r.tuples)
	return valuesOf(fresh)
}

func valuesOf(tuples []core.Tuple) (values [][]any) {
	for _, t := range tuples {
		values = append(values, t.Values())
	}
	return values
}
