package queries

import (
	"slices"
	"time"

	"github.com/galestream/gale/ops"
)

const day = 24 * time.Hour

// truncateTime appends the start of the span of time that a bid is in.
func truncateTime(to string, span time.Duration) ops.Function {
	return ops.Apply("bid.dateTime", to, func(t time.Time) time.Time { return t.Truncate(span) })
}

// byPrice returns an aggregator four times: for all bids, and for the low, the middle and the high ones.
func byPrice(name string, a ops.Aggregator) []ops.Aggregator {
	return []ops.Aggregator{
		a.As(name),
		a.As("low_" + name).Where(ops.Filter("bid.price", func(price int64) bool { return price < 10_000 })),
		a.As("middle_" + name).Where(ops.Filter("bid.price", func(price int64) bool { return price >= 10_000 && price < 1_000_000 })),
		a.As("high_" + name).Where(ops.Filter("bid.price", func(price int64) bool { return price >= 1_000_000 })),
	}
}

// byPriceColumns returns the columns that byPrice makes for some names.
func byPriceColumns(names ...string) (columns []string) {
	for _, name := range names {
		columns = append(columns, name, "low_"+name, "middle_"+name, "high_"+name)
	}
	return columns
}

func biddingStatistics() []ops.Aggregator {
	return slices.Concat(
		byPrice("bids", ops.Count()),
		byPrice("bidders", ops.CountDistinct("bid.bidder")),
		byPrice("auctions", ops.CountDistinct("bid.auction")))
}

var biddingColumns = byPriceColumns("bids", "bidders", "auctions")

func statisticsByDay(p *Pipeline) Result {
	days := p.bids("bid.auction", "bid.bidder", "bid.price", "bid.dateTime").Each(truncateTime("day", day)).
		GroupBy("day").PersistentAggregate("days", biddingStatistics()...)
	return table(days, with([]string{"day"}, biddingColumns...)...)
}

func statisticsByChannel(p *Pipeline) Result {
	channels := p.bids("bid.auction", "bid.bidder", "bid.price", "bid.channel", "bid.dateTime").
		Each(truncateTime("day", day)).Each(truncateTime("minute", time.Minute)).
		GroupBy("bid.channel", "day").PersistentAggregate("channels", append(biddingStatistics(), ops.Max("minute"))...)
	return table(channels, with([]string{"bid.channel", "day", "max"}, biddingColumns...)...)
}

func statisticsByAuction(p *Pipeline) Result {
	aggregators := append(byPrice("bids", ops.Count()), ops.Min("bid.price"), ops.Max("bid.price"), ops.Mean("bid.price"), ops.Sum("bid.price"))
	auctions := p.bids("bid.auction", "bid.price", "bid.dateTime").Each(truncateTime("day", day)).
		GroupBy("bid.auction", "day").PersistentAggregate("auctions", aggregators...)
	return table(auctions, slices.Concat([]string{"bid.auction", "day"}, byPriceColumns("bids"), []string{"min", "max", "mean", "sum"})...)
}
