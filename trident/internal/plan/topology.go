package plan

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
	"github.com/galestream/gale/trident/internal/operator/ranking"
	"github.com/galestream/gale/trident/internal/source"
	"github.com/galestream/gale/trident/internal/task"
)

// recordsQueue is short so that raw records are decoded while they are still in
// the processor's cache, and a backlog stays in the source.
const recordsQueue = 8

// spoolQueue is short so that a fan-out waits while its rows are written out. No budget counts what is in a queue.
const spoolQueue = 64

// Resources decide how many tasks each bolt has, and where they run.
type Resources struct {
	// Parallelism is the user's, or zero.
	Parallelism int
	// Workers is 1 in a single process, and Cores the fewest that any of them has.
	Workers, Cores int
}

const (
	// callsPerBatch is how many calls, one after another, a batch should take. Far more would leave
	// minutes between commits, and repeat all of that after a failure.
	callsPerBatch = 64
	// callsPerTask is how many calls one task can be relied on to keep under way. It has one run of
	// records at a time, which may be short, and takes the next only when its slowest call has ended.
	callsPerTask = 16
	// mostWaitingTasks bounds, for each worker, the tasks that are added for that.
	mostWaitingTasks = 64
)

// BatchRows returns the default size of a batch: the usual one, unless a function of a stream waits for each row.
func (p *Plan) BatchRows(usual, workers int) int {
	for _, n := range p.nodes {
		if n.Bolt != nil && len(n.Bolt.calls) > 0 && n.Function == "" {
			usual = min(usual, slices.Min(n.Bolt.calls)*callsPerBatch*workers)
		}
	}
	return usual
}

// parallelism returns the number of tasks that a bolt needs for the cores.
func (r Resources) parallelism(b *Bolt) int {
	return cmp.Or(b.tasks, r.Parallelism, min(r.Workers*r.Cores, MaxTasks))
}

func (r Resources) tasks(b *Bolt) int {
	tasks := r.parallelism(b)
	if b.tasks == 0 && !b.sharded {
		waiting := min(lo.Sum(b.calls)/callsPerTask, mostWaitingTasks)
		tasks = max(tasks, min(r.Workers*waiting, MaxTasks))
	}
	if b.single {
		tasks = 1
	}
	if !b.sharded {
		return tasks
	}
	// With the same number on every worker, in order, each task is with its shards however many there are.
	perWorker := min((tasks-1)/r.Workers+1, MaxTasks/r.Workers)
	return r.Workers * perWorker
}

// place returns each task's worker. Bolts that are not sharded start at the leader, so those
// of one task are all there, and a reader has its clock and some decoding tasks beside it.
func (r Resources) place(tasks int, sharded bool) []int {
	workers := make([]int, tasks)
	for i := range workers {
		if sharded {
			workers[i] = i * r.Workers / tasks
		} else {
			workers[i] = i % r.Workers
		}
	}
	return workers
}

// Lower builds the topology that runs the batches, and enters its readers, writers and field checks in the spout's Config.
func Lower(c *Compiled, runtime Runtime, spout *protocol.Spout) (*core.Topology, error) {
	t := newTopology(c.Name, c, runtime)
	t.machine = &spout.Config
	t.machine.Sinks = len(c.Sinks())
	t.machine.Fields = c.probes.checks
	spout.Declare(t.builder)
	t.builder.Codec(slices.Concat(task.Codecs, operator.Codecs, ranking.Codecs)...)

	for _, s := range c.stages.all {
		if s.Head.Function == "" {
			t.declareStage(s)
		}
	}
	for _, s := range c.Sources() {
		t.declareReaders(s)
	}
	for _, queried := range c.Tables() {
		for _, q := range queried.sameBatchQueries() {
			t.link(t.id(queried.node), t.id(q))
		}
	}
	t.declareDeadLetters()
	return t.builder.Build()
}

// LowerFunctions builds the topology that serves DRPC calls, or returns nil if there are no functions.
func LowerFunctions(c *Compiled, runtime Runtime) (*core.Topology, error) {
	t := newTopology(c.Name+"-drpc", c, runtime)
	for _, s := range c.stages.all {
		if s.Head.Function != "" {
			t.declareStage(s)
		}
	}
	if len(t.included) == 0 {
		return nil, nil
	}
	for _, s := range t.included {
		function := s.Head.Function
		if _, begins := s.Head.Step.(*Call); begins {
			id := "drpc:" + function
			t.declared[id] = t.builder.Spout(id, func() core.Spout { return runtime.Calls.NewSpout(function, s.ID) })
			t.link(id, s.ID)
		}
		// The last bolt hears from every other, so that it knows when the call is complete.
		if last := c.returnOf(function); s.Head != last {
			t.link(s.ID, t.id(last))
		}
	}
	return t.builder.Build()
}

// topology declares the bolts of one core topology.
type topology struct {
	*lowering
	builder *core.Builder
	// included has the stages that have been declared.
	included []*Stage
	declared map[string]*core.Declaration
	linked   map[link]bool
	// machine is nil for the DRPC functions, which have no coordinator.
	machine *protocol.Config
}

type link struct{ from, to string }

func newTopology(name string, c *Compiled, runtime Runtime) *topology {
	return &topology{
		lowering: &lowering{Compiled: c, Runtime: runtime},
		builder:  core.NewBuilder(name),
		declared: map[string]*core.Declaration{},
		linked:   map[link]bool{},
	}
}

func (t *topology) declare(id string, spec task.Spec, tasks int, b Bolt) *core.Declaration {
	d := t.builder.Bolt(id, spec.Bolt(t.Budget)).Executors(tasks).OnWorkers(t.place(tasks, b.sharded)...)
	t.declared[id] = d
	if b.spools {
		d.QueueSize(spoolQueue)
	}
	if t.machine == nil {
		return d
	}
	switch b.role {
	case decodes:
		t.machine.Decoders += tasks
		d.QueueSize(recordsQueue)
	case awaits:
		listen(d, protocol.PrepareStream)
	case writes:
		t.machine.Writers += tasks
		listen(d, protocol.PrepareStream, protocol.PublishStream)
	}
	return d
}

func listen(d *core.Declaration, streams ...string) {
	for _, stream := range streams {
		d.FromStream(protocol.ID, stream, core.All())
	}
}

// link joins two bolts by a direct stream that is named after the receiver.
func (t *topology) link(from, to string) {
	if t.linked[link{from, to}] {
		return
	}
	t.linked[link{from, to}] = true
	t.declared[from].DirectStream(to, "part")
	t.declared[to].FromStream(from, to, core.Direct())
}

func (t *topology) declareStage(s *Stage) {
	head := s.Head
	t.included = append(t.included, s)
	t.declare(s.ID, head.Step.(boltStep).lower(head, t.lowering), t.tasks(head.Bolt), *head.Bolt)
	for _, in := range s.Inputs {
		t.link(in.ID, s.ID)
	}
}

func readID(s *Source) string { return "read:" + s.Name }

// declareReaders declares the bolts that come before a stream's stage:
//
//	read → decode                   as a rule
//	read → parse → clock → decode   if the rows' times make a watermark
func (t *topology) declareReaders(s *Source) {
	info := s.From.Info()
	decoders := t.tasks(s.node.Bolt)
	readers := t.parallelism(s.node.Bolt)
	if info.MaxReaders > 0 {
		readers = min(readers, info.MaxReaders)
	}
	first := len(t.machine.Readers)
	reader := protocol.ReaderConfig{Stream: s.Name, Bounded: info.Bounded, Preload: s.preload, Timing: s.timing(), ProcessingTime: s.hasProcessingTime()}
	t.machine.Readers = append(t.machine.Readers, slices.Repeat([]protocol.ReaderConfig{reader}, readers)...)

	to := t.id(s.node)
	skipsIdle := !t.stages.of[s.node].makesRowsOfNothing()
	if s.hasClock() {
		decode := s.decode(t.lowering)
		parseID, clockID := "parse:"+s.Name, "clock:"+s.Name
		clock := &source.Clock{Decode: decode, Rule: s.eventTime().rule(), FirstReader: first, To: to, SkipsIdle: skipsIdle}
		parse := &source.Parse{Decode: decode, FirstReader: first, To: clockID}
		listen(t.declare(clockID, clock, readers, Bolt{}), protocol.GateStream)
		t.declare(parseID, parse, decoders, Bolt{}).QueueSize(recordsQueue)
		t.link(clockID, to)
		t.link(parseID, clockID)
		to = parseID
		skipsIdle = true
	}
	read := &source.Read{
		Source: s.From, Share: t.share(s, readers), FirstReader: first, To: to, SkipsIdle: skipsIdle,
		Timed: s.hasClock(), Lists: s.hasClock() || s.preload, Meter: t.Meters[s.Name],
	}
	listen(t.declare(readID(s), read, readers, Bolt{}), protocol.ReadStream, protocol.PublishStream)
	t.link(readID(s), to)
}

// share returns what the shares of all a stream's readers have in common.
func (t *topology) share(s *Source, readers int) coordinator.Share {
	c := t.Catalog.Catalog
	share := coordinator.Share{
		Job: c.ScopeName(), Instance: c.Instance, Stream: s.Name, Temporary: t.Temporary, Tasks: readers,
		Budget:   &coordinator.Budget{Bytes: t.Memory / 2 / int64(len(t.Sources()))},
		AnyOrder: !t.live.has(s.node, s.node.Order),
		// A finished job takes no more input, and would mistake a source's watch for tombstones for some.
		Tombstones: s.hasTombstones() && !t.machine.Last.Time.Finished,
	}
	share.Format, share.Columns = s.reading(t.lowering)
	if clock := c.Streams[s.Name].Unwatched; clock != nil && *clock > 0 {
		share.Unwatched = time.Unix(0, *clock)
	}
	return share
}

func (t *topology) declareDeadLetters() {
	spec := &deadletter.DeadLetters{Store: t.Store}
	t.declare(task.DeadLettersID, spec, 1, Bolt{role: writes, spools: true})
	for _, s := range t.Sinks() {
		if s.takesDeadLetters() {
			spec.To = t.id(s.node)
			t.link(task.DeadLettersID, spec.To)
		}
	}
	for _, s := range t.included {
		runsOperators := slices.ContainsFunc(s.outputs(), func(n *Node) bool { return len(t.next(n)) > 0 })
		// For a bolt that does not answer the coordinator, this link is also what
		// keeps a batch from committing before the bolt is through with it.
		if s.Head.Bolt.role != writes || s.Head.Bolt.rejects || runsOperators {
			t.link(s.ID, task.DeadLettersID)
		}
	}
}
