package trident

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/operator/distinct"
	processes "github.com/galestream/gale/trident/internal/operator/process"
	"github.com/galestream/gale/trident/internal/shuffle"
	tables "github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Distinct passes on the first row of each key, and drops the key's other rows
// for as long as it remembers it, by the clock. The keys are kept under the given name.
func (g *Grouped) Distinct(name string, remember time.Duration) *Stream {
	t, n := g.stream.topology, g.node(callSite())
	if err := checkSpan("Distinct", remember); err != nil {
		t.mistake(n, err)
	}
	table := t.table(n, "distinct", name, tables.Layout{Keys: g.keys.Schema(), State: batch.Schema{tables.ExpiresField}})
	table.signature, table.hidden = []string{"distinct"}, true
	t.updates[n] = t.updates[n].afterDistinct(g.keys)
	input := func(p *plan, _ int) task.Columns { return p.carried(n) }
	n.takesOrder = true
	n.exchange(shuffle.ByKey, sidesKeys(g), input)
	n.bolt.factory = func(p *plan) task.Spec {
		return &distinct.Distinct{State: p.kept(table).State, Remember: remember, Output: p.passOn(n, p.carried(n))}
	}
	return t.add(n)
}

// Process runs a function with state and timers for each key, for what no
// aggregator covers: see [ops.Stateful]. It returns the rows that the function
// emits, each after its key's columns, and the table of the keys' state.
//
// On a stream with a lateness, a row waits until the watermark has passed it, and
// the function sees each key's rows and timers in the order of their event times.
// On any other stream it sees rows at once, and timers go by the clock.
func (g *Grouped) Process(name string, processor ops.Processor) (*Stream, *Table) {
	t, in, n := g.stream.topology, g.stream.node, g.node(callSite())
	var process ops.Process
	err := errors.New("the function is nil")
	if processor != nil {
		process, err = processor(in.columns.Schema())
	}
	if err != nil {
		t.fail(n, err)
		process.Reads = nil
	}
	layout := tables.Layout{Keys: g.keys.Schema(), State: append(slices.Clip(process.State), tables.TimersField), Results: lo.Range(len(process.State))}
	table, input := t.table(n, "process", name, layout), in.columns.Select(process.Reads)
	table.signature = []string{fmt.Sprint("state ", process.State)}
	if table.timed {
		table.signature = append(table.signature, fmt.Sprint("waiting rows ", input.Schema()))
	}
	n.takesTime, n.takesOrder = table.timed, true
	n.exchange(shuffle.ByKey, sidesKeys(g), func(*plan, int) task.Columns { return input })
	table.finish()

	emitted := &node{site: n.site, inputs: n.inputs, flow: n.flow}
	if t.anew(emitted, t.newColumns(slices.Concat(layout.Keys, process.Emits)), "output of "+name); table.timed {
		emitted.time = t.hidden("time", batch.Time)
	}
	t.checkNames(emitted)
	out := t.port(n, emitted.flow)
	n.bolt.does = process.Name
	n.bolt.factory = func(p *plan) task.Spec {
		step := process.Name + " at " + n.site
		return &processes.Process{State: p.kept(table).State, NewValues: p.kept(table).NewValues, Process: process, Step: step, Input: input.Schema(), Output: p.output(out.node)}
	}
	return out, table
}
