package core

import (
	"fmt"
	"path/filepath"
	"runtime"
)

// DefaultStream is the stream that [Declaration.Output] declares, and that
// emits and subscriptions use unless they name another.
const DefaultStream = "default"

// A Builder collects the components of a topology, in any order. Mistakes are
// reported by [Builder.Build].
type Builder struct {
	name     string
	decls    []*Declaration
	codecs   codecSet
	mistakes []error // in the codecs
}

// NewBuilder returns a builder for a topology with the given name.
func NewBuilder(name string) *Builder { return &Builder{name: name} }

// Spout declares a spout. The factory is called once for each task and again at
// each restart, possibly from several goroutines at once.
func (b *Builder) Spout(id string, factory func() Spout) *Declaration {
	return b.add(&Declaration{id: id, kind: KindSpout, newSpout: factory, at: callSite()})
}

// Bolt declares a bolt that anchors, acks and fails by hand. The factory is
// called as for [Builder.Spout].
func (b *Builder) Bolt(id string, factory func() Bolt) *Declaration {
	return b.add(&Declaration{id: id, kind: KindBolt, newBolt: factory, at: callSite()})
}

// BasicBolt declares a bolt whose every emit from Execute is anchored to the
// input, and whose input is acked when Execute returns nil.
func (b *Builder) BasicBolt(id string, factory func() Bolt) *Declaration {
	return b.add(&Declaration{id: id, kind: KindBasicBolt, newBolt: factory, at: callSite()})
}

// BatchBolt declares a bolt that is told when a batch is whole. The factory is
// called once for each batch on each task.
func (b *Builder) BatchBolt(id string, factory func() BatchBolt) *Declaration {
	return b.add(&Declaration{id: id, kind: KindBatchBolt, newBatchBolt: factory, at: callSite()})
}

func (b *Builder) add(d *Declaration) *Declaration {
	d.executors = 1
	b.decls = append(b.decls, d)
	return d
}

// callSite returns the file and line that called its caller.
func callSite() string {
	_, file, line, _ := runtime.Caller(2)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}
