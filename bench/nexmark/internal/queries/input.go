package queries

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/nexmark/internal/events"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

var fieldTypes = map[string]batch.Type{
	"person.id": batch.Int, "person.name": batch.String, "person.city": batch.String, "person.state": batch.String,
	"person.dateTime": batch.Time,

	"auction.id": batch.Int, "auction.itemName": batch.String, "auction.description": batch.String,
	"auction.initialBid": batch.Int, "auction.reserve": batch.Int, "auction.dateTime": batch.Time, "auction.expires": batch.Time,
	"auction.seller": batch.Int, "auction.category": batch.Int, "auction.extra": batch.String,

	"bid.auction": batch.Int, "bid.bidder": batch.Int, "bid.price": batch.Int, "bid.channel": batch.String,
	"bid.url": batch.String, "bid.dateTime": batch.Time, "bid.extra": batch.String,
}

var (
	// auctionDetails is all of an auction but its id.
	auctionDetails = []string{"auction.itemName", "auction.description", "auction.initialBid", "auction.reserve",
		"auction.dateTime", "auction.expires", "auction.seller", "auction.category", "auction.extra"}
	wholeAuction = with([]string{"auction.id"}, auctionDetails...)
	wholeBid     = []string{"bid.auction", "bid.bidder", "bid.price", "bid.channel", "bid.url", "bid.dateTime", "bid.extra"}
	// plainBid lacks the channel and the URL.
	plainBid = []string{"bid.auction", "bid.bidder", "bid.price", "bid.dateTime", "bid.extra"}
)

// read returns all events, with their type and the given fields.
func (p *Pipeline) read(names ...string) *trident.Stream {
	fields := []format.Field{{Name: "event_type", Type: batch.Int}}
	for _, name := range names {
		fields = append(fields, format.Field{Name: name, Type: fieldTypes[name]})
	}
	return p.Stream("events", p.Events, format.JSONFields(fields...))
}

// only returns some columns of the events of one type.
func only(all *trident.Stream, eventType int64, columns ...string) *trident.Stream {
	return all.Each(ops.Filter("event_type", func(t int64) bool { return t == eventType })).Project(columns...)
}

func (p *Pipeline) bids(fields ...string) *trident.Stream {
	return only(p.read(fields...), events.Bid, fields...)
}

func (p *Pipeline) auctionsAndBids(auctionFields, bidFields []string) (auctions, bids *trident.Stream) {
	all := p.read(with(auctionFields, bidFields...)...)
	return only(all, events.Auction, auctionFields...), only(all, events.Bid, bidFields...)
}
