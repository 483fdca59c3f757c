package trident

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/stage"
	"github.com/galestream/gale/state"
)

// recordsQueue is short so that raw records are decoded while they are still in
// the processor's cache, and a backlog stays in the source.
const recordsQueue = 8

// compile builds the core topology, and counts its tasks into the coordinator's settings.
func (p *plan) compile(store *state.Store, spout *coordinator.Spout) (*core.Topology, error) {
	c := compiler{plan: p, builder: core.NewBuilder(p.topology.name), store: store, protocol: &spout.Config}
	c.protocol.Batch = coordinator.Limit{Rows: p.config.BatchRows, Bytes: p.config.BatchBytes}
	c.protocol.InFlight, c.protocol.Retries = batchesInFlight, p.config.Retries
	c.protocol.TrialRecords = lo.Ternary(p.config.SkipTrial, 0, trialRecords)
	spout.Declare(c.builder)

	bolts := map[*node]*core.Declaration{}
	for _, head := range p.heads() {
		bolts[head] = c.bolt(head)
		if head.input != nil {
			from := head.input.head()
			link(bolts[from], p.boltID(from), bolts[head], p.boltID(head))
		}
	}
	deadLetters := c.writer(c.builder.Bolt(stage.DeadLettersID, (&stage.DeadLetters{Store: store}).NewBolt), 1)
	for _, head := range p.heads() {
		// An Aggregate does not answer the coordinator, so this link is also what
		// keeps a batch from committing before that bolt is through with it.
		if head.kind != tableNode || len(head.next) > 0 {
			link(bolts[head], p.boltID(head), deadLetters, stage.DeadLettersID)
		}
	}
	return c.builder.Build()
}

type compiler struct {
	*plan
	builder  *core.Builder
	store    *state.Store
	protocol *coordinator.Config
}

func (c compiler) bolt(head *node) *core.Declaration {
	id, tasks, next := c.boltID(head), c.tasks(head), c.operators(head)
	switch head.kind {
	case sourceNode:
		source := c.source(head)
		decode := &stage.Decode{Stream: head.name, Format: head.format, Fills: c.liveAfter(head, head.columns), Next: next}
		decode.Indexes = lo.Map(decode.Fills, func(column stage.Column, _ int) int { return slices.Index(head.columns, column) })
		bolt := c.builder.Bolt(id, decode.NewBolt).Executors(tasks).QueueSize(recordsQueue)
		link(source, sourceID(head), bolt, id)
		c.protocol.Decoders += tasks
		return bolt
	case tableNode:
		table := &stage.Table{Name: head.name, Store: c.store, Grouping: head.grouping, Next: next}
		return c.writer(c.builder.Bolt(id, table.NewBolt), tasks)
	default:
		return c.builder.Bolt(id, (&stage.Aggregate{Grouping: head.grouping, Next: next}).NewBolt).Executors(tasks)
	}
}

func (c compiler) source(n *node) *core.Declaration {
	tasks := c.readers(n)
	source := &stage.Source{
		Source: n.source, FirstReader: len(c.protocol.Readers), To: c.boltID(n),
		Share: coordinator.Share{Job: c.topology.name, Stream: n.name, Temporary: c.config.Temporary, Tasks: tasks},
	}
	source.Share.Refuses = func(value []byte) bool {
		record := batch.Record{Key: batch.Null, Value: batch.Span{Len: int32(len(value))}}
		decoded, err := n.format.NewDecoder(nil).Decode(&batch.Records{Data: value, Items: []batch.Record{record}})
		return err == nil && len(decoded.Refused) > 0
	}
	reader := coordinator.ReaderConfig{Stream: n.name, Bounded: n.source.Info().Bounded}
	c.protocol.Readers = append(c.protocol.Readers, slices.Repeat([]coordinator.ReaderConfig{reader}, tasks)...)
	return c.builder.Bolt(sourceID(n), source.NewBolt).Executors(tasks).
		FromStream(coordinator.ID, coordinator.ReadStream, core.All()).
		FromStream(coordinator.ID, coordinator.PublishStream, core.All())
}

func (c compiler) writer(bolt *core.Declaration, tasks int) *core.Declaration {
	c.protocol.Writers += tasks
	return bolt.Executors(tasks).
		FromStream(coordinator.ID, coordinator.PrepareStream, core.All()).
		FromStream(coordinator.ID, coordinator.PublishStream, core.All())
}

// link joins two stages by a direct stream that is named after the receiver.
func link(from *core.Declaration, fromID string, to *core.Declaration, toID string) {
	from.DirectStream(toID, "part")
	to.FromStream(fromID, toID, core.Direct())
}

func sourceID(n *node) string { return "read:" + n.name }

func (p *plan) boltID(head *node) string {
	switch head.kind {
	case sourceNode:
		return "decode:" + head.name
	case tableNode:
		return "table:" + head.name
	default:
		return fmt.Sprintf("aggregate:%d", slices.Index(p.topology.nodesOf(aggregateNode), head)+1)
	}
}
