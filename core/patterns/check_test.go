package patterns_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
	"github.com/galestream/gale/core/patterns"
)

func TestMistakesFailTheStart(t *testing.T) {
	write := func(context.Context, []core.Tuple) error { return nil }
	id, pair := []string{"id"}, []string{"id", "count"}
	for _, c := range []struct {
		want           string
		factory        func() core.Bolt
		output         []string
		basic, shuffle bool
	}{
		{want: "CountWindows.MaxPause is 10ns", factory: patterns.CountWindows{Size: 2, MaxPause: 10, Func: list}.New},
		{want: "TimeWindows.Size is 10ns", factory: patterns.TimeWindows{Size: 10, Func: list}.New},
		{want: "TimeWindows.Size is 0s", factory: patterns.TimeWindows{}.New},
		{want: "in no window", factory: patterns.CountWindows{Size: 2, Slide: 3, Func: list}.New},
		{want: "CountWindows.Size is 0", factory: patterns.CountWindows{Func: list}.New},
		{want: "Func is nil", factory: patterns.CountWindows{Size: 2}.New},
		{want: "Builder.Bolt", factory: patterns.CountWindows{Size: 2, Func: list}.New, basic: true},
		{want: "nowhere to go", factory: patterns.EventWindows{TimeField: "v", Size: time.Hour, Func: list}.New},
		{want: `no field "time"`, factory: patterns.EventWindows{TimeField: "time", Size: time.Hour, Func: list}.New},
		{want: "Batcher.Delay is 1m0s", factory: patterns.Batcher{Delay: time.Minute, Write: write}.New},
		{want: "Join.On is empty", factory: patterns.Join{}.New, output: id},
		{want: "Join.Expire is 1h0m0s", factory: patterns.Join{On: id, Expire: time.Hour}.New, output: id},
		{want: "write a.v or b.v", factory: patterns.Join{On: id}.New, output: []string{"v"}},
		{want: `no input has the output field "count"`, factory: patterns.Join{On: id}.New, output: pair},
		{want: "the grouping fields(id)", factory: patterns.Join{On: id}.New, output: id, shuffle: true},
		{want: "the grouping fields(v)", factory: patterns.RollingCount[int]{Field: "v", Window: time.Hour}.New, output: pair},
		{want: "declare ones like", factory: patterns.RollingCount[int]{Field: "id", Window: time.Hour}.New, output: id},
		{want: "N is 0", factory: patterns.Rank[int]{}.New, output: id},
		{want: "the grouping global", factory: patterns.MergeRanks[int]{N: 1}.New, output: id},
	} {
		b := core.NewBuilder("mistake")
		coretest.Feed(b, "a", "id", "v")
		coretest.Feed(b, "b", "id", "v")
		declare, grouping := b.Bolt, core.Fields("id")
		if c.basic {
			declare = b.BasicBolt
		}
		if c.shuffle {
			grouping = core.Shuffle()
		}
		bolt := declare("bolt", c.factory).From("a", grouping).From("b", grouping).Tasks(2)
		if c.output != nil {
			bolt.Output(c.output...)
		}
		topology, err := b.Build()
		if err != nil {
			t.Fatal(err)
		}
		job, err := topology.Start(t.Context(), core.Config{})
		if err == nil {
			err = job.Stop(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}
