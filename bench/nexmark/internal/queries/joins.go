package queries

import (
	"context"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/nexmark/internal/events"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

func inCategoryTen() ops.Function {
	return ops.Filter("auction.category", func(category int64) bool { return category == 10 })
}

func localItems(p *Pipeline) Result {
	all := p.read("person.id", "person.name", "person.city", "person.state", "auction.id", "auction.seller", "auction.category")
	people := only(all, events.Person, "person.id", "person.name", "person.city", "person.state").
		Each(ops.Filter("person.state", func(state string) bool { return state == "OR" || state == "ID" || state == "CA" }))
	auctions := only(all, events.Auction, "auction.id", "auction.seller", "auction.category").
		Each(inCategoryTen()).Project("auction.id", "auction.seller")
	items := auctions.Join("items", people, trident.InnerJoin, trident.On("auction.seller", "person.id"))
	return stream(items, "person.name", "person.city", "person.state", "auction.id")
}

// validBids pairs each auction with the bids that came while it was open. The queries set
// no limit to an auction's length, so the join has no interval, and keeps every row.
func (p *Pipeline) validBids(auctionFields, bidFields []string) *trident.Stream {
	type times struct {
		Opens   time.Time `gale:"auction.dateTime"`
		Expires time.Time `gale:"auction.expires"`
		Bid     time.Time `gale:"bid.dateTime"`
	}
	auctions, bids := p.auctionsAndBids(auctionFields, bidFields)
	return auctions.Join("bids", bids, trident.InnerJoin, trident.On("auction.id", "bid.auction")).
		Each(ops.Where(func(t times) bool { return !t.Bid.Before(t.Opens) && !t.Bid.After(t.Expires) }))
}

// validPrices is validBids with just the price and one more field of the auction.
func (p *Pipeline) validPrices(field string) *trident.Stream {
	return p.validBids([]string{"auction.id", "auction.dateTime", "auction.expires", field}, []string{"bid.auction", "bid.price", "bid.dateTime"})
}

func meanPriceByCategory(p *Pipeline) Result {
	means := p.validPrices("auction.category").
		GroupBy("auction.id", "auction.category").PersistentAggregate("finals", ops.Max("bid.price").As("final")).
		Changes().GroupBy("auction.category").PersistentAggregate("means", ops.Mean("final"))
	return table(means, "auction.category", "mean")
}

func meanPriceBySeller(p *Pipeline) Result {
	means := p.validPrices("auction.seller").
		GroupBy("auction.seller", "auction.id").
		PersistentAggregate("finals", ops.Max("bid.price").As("final"), ops.Max("auction.expires").As("closed")).
		TopN("latest", 10, "closed", trident.Per("auction.seller")).
		Changes().GroupBy("auction.seller").PersistentAggregate("means", ops.Mean("final"))
	return table(means, "auction.seller", "mean")
}

func winningBids(p *Pipeline) Result {
	type offer struct {
		Price int64     `gale:"bid.price"`
		Opens time.Time `gale:"auction.dateTime"`
		Bid   time.Time `gale:"bid.dateTime"`
	}
	type scored struct{ Score int64 }
	winners := p.validBids(wholeAuction, plainBid).
		Each(ops.Row(func(_ context.Context, o offer, emit func(scored)) error {
			// A ranking goes by one column. In this one the higher price wins, and then the earlier bid.
			emit(scored{o.Price<<32 - o.Bid.Sub(o.Opens).Milliseconds()})
			return nil
		})).
		GroupBy("auction.id").TopN("winners", 1, "Score")
	return table(winners, with(wholeAuction, "auction.id", "bid.bidder", "bid.price", "bid.dateTime", "bid.extra")...)
}

func sideInput(p *Pipeline) Result {
	type entry struct {
		Key   int64  `gale:"key"`
		Value string `gale:"value"`
	}
	side := p.Table("side", p.SideInput, format.CSV[entry](), "key").Preload()
	bids := p.bids("bid.auction", "bid.bidder", "bid.price", "bid.dateTime").
		Each(ops.Apply("bid.auction", "key", func(id int64) int64 { return id % events.SideKeys })).
		StateQuery(side, "key").
		Each(ops.Filter("value", func(value *string) bool { return value != nil }))
	return stream(bids, "bid.auction", "bid.bidder", "bid.price", "bid.dateTime", "value")
}

func bidsWithAuctions(p *Pipeline) Result {
	auctions, bids := p.auctionsAndBids(wholeAuction, wholeBid)
	pairs := bids.Join("pairs", auctions.Each(inCategoryTen()), trident.InnerJoin, trident.On("bid.auction", "auction.id"))
	return stream(pairs, with(wholeBid, auctionDetails...)...)
}
