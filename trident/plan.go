package trident

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/call"
	sinks "github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/task"
)

// plan holds the decisions that turn a pipeline into bolts: which columns are
// needed where, which steps are fused, and how many tasks each bolt has.
type plan struct {
	topology *Topology
	config   Config
	// workers is 1 in a single process, and cores the fewest that any of them has.
	workers, cores int
	// live has, for each node, the IDs of the output columns that anything later reads.
	live map[*node]map[int]bool
	// probes has the operators that answer fieldChecks, by where they look at rows.
	fieldChecks []protocol.FieldCheck
	probes      map[edge][]task.Chained

	// The rest is set only for a run.
	// name is the job's on its cluster, and scope the one by which sources and sinks know it.
	name, scope string
	// instance is as in the catalog.
	instance string
	store    *state.Store
	streams  []metered
	calls    *call.Calls
	outboxes map[*node]*sinks.Outbox
	// began is as in the catalog.
	began map[string]int
	// stale has the tables whose timers, and the rankings whose rows, the first batch must make again.
	stale map[*Table]bool
	// retimed is set when something may be due that the last commit did not foresee.
	retimed bool
}

func (t *Topology) plan(config Config) (*plan, error) {
	config, err := config.tuned()
	if err = errors.Join(t.Err(), err); err != nil {
		return nil, err
	}
	if config.Finish && !t.bounded() {
		return nil, errors.New("a job whose input has no end cannot be finished")
	}
	p := &plan{topology: t, config: config, workers: 1, cores: cores(), name: t.name, live: map[*node]map[int]bool{}}
	for _, n := range slices.Backward(t.nodes) {
		p.live[n] = map[int]bool{}
		for _, next := range n.next {
			for _, side := range next.sidesOf(n) {
				for _, c := range next.needs(p, side) {
					p.live[n][c.ID] = true
				}
			}
		}
		if n.bolt != nil && n.bolt.source == nil && n.leadsToRejection() {
			// The record's bytes do not come this far, so a dead letter needs the whole row.
			for _, c := range n.columns {
				p.live[n][c.ID] = true
			}
		}
	}
	p.planFieldChecks()
	return p, nil
}

// cores returns how many cores the process can keep busy. A GOMAXPROCS above the machine's count adds none.
func cores() int { return min(runtime.GOMAXPROCS(0), runtime.NumCPU()) }

// spread returns a copy of the plan for one epoch.
func (p *plan) spread(workers, cores int) *plan {
	spread := *p
	spread.workers, spread.cores = workers, cores
	return &spread
}

// leadsToRejection reports whether a step after n, in n's task, can make a dead letter.
func (n *node) leadsToRejection() bool {
	return slices.ContainsFunc(n.next, func(next *node) bool { return next.rejects || next.bolt == nil && next.leadsToRejection() })
}

// sidesOf returns where among n's inputs a node is.
func (n *node) sidesOf(in *node) []int {
	return lo.FilterMap(n.inputs, func(other *node, side int) (int, bool) { return side, other == in })
}

func (p *plan) liveAfter(n *node, columns task.Columns) task.Columns {
	return lo.Filter(columns, func(c task.Column, _ int) bool { return p.live[n][c.ID] })
}

func (p *plan) ifLive(n *node, c task.Column) task.Column {
	return lo.Ternary(p.live[n][c.ID], c, task.Column{})
}

// carried returns the input columns that n passes on to a reader.
func (p *plan) carried(n *node) task.Columns { return p.liveAfter(n, n.inputs[0].all()) }

// operators returns the steps after n that run in n's task.
func (p *plan) operators(n *node) (operators []task.Chained) {
	for _, next := range n.next {
		for _, side := range next.sidesOf(n) {
			operators = append(operators, p.probes[edge{next, side}]...)
			if next.operators != nil {
				operators = append(operators, p.withDeadline(next, side, next.operators(p, side))...)
			}
		}
	}
	return operators
}

// output plans the rows that a node makes anew.
func (p *plan) output(n *node) task.Output {
	out := task.Output{Columns: n.columns, Order: p.ifLive(n, n.order), Next: p.operators(n)}
	if p.live[n][n.time.ID] || out.Order.ID != 0 {
		out.Time = n.time
	}
	return out
}

// passOn plans rows that bring their hidden columns with them.
func (p *plan) passOn(n *node, columns task.Columns) task.Output {
	return task.Output{Columns: columns, Next: p.operators(n)}
}

func (p *plan) tasks(head *node) int {
	tasks := lo.Ternary(head.bolt.single, 1, cmp.Or(head.bolt.hint, p.config.Parallelism, min(p.workers*p.cores, maxTasks)))
	if !head.bolt.sharded() {
		return tasks
	}
	return p.workers * min((tasks-1)/p.workers+1, maxTasks/p.workers)
}

// sharded reports whether each of the bolt's tasks must be on the worker that has its shards.
// With the same number on every worker, in order, that holds however many there are.
func (b *bolt) sharded() bool { return b.table != nil || b.query != nil }

// place returns each task's worker. Other bolts start at the leader, so those of one task are
// all there, and a reader has its clock and some decoding tasks beside it.
func (p *plan) place(tasks int, sharded bool) []int {
	return lo.Times(tasks, func(i int) int { return lo.Ternary(sharded, i*p.workers/tasks, i%p.workers) })
}

func (p *plan) readers(s *source) int {
	if most := s.source.Info().MaxReaders; most > 0 {
		return min(most, p.tasks(s.node))
	}
	return p.tasks(s.node)
}

// id returns the id of the bolt that a node begins.
func (p *plan) id(head *node) string {
	b := head.bolt
	if name := cmp.Or(b.alias, b.name); name != "" {
		return b.kind + ":" + name
	}
	return fmt.Sprintf("%s:%d", b.kind, slices.Index(p.topology.heads(func(other *bolt) bool { return other.kind == b.kind }), head)+1)
}
