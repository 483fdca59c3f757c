package core

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/galestream/gale/core/internal/codec"
	"github.com/galestream/gale/internal/suggest"
	"github.com/samber/lo"
)

// DefaultStream is the stream that [Declaration.Output] declares, and that
// emits and subscriptions use unless they name another.
const DefaultStream = "default"

// A Builder collects the components of a topology, in any order. Mistakes are
// reported by [Builder.Build].
type Builder struct {
	name     string
	decls    []*Declaration
	codecs   codec.Set
	mistakes []error // in the codecs
}

// NewBuilder returns a builder for a topology with the given name.
func NewBuilder(name string) *Builder { return &Builder{name: name, codecs: newCodecSet()} }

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

// Build checks the graph and returns it as a topology. The error lists every
// mistake, one a line, each with the file and line that made it.
func (b *Builder) Build() (*Topology, error) {
	mistakes := slices.Clone(b.mistakes)
	if b.name == "" {
		mistakes = append(mistakes, errors.New("the topology needs a name"))
	}
	if !lo.SomeBy(b.decls, func(d *Declaration) bool { return d.kind == KindSpout }) {
		mistakes = append(mistakes, errors.New("the topology needs at least one spout"))
	}
	byID := make(map[string]*Declaration)
	for _, d := range slices.Backward(b.decls) {
		byID[d.id] = d
	}
	for _, d := range b.decls {
		mistakes = append(mistakes, b.check(d, byID)...)
	}
	order, cycles := sortTopologically(b.decls, byID)
	if err := errors.Join(append(mistakes, cycles...)...); err != nil {
		return nil, fmt.Errorf("cannot build topology %q:\n%w", b.name, err)
	}
	copies := lo.Map(order, func(d *Declaration, _ int) *Declaration { return new(*d) })
	return newTopology(b.name, copies, b.allCodecs(), math.MaxInt), nil
}

func (b *Builder) check(d *Declaration, byID map[string]*Declaration) []error {
	var mistakes []error
	if d.id == "" {
		mistakes = append(mistakes, d.mistake(d.at, "a component needs an id"))
	} else if first := byID[d.id]; first != d {
		mistakes = append(mistakes, d.mistake(d.at, "the id is already used at %s", first.at))
	}
	if d.newSpout == nil && d.newBolt == nil && d.newBatchBolt == nil {
		mistakes = append(mistakes, d.mistake(d.at, "the factory is nil"))
	}
	mistakes = append(mistakes, d.mistakes...)
	for _, in := range d.inputs {
		for _, problem := range b.checkInput(d, in.Subscription, byID[in.Source]) {
			mistakes = append(mistakes, d.mistake(in.at, "%s", problem))
		}
	}
	return mistakes
}

func (b *Builder) checkInput(d *Declaration, in Subscription, source *Declaration) []string {
	if source == nil {
		ids := lo.UniqMap(b.decls, func(d *Declaration, _ int) string { return d.id })
		return []string{fmt.Sprintf("no component %q%s", in.Source, suggest.Hint(in.Source, ids))}
	}
	s, ok := source.stream(in.Stream)
	if !ok {
		return []string{fmt.Sprintf("%q has no stream %q%s", in.Source, in.Stream, suggest.Hint(in.Stream, streamNames(source.streams)))}
	}

	var problems []string
	add := func(format string, args ...any) {
		problems = append(problems, fmt.Sprintf("stream %q of %q ", in.Stream, in.Source)+fmt.Sprintf(format, args...))
	}
	switch g := in.Grouping; {
	case g.kind == "":
		add("needs a grouping, such as Shuffle()")
	case s.Direct && g.kind != directGrouping:
		add("is direct, so its grouping must be Direct(), not %s", g)
	case !s.Direct && g.kind == directGrouping:
		add("is not direct; declare it with DirectStream or choose another grouping")
	case g.kind == customGrouping && *g.custom == nil:
		add("has a custom grouping whose factory is nil")
	case g.keyed() && len(g.fields) == 0:
		add("is grouped by no fields; name some, or use Global()")
	}
	if d.kind == KindBatchBolt && len(s.Fields) == 0 {
		add("has no fields, but a batch bolt takes the first as the batch's id")
	}
	for _, field := range lo.Without(in.Grouping.fields, s.Fields...) {
		add("has no field %q%s", field, suggest.Hint(field, s.Fields))
	}
	return problems
}

func streamNames(streams []Stream) []string {
	return lo.Map(streams, func(s Stream, _ int) string { return s.Name })
}

// sortTopologically puts the spouts first and each bolt after its sources,
// keeping the declared order where it can. It returns an error for each
// subscription that closes a cycle.
func sortTopologically(decls []*Declaration, byID map[string]*Declaration) (order []*Declaration, cycles []error) {
	var path []string // each id on it subscribes to the next
	done := make(map[*Declaration]bool)
	var visit func(d *Declaration)
	visit = func(d *Declaration) {
		if d == nil || done[d] {
			return
		}
		path = append(path, d.id)
		for _, in := range d.inputs {
			start := slices.Index(path, in.Source)
			if start < 0 {
				visit(byID[in.Source])
				continue
			}
			flow := append(slices.Clone(path[start:]), in.Source)
			slices.Reverse(flow)
			cycles = append(cycles, d.mistake(in.at, "closes the cycle %s; use Task.Send to go against the flow", strings.Join(flow, " -> ")))
		}
		path = path[:len(path)-1]
		done[d] = true
		order = append(order, d)
	}
	spouts, bolts := lo.FilterReject(decls, func(d *Declaration, _ int) bool { return d.kind == KindSpout })
	for _, d := range append(spouts, bolts...) {
		visit(d)
	}
	return order, cycles
}
