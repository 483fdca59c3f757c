package trident_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

func TestOnePartitionKeepsItsOrderThroughEveryStep(t *testing.T) {
	type (
		row struct {
			Key, Words string
			Time       time.Time `gale:",unit=ms"`
		}
		word struct{ Word string }
	)
	log, want := memlog.New("a", 1), ""
	for i := range 200 {
		log.Append(0, fmt.Sprintf(`{"key":"k%d","words":"%da %db %dc","time":%d}`, i%7, i, i, i, i/50))
		want += fmt.Sprintf("%da %db %dc ", i, i, i)
	}
	echo := ops.Stateful(func(_ context.Context, k *ops.Key[struct{ Seen bool }, word], w word) error {
		k.Emit(w)
		return nil
	}, nil)
	for _, config := range []trident.Config{{Parallelism: 1}, {Parallelism: 4}, {Parallelism: 3, BatchRows: 17}} {
		topology, tables := trident.New("test"), map[string]*trident.Table{}
		end := func(name string, s *trident.Stream) {
			tables[name] = s.Shuffle().PersistentAggregate("all-"+name,
				ops.Reducer("text", func(s *string, w word) { *s += w.Word + " " }, strings.Clone))
		}
		plain := topology.Stream("plain", log.Bounded(), format.JSON[row]()).Each(ops.Split("words", "word"))
		timed := topology.Stream("timed", log.Bounded(), format.JSON[row]()).EventTime("time", 0).Each(ops.Split("words", "word"))
		end("split", plain.PartitionBy("word"))
		end("distinct", plain.GroupBy("word").Distinct("seen", time.Hour))
		end("process", lo.T2(plain.GroupBy("key").Process("process", echo)).A)
		end("timed", lo.T2(timed.GroupBy("key").Process("timed", echo)).A)
		none := timed.Each(ops.Filter("key", func(string) bool { return false })).Project()
		end("join", timed.Shuffle().GroupBy().WindowJoin("join", none.GroupBy(), trident.LeftJoin, ops.Tumbling(2*time.Millisecond)))
		job := run(t, topology, config)
		for name, table := range tables {
			if got := rows[struct{ Text string }](t, table)[0].Text; got != want {
				t.Errorf("%s with %+v: %.100s", name, config, got)
			}
		}
		closeJob(t, job)
	}
}
