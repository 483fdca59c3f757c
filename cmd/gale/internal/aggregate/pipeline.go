package aggregate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/cmd/gale/internal/where"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// The names in a job's state. The job and its table share one.
const (
	aggregateName = "aggregate"
	inputName     = "input"
	topName       = "top"
	outputName    = "output"
)

// pipeline returns the job, and the table to print. The sink may be nil.
func (f *aggregateFlags) pipeline(inputs []input, sink coordinator.Sink) (*trident.Topology, *trident.Table) {
	needed := columns{list: f.explode}
	for _, key := range f.by {
		needed.add(asText(key), "key")
	}
	aggregators := []ops.Aggregator{f.count()}
	for _, r := range f.results.all() {
		aggregators = append(aggregators, r.of(f.columnOf(r, &needed)).As(r.name))
	}

	t := trident.New(aggregateName)
	streams := lo.Map(inputs, func(in input, i int) *trident.Stream { return f.rows(t, i, in, needed) })
	stream := streams[0]
	if len(streams) > 1 {
		stream = stream.Merge(streams[1:]...)
	}
	var table *trident.Table
	if f.time.window.set {
		table = stream.GroupBy(f.by...).Window(f.time.shape()).PersistentAggregate(aggregateName, aggregators...)
	} else {
		table = stream.GroupBy(f.by...).PersistentAggregate(aggregateName, aggregators...)
	}
	if f.allowGaps {
		table.AllowGaps()
	}
	if f.time.keep.set {
		table.Keep(f.time.keep.Duration)
	}
	if f.results.top > 0 {
		table = table.TopN(topName, f.results.top, f.results.order, trident.Per(f.results.per...))
	}
	switch {
	case sink == nil:
	case f.readsTable():
		table.Changes().To(outputName, sink)
	default:
		table.NewValues().To(outputName, sink)
	}
	return t, table
}

func asText(field string) format.Field {
	return format.Field{Path: field, Type: batch.String, AsKey: true}
}

func (f *aggregateFlags) columnOf(r result, needed *columns) string {
	if r.flag == "distinct" {
		return needed.add(asText(r.field), "key")
	}
	if r.takesTimes() && f.isTime(r.field) {
		return needed.add(f.time.declared(r.field), "time")
	}
	return needed.add(f.results.number(r.field), "number")
}

// isTime reports whether a field is known to hold times.
func (f *aggregateFlags) isTime(field string) bool {
	return field == f.time.field || field == recordTime || f.format.name == accessLog && field == "time"
}

// rows returns those of an input that count, with the columns that the table needs.
func (f *aggregateFlags) rows(t *trident.Topology, number int, in input, needed columns) *trident.Stream {
	read := columns{list: needed.list, fields: slices.Clone(needed.fields)}
	timeColumn := ""
	if f.time.window.set {
		timeColumn = read.add(f.time.declared(f.time.field), "time")
	}
	var ofRecords, ofElements []ops.Function
	for _, c := range f.conditions {
		filter := c.Filter(read.add(f.comparedAs(c, in.format), "condition"))
		if !inElement(f.explode, c.Field) {
			ofRecords = append(ofRecords, filter)
			continue
		}
		ofElements = append(ofElements, filter)
		if c.NeedsNumber() {
			// The format then refuses the whole record. The filter would refuse one element, and count the others.
			read.add(format.Field{Path: c.Field, Type: batch.Float}, "float")
		}
	}

	name := inputName
	if number > 0 {
		name += "-" + strconv.Itoa(number+1)
	}
	stream := f.records(t, name, in, &read)
	for _, filter := range ofRecords {
		stream = stream.Each(filter)
	}
	// The time comes after the filters, so that a record which they leave out needs none.
	timeIsInElement := inElement(f.explode, f.time.field)
	if timeColumn != "" && !timeIsInElement {
		stream = stream.EventTime(timeColumn, f.time.latenessOrNever())
	}
	if f.explode != "" {
		stream = read.explode(stream)
	}
	for _, filter := range ofElements {
		stream = stream.Each(filter)
	}
	if timeColumn != "" && timeIsInElement {
		stream = stream.EventTime(timeColumn, f.time.latenessOrNever())
	}
	return stream.Project(lo.Map(needed.fields, func(field format.Field, _ int) string { return field.Name })...)
}

// records returns an input's rows or, if it is a table's, their changes.
func (f *aggregateFlags) records(t *trident.Topology, name string, in input, read *columns) *trident.Stream {
	key := lo.Map(f.primaryKey, func(field string, _ int) string { return read.add(asText(field), "key") })
	declared := f.format.format(in.format, read.declared())
	if !f.readsTable() {
		return t.Stream(name, in.source, declared)
	}
	return t.Table(name, in.source, declared, key...).Changes()
}

// comparedAs declares the field of a condition.
func (f *aggregateFlags) comparedAs(c where.Condition, formatName string) format.Field {
	switch {
	case c.Kind == where.Time:
		return f.time.declared(c.Field)
	case hasCells(formatName) && c.FitsDecimal() && !inElement(f.explode, c.Field): // only the format can read 1.234,50 €
		return anyNumber(c.Field)
	case formatName == debeziumFormat && c.FitsDecimal() && c.NeedsNumber(): // or a decimal as Kafka Connect spells it
		return anyNumber(c.Field)
	default:
		return asText(c.Field)
	}
}

// count has a signature that says what is counted. A job does not store its filters and formats, but it does
// refuse another signature, which keeps a stored table from mixing rows that were chosen or read in two ways.
func (f *aggregateFlags) count() ops.Aggregator {
	var choices []string
	if f.explode != "" {
		choices = append(choices, fmt.Sprintf("--explode %q", f.explode))
	}
	for _, c := range f.conditions {
		choices = append(choices, "--where "+c.String())
	}
	if f.time.zone != nil && f.readsTimes() {
		choices = append(choices, "--zone "+ops.Days(f.time.zone).Zone)
	}
	count := ops.Count()
	return ops.Aggregator{Name: countName, Bind: func(in batch.Schema) (ops.Aggregation, error) {
		a, err := count.Bind(in)
		a.Signature = "count(" + strings.Join(choices, " ") + ")"
		return a, err
	}}
}

// resultNames returns the names that a result row has beside its keys.
func (f *aggregateFlags) resultNames() []string {
	names := f.results.names()
	if f.time.window.set {
		names = append(names, "window_start", "window_end")
	}
	if f.results.top > 0 {
		names = append(names, "rank")
	}
	return names
}

// emptyResult is what a table without rows prints. With no keys and no windows there is always one total.
func (f *aggregateFlags) emptyResult() string {
	if len(f.by) > 0 || f.time.window.set {
		return ""
	}
	row := `{"count":0`
	for _, r := range f.results.all() {
		ofNothing := "null"
		if r.flag == "distinct" {
			ofNothing = "0"
		}
		row += fmt.Sprintf(",%s:%s", lo.Must(json.Marshal(r.name)), ofNothing)
	}
	return row + "}\n"
}
