package trident

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/deadletter"
	"github.com/galestream/gale/trident/internal/operator"
	rankings "github.com/galestream/gale/trident/internal/operator/ranking"
	sources "github.com/galestream/gale/trident/internal/source"
	"github.com/galestream/gale/trident/internal/task"
)

// recordsQueue is short so that raw records are decoded while they are still in
// the processor's cache, and a backlog stays in the source.
const recordsQueue = 8

// compiler declares the bolts of one core topology.
type compiler struct {
	*plan
	builder  *core.Builder
	declared map[string]*core.Declaration
	linked   map[[2]string]bool
	// machine is nil for the topology of the DRPC functions.
	machine *protocol.Config
	budget  *task.Budget
}

func (p *plan) compiler(name string, machine *protocol.Config) compiler {
	return compiler{p, core.NewBuilder(name), map[string]*core.Declaration{}, map[[2]string]bool{}, machine, task.NewBudget(cmp.Or(p.config.Memory, 512<<20), p.config.BatchBytes)}
}

// compile builds the topology that runs the batches, and counts its tasks into the coordinator's settings.
func (p *plan) compile(spout *protocol.Spout) (*core.Topology, error) {
	t, c := p.topology, p.compiler(p.topology.name, &spout.Config)
	c.machine.Batch = coordinator.Limit{Rows: p.config.BatchRows, Bytes: p.config.BatchBytes}
	c.machine.InFlight, c.machine.Retries, c.machine.Sinks = batchesInFlight, p.config.Retries, len(t.sinks())
	c.machine.TrialRecords = lo.Ternary(p.config.SkipTrial, 0, trialRecords)
	c.machine.Fields = p.fieldChecks
	c.machine.Tick = len(p.stale) > 0 || p.retimed
	c.machine.Finish = p.config.Finish || p.config.Temporary && t.bounded() &&
		slices.ContainsFunc(t.sources(), func(n *node) bool { return n.bolt.source.time != nil })
	spout.Clock = p.config.Clock
	spout.Declare(c.builder)
	c.builder.Codec(slices.Concat(task.Codecs, operator.Codecs, rankings.Codecs)...)

	heads := lo.Filter(t.nodes, func(n *node, _ int) bool { return n.bolt != nil && n.function == "" })
	c.declareAll(heads)
	for _, n := range t.sources() {
		c.source(n.bolt.source)
	}
	for _, n := range t.tables() {
		for _, query := range p.watchers(n.bolt.table) {
			c.link(p.id(n), p.id(query))
		}
	}
	c.deadLetters(heads)
	return c.builder.Build()
}

// compileFunctions builds the topology that serves DRPC calls, or returns nil if there are no functions.
func (p *plan) compileFunctions() (*core.Topology, error) {
	c, returns := p.compiler(p.topology.name+"-drpc", nil), p.topology.functions()
	heads := lo.Filter(p.topology.nodes, func(n *node, _ int) bool { return n.bolt != nil && n.function != "" })
	if len(heads) == 0 {
		return nil, nil
	}
	c.declareAll(heads)
	for _, n := range heads {
		if n.bolt.kind == callKind {
			id := "drpc:" + n.function
			c.declared[id] = c.builder.Spout(id, func() core.Spout { return p.calls.NewSpout(n.function, p.id(n)) })
			c.link(id, p.id(n))
		}
		if n.bolt.kind != returnKind {
			c.link(p.id(n), p.id(returns[n.function]))
		}
	}
	return c.builder.Build()
}

func (c compiler) declareAll(heads []*node) {
	for _, n := range heads {
		c.declare(c.id(n), n.bolt.factory(c.plan), c.tasks(n), n.bolt.role, n.bolt.sharded())
		for _, in := range n.inputs {
			c.link(c.id(in.head()), c.id(n))
		}
	}
}

func (c compiler) declare(id string, spec task.Spec, tasks int, r role, sharded bool) *core.Declaration {
	d := c.builder.Bolt(id, spec.Bolt(c.budget)).Executors(tasks).OnWorkers(c.place(tasks, sharded)...)
	c.declared[id] = d
	switch {
	case c.machine == nil:
	case r == decodes:
		c.machine.Decoders += tasks
		d.QueueSize(recordsQueue)
	case r == awaits:
		listen(d, protocol.PrepareStream)
	case r == writes:
		c.machine.Writers += tasks
		listen(d, protocol.PrepareStream, protocol.PublishStream)
	}
	return d
}

func listen(d *core.Declaration, streams ...string) {
	for _, stream := range streams {
		d.FromStream(protocol.ID, stream, core.All())
	}
}

// link joins two stages by a direct stream that is named after the receiver.
func (c compiler) link(from, to string) {
	if edge := [2]string{from, to}; !c.linked[edge] {
		c.linked[edge] = true
		c.declared[from].DirectStream(to, "part")
		c.declared[to].FromStream(from, to, core.Direct())
	}
}

// source declares the bolts that come before a stream's decode bolt.
func (c compiler) source(s *source) {
	tasks, first, to := c.readers(s), len(c.machine.Readers), c.id(s.node)
	reader := protocol.ReaderConfig{Stream: s.name, Bounded: s.source.Info().Bounded, Preload: s.preload}
	if s.hasLateness() {
		reader.Timing = new(s.time.Timing)
		reader.Timing.Group = c.topology.watermarkGroup(s)
		decode, parse, clock := c.decode(s), "parse:"+s.name, "clock:"+s.name
		listen(c.declare(clock, &sources.Clock{Decode: decode, FirstReader: first, To: to}, tasks, passes, false), protocol.GateStream)
		c.declare(parse, &sources.Parse{Decode: decode, FirstReader: first, To: clock}, c.tasks(s.node), passes, false).QueueSize(recordsQueue)
		c.link(clock, to)
		c.link(parse, clock)
		to = parse
	}
	c.machine.Readers = append(c.machine.Readers, slices.Repeat([]protocol.ReaderConfig{reader}, tasks)...)
	read := &sources.Read{
		Source: s.source, FirstReader: first, To: to, Timed: s.hasLateness(), Lists: s.hasLateness() || s.preload, Meter: sources.NewMeter(),
		Share: coordinator.Share{
			Job: c.scope, Instance: c.instance, Stream: s.name, Temporary: c.config.Temporary && c.config.Cluster == nil, Tasks: tasks, Format: c.format(s),
			// A finished job takes no more input, and would mistake a source's watch for tombstones for some.
			Tombstones: s.tombstones.ID != 0 && !c.machine.Last.Time.Finished,
		},
	}
	reconciled := lo.Must(decodeCatalog(c.machine.Last))
	if clock := reconciled.Unwatched[s.name]; clock > 0 {
		read.Share.Unwatched = time.Unix(0, clock)
	}
	c.streams = append(c.streams, metered{read.Meter, s.name})
	listen(c.declare(readID(s), read, tasks, passes, false), protocol.ReadStream, protocol.PublishStream)
	c.link(readID(s), to)
}

func readID(s *source) string { return "read:" + s.name }

func (c compiler) deadLetters(heads []*node) {
	spec := &deadletter.DeadLetters{Store: c.store}
	c.declare(task.DeadLettersID, spec, 1, writes, false)
	if to := c.topology.deadLetters; to != nil {
		spec.To = c.id(to)
		c.link(task.DeadLettersID, spec.To)
	}
	for _, n := range heads {
		// For a bolt that does not answer the coordinator, this link is also what
		// keeps a batch from committing before the bolt is through with it.
		if n.bolt.role != writes || n.bolt.kind == "process" || len(c.fused(n)) > 0 {
			c.link(c.id(n), task.DeadLettersID)
		}
	}
}

// fused returns the operators of all of a bolt's outputs.
func (p *plan) fused(head *node) []task.Chained {
	operators := p.operators(head)
	for _, next := range head.next {
		if next.operators == nil && next.bolt == nil {
			operators = append(operators, p.operators(next)...)
		}
	}
	return operators
}
