package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/internal/digest"
	"github.com/galestream/gale/bench/peers/internal/workload"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

var pipelines = map[string]func(*pipeline) error{
	"words": words, "sum": sum, "yahoo": yahoo, "q5": hotItems, "q8": newSellers, "orders": orders,
}

type pipeline struct {
	*trident.Topology
	source coordinator.Source
	// result is filled by a sink, or by readTable after the job has stopped.
	result    digest.Digest
	readTable func() error
	lanes     *trident.Table
}

func words(p *pipeline) error {
	counts := p.Stream("lines", p.source, format.Text("line")).Each(ops.Split("line", "word")).
		GroupBy("word").PersistentAggregate("counts", ops.Count())
	scan(p, counts, func(r struct {
		Word  string
		Count int64
	}) {
		p.result.Add(0, r.Word, r.Count, 0)
	})
	return nil
}

type visit struct {
	User  string `json:"user"`
	Bytes int64  `json:"bytes"`
}

type laneVisit struct {
	User  string `json:"user"`
	Bytes int64  `json:"bytes"`
	Lane  int64  `json:"lane"`
}

type total struct {
	User       string
	Count, Sum int64
}

func sum(p *pipeline) error {
	var visits *trident.Stream
	if *live {
		visits = p.Stream("visits", p.source, format.JSON[laneVisit]())
		p.lanes = visits.GroupBy("lane").PersistentAggregate("lanes", ops.Count())
	} else {
		visits = p.Stream("visits", p.source, format.JSON[visit]())
	}
	if *variant == "structs" {
		visits = visits.Each(ops.Where(func(v visit) bool { return v.User != "" && v.Bytes >= 0 })).
			Map(ops.Row(func(_ context.Context, v visit, emit func(visit)) error {
				emit(visit{User: strings.TrimSpace(v.User), Bytes: v.Bytes})
				return nil
			}))
	}
	totals := visits.GroupBy("user").PersistentAggregate("totals", ops.Count(), ops.Sum("bytes"))
	scan(p, totals, func(r total) { p.result.Add(0, r.User, r.Count, r.Sum) })
	return nil
}

type windowed struct {
	Start time.Time `gale:"window_start"`
}

func yahoo(p *pipeline) error {
	type event struct {
		Ad   string    `json:"ad_id"`
		Type string    `json:"event_type"`
		Time time.Time `json:"event_time"`
	}
	type views struct {
		windowed
		Campaign string
		Count    int64
	}
	lines, err := os.ReadFile(filepath.Join(*dir, "campaigns.txt"))
	campaigns := map[string]string{}
	for line := range strings.Lines(string(lines)) {
		ad, campaign, _ := strings.Cut(strings.TrimSpace(line), " ")
		campaigns[ad] = campaign
	}
	p.Stream("events", p.source, format.JSON[event]()).EventTime("event_time", workload.Lateness).
		Each(ops.Filter("event_type", is("view"))).
		Each(ops.Apply("ad_id", "campaign", func(ad string) string { return campaigns[ad] })).
		GroupBy("campaign").Window(ops.Tumbling(workload.Window)).
		PersistentAggregate("views", ops.Count()).Keep(workload.Window).
		Closed().To("digest", sink(func(r views) { p.result.Add(r.Start.UnixMilli(), r.Campaign, r.Count, 0) }))
	return err
}

func hotItems(p *pipeline) error {
	type event struct {
		Type    string    `json:"type"`
		Time    time.Time `json:"time"`
		Auction *int64    `json:"auction"`
	}
	type item struct {
		windowed
		Auction, Count int64
	}
	p.Stream("events", p.source, format.JSON[event]()).EventTime("time", workload.Lateness).
		Each(ops.Filter("type", is("bid"))).
		GroupBy("auction").Window(ops.Sliding(workload.Window, workload.Slide)).
		PersistentAggregate("bids", ops.Count()).Keep(workload.Slide).TopN("hot", workload.Top, "count").
		Closed().To("digest", sink(func(r item) { p.result.Add(r.Start.UnixMilli(), "", r.Auction, r.Count) }))
	return nil
}

func newSellers(p *pipeline) error {
	type event struct {
		Type    string    `json:"type"`
		Time    time.Time `json:"time"`
		Person  *int64    `json:"person"`
		Name    *string   `json:"name"`
		Seller  *int64    `json:"seller"`
		Reserve *int64    `json:"reserve"`
	}
	type pair struct {
		windowed
		Name            string
		Person, Reserve int64
	}
	events := p.Stream("events", p.source, format.JSON[event]()).EventTime("time", workload.Lateness)
	people := events.Each(ops.Filter("type", is("person"))).Project("person", "name")
	auctions := events.Each(ops.Filter("type", is("auction"))).Project("seller", "reserve")
	people.GroupBy("person").WindowJoin("sellers", auctions.GroupBy("seller"), trident.InnerJoin, ops.Tumbling(workload.Window)).
		To("digest", sink(func(r pair) { p.result.Add(r.Start.UnixMilli(), r.Name, r.Person, r.Reserve) }))
	return nil
}

func is(want string) func(string) bool { return func(s string) bool { return s == want } }

func sink[T any](add func(T)) coordinator.Sink {
	return trident.Deliver(func(_ context.Context, _ string, row T) error {
		add(row)
		return nil
	})
}

// scan makes a table the job's result.
func scan[T any](p *pipeline, table *trident.Table, add func(T)) {
	p.readTable = func() error {
		reader, err := batch.NewReader[T](table.Schema())
		if err != nil {
			return err
		}
		_, err = table.Scan(context.Background(), func(b *batch.Batch) error {
			var row T
			for i := range b.Len() {
				if err := reader.Read(b, i, &row); err != nil {
					return err
				}
				add(row)
			}
			return nil
		})
		return err
	}
}
