package coretest

import (
	"testing"

	"github.com/galestream/gale/core"
)

// A Bolt describes one bolt to test.
type Bolt struct {
	New     func() core.Bolt
	Basic   bool     // declare it with [core.Builder.BasicBolt]
	In, Out []string // the fields of its input and of its default stream, if it has one
	Config  core.Config

	// Declare, if set, may add ticks or streams to the bolt, whose id is "bolt",
	// and capture those streams.
	Declare func(b *core.Builder, bolt *core.Declaration)
}

// A BoltRun is one task of a bolt between a feeder and a recorder.
type BoltRun struct {
	*Run
	In  *Feeder
	Out *Recorder
}

// StartBolt is [Start] for a single bolt.
func StartBolt(t testing.TB, bolt Bolt) *BoltRun {
	t.Helper()
	b := core.NewBuilder("test")
	r := &BoltRun{In: Feed(b, "in", bolt.In...), Out: new(Recorder)}
	declare := b.Bolt
	if bolt.Basic {
		declare = b.BasicBolt
	}
	d := declare("bolt", bolt.New).From("in", core.Global())
	if len(bolt.Out) > 0 {
		d.Output(bolt.Out...)
		r.Out = Capture(b, "bolt")
	}
	if bolt.Declare != nil {
		bolt.Declare(b, d)
	}
	r.Run = Start(t, b, bolt.Config)
	return r
}
