package simulation

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// pipeline is the one program that all of a world's processes run.
type pipeline struct {
	// parallelism is that of a cluster's workers, who must agree on it. Zero has it follow their number.
	parallelism               int
	shuffled, ranked, windows bool
}

func newPipeline(rng *rand.Rand) pipeline {
	return pipeline{parallelism: rng.IntN(4), shuffled: rng.IntN(4) == 0, ranked: rng.IntN(3) == 0, windows: rng.IntN(3) == 0}
}

type tables struct{ keys, values, top *trident.Table }

// passed is a row that the function has let through, with the number that it drew.
type passed struct{ ID, Luck int64 }

const topRows = 3

func (pl pipeline) build(p *process) (*trident.Topology, tables) {
	type row struct {
		ID, V     int64
		Key       string
		Time      time.Time
		Keep, Bad bool
	}
	w, topology := p.world, trident.New(jobName)
	rows := topology.Stream("in", source{w.input.log.Follow(), p}, format.JSON[row]()).
		EventTime("time", lateness*time.Second, trident.IdleAfter(24*time.Hour)).
		Each(ops.Filter("keep", func(keep bool) bool { return keep }))
	if pl.shuffled {
		rows = rows.Shuffle()
	}
	// The function is not deterministic, so any trace of an attempt that did not commit shows.
	rows = rows.Each(ops.Row(func(_ context.Context, in struct{ Bad bool }, emit func(struct{ Luck int64 })) error {
		if in.Bad {
			return ops.Reject(errors.New("a bad row"))
		} else if w.befalls("function failed") {
			return errMishap
		}
		emit(struct{ Luck int64 }{w.Int64N(1<<40) - 1<<39})
		return nil
	}))

	aggregators := []ops.Aggregator{ops.Count(), ops.Sum("luck").As("luck")}
	t := tables{
		keys:   rows.GroupBy("key").PersistentAggregate("keys", append(aggregators, ops.Last("id").As("last"))...),
		values: rows.GroupBy("v").PersistentAggregate("values", aggregators...),
	}
	if pl.ranked {
		t.top = t.keys.TopN("top", topRows, "luck")
	}
	if pl.windows {
		rows.GroupBy("key").Window(ops.Tumbling(windowSize*time.Second)).PersistentAggregate("windows", aggregators...).Closed().To("closed", p.sink("closed"))
	}
	rows.Project("id", "luck").To("rows", p.sink("rows"))
	rows.To("calls", trident.Deliver(func(ctx context.Context, id string, row passed) error {
		return order(ctx, p, "a callback", func() error {
			if before, again := w.delivered[id]; again && before != row {
				w.fail("exactly once: the callback got %v and then %v under the id %s", before, row, id)
			}
			w.delivered[id] = row
			return nil
		})
	}))
	return topology, t
}
