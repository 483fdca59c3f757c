package core_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

func TestBuildReportsEveryMistake(t *testing.T) {
	s, f := spout{}.factory, bolt{}.factory
	b := core.NewBuilder("bad")
	b.Spout("lines", s).Output("line").DirectStream("control", "x").Stream("errors", "why")
	b.Bolt("lines", f)
	b.Bolt("", f)
	b.Bolt("nothing", nil)
	b.Bolt("component", f).From("linez", core.Shuffle())
	b.Bolt("stream", f).FromStream("lines", "error", core.Shuffle())
	b.Bolt("field", f).From("lines", core.Fields("lien"))
	b.Bolt("keyless", f).From("lines", core.Fields())
	b.Bolt("ungrouped", f).From("lines", core.Grouping{})
	b.Bolt("direct", f).From("lines", core.Direct()).FromStream("lines", "control", core.All())
	b.Bolt("twice", f).From("lines", core.All()).From("lines", core.Global()).Output("a", "a", "").Output("b").Stream("")
	b.Bolt("counts", f).Executors(0).Tasks(-1).MaxPending(3)
	b.Spout("fed", s).From("lines", core.Shuffle()).QueueSize(3)
	b.Bolt("a", f).Output().From("c", core.Shuffle())
	b.Bolt("b", f).Output().From("a", core.Shuffle())
	b.Bolt("c", f).Output().From("b", core.Shuffle())
	b.Bolt("self", f).Output().From("self", core.Shuffle())

	want := []string{
		`bolt "lines": the id is already used at build_test.go:`,
		`bolt "": a component needs an id`,
		`bolt "nothing": the factory is nil`,
		`no component "linez"; did you mean "lines"?`,
		`"lines" has no stream "error"; did you mean "errors"?`,
		`has no field "lien"; did you mean "line"?`,
		`is grouped by no fields`,
		`needs a grouping`,
		`stream "default" of "lines" is not direct`,
		`stream "control" of "lines" is direct`,
		`subscribes to stream "default" of "lines" twice`,
		`has field "a" twice`,
		`field 3 of stream "default" needs a name`,
		`stream "default" is declared twice`,
		`a stream needs a name`,
		`Executors is 0`,
		`Tasks is -1`,
		`MaxPending is for spouts`,
		`a spout cannot subscribe`,
		`QueueSize is for bolts`,
		`cycle a -> b -> c -> a`,
		`cycle self -> self`,
	}
	_, err := b.Build()
	mentions(t, err, want...)
	equal(t, "mistakes that name their line", strings.Count(err.Error(), "\nbuild_test.go:"), len(want))

	_, err = core.NewBuilder("").Build()
	mentions(t, err, "needs a name", "at least one spout")
}

func TestDescribe(t *testing.T) {
	b := core.NewBuilder("shop")
	b.Bolt("sum", bolt{}.factory).Executors(2).Tasks(5).QueueSize(4).From("orders", core.Fields("shop"))
	orders := b.Spout("orders", spout{}.factory).Executors(3).Tasks(1).MaxPending(9).Output("shop", "amount")
	topology := build(t, b)

	want := `{"Name":"shop","Components":[` +
		`{"ID":"orders","Kind":"spout","Tasks":[1],"Executors":[{"Component":"orders","Tasks":[1]}],` +
		`"Streams":[{"Name":"default","Fields":["shop","amount"],"Direct":false}],"Inputs":null,"QueueSize":0,"MaxPending":9},` +
		`{"ID":"sum","Kind":"bolt","Tasks":[2,3,4,5,6],"Executors":[{"Component":"sum","Tasks":[2,3]},{"Component":"sum","Tasks":[4,5,6]}],` +
		`"Streams":[],"Inputs":[{"Source":"orders","Stream":"default","Grouping":"fields(shop)"}],"QueueSize":4,"MaxPending":0}]}`
	equal(t, "description", string(lo.Must(json.Marshal(topology.Describe()))), want)

	first := topology.Describe().Components[0]
	first.Tasks[0], first.Executors[0].Tasks[0], first.Streams[0].Fields[0] = 9, 9, "changed"
	orders.Stream("late")
	equal(t, "description after changes to copies", string(lo.Must(json.Marshal(topology.Describe()))), want)
}

func TestAssignDealsRoundRobin(t *testing.T) {
	b := core.NewBuilder("wordcount")
	b.Spout("spout", spout{}.factory).Executors(2)
	b.Bolt("split", bolt{}.factory).Executors(2)
	b.Bolt("count", bolt{}.factory).Executors(4)
	on := func(component string, task core.TaskID) core.Executor {
		return core.Executor{Component: component, Tasks: []core.TaskID{task}}
	}
	equal(t, "shares", build(t, b).Describe().Assign(2), [][]core.Executor{
		{on("spout", 1), on("split", 3), on("count", 5), on("count", 7)},
		{on("spout", 2), on("split", 4), on("count", 6), on("count", 8)},
	})
}

func TestBadConfigIsRefused(t *testing.T) {
	b := core.NewBuilder("test")
	numbers(b, spout{})
	topology := build(t, b)
	err := topology.Run(t.Context(), core.Config{Ackers: -2, MessageTimeout: -time.Second, MaxSpoutPending: -1, QueueSize: -1})
	mentions(t, err, "Config.Ackers", "Config.MessageTimeout", "Config.MaxSpoutPending", "Config.QueueSize")
	mentions(t, topology.Run(t.Context(), core.Config{MessageTimeout: 30}), "30ns", "give it a unit")
}
