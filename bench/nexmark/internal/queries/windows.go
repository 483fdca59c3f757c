package queries

import (
	"context"
	"time"

	"github.com/galestream/gale/bench/nexmark/internal/events"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

const (
	window = 10 * time.Second
	slide  = 2 * time.Second
	// keep is short because a window is of no use once it has gone to the sink.
	keep = time.Second
)

func hotItems(p *Pipeline) Result {
	hottest := p.bids("bid.auction", "bid.dateTime").EventTime("bid.dateTime", events.Lateness).
		GroupBy("bid.auction").Window(ops.Sliding(window, slide)).
		PersistentAggregate("bids", ops.Count()).Keep(keep).
		TopN("hottest", 1, "count", trident.WithTies())
	return stream(hottest.Closed(), "bid.auction", "count")
}

func newSellers(p *Pipeline) Result {
	type times struct {
		Person  time.Time `gale:"person.dateTime,omitempty"`
		Auction time.Time `gale:"auction.dateTime,omitempty"`
	}
	type timed struct{ Time time.Time }
	all := p.read("person.id", "person.name", "person.dateTime", "auction.seller", "auction.dateTime").
		Each(ops.Filter("event_type", func(t int64) bool { return t != events.Bid })).
		Each(ops.Row(func(_ context.Context, t times, emit func(timed)) error {
			if t.Person.IsZero() {
				emit(timed{t.Auction})
			} else {
				emit(timed{t.Person})
			}
			return nil
		})).
		EventTime("Time", events.Lateness)
	distinct := func(name string, eventType int64, columns ...string) *trident.Stream {
		return only(all, eventType, columns...).GroupBy(columns...).Window(ops.Tumbling(window)).
			PersistentAggregate(name, ops.Count()).Keep(keep).Closed().Project(columns...)
	}
	people := distinct("people", events.Person, "person.id", "person.name")
	sellers := distinct("sellers", events.Auction, "auction.seller")
	both := people.GroupBy("person.id").WindowJoin("both", sellers.GroupBy("auction.seller"), trident.InnerJoin, ops.Tumbling(window))
	return stream(both, "person.id", "person.name", "window_start")
}

func sessions(p *Pipeline) Result {
	counts := p.bids("bid.bidder", "bid.dateTime").EventTime("bid.dateTime", events.Lateness).
		GroupBy("bid.bidder").Window(ops.Session(window)).
		PersistentAggregate("sessions", ops.Count()).Keep(keep)
	return stream(counts.Closed(), "bid.bidder", "count", "window_start", "window_end")
}

func bidsByClock(p *Pipeline) Result {
	counts := p.bids("bid.bidder").ProcessingTime().
		GroupBy("bid.bidder").Window(ops.Tumbling(window)).
		PersistentAggregate("bids", ops.Count()).Keep(keep)
	return stream(counts.Closed(), "bid.bidder", "count", "window_start", "window_end")
}
