package queries

import "github.com/galestream/gale/trident"

func highestBids(p *Pipeline) Result {
	highest := p.bids(plainBid...).Each(truncateTime("period", window)).
		GroupBy("period").TopN("highest", 1, "bid.price", trident.WithTies())
	return table(highest, "bid.auction", "bid.price", "bid.bidder", "bid.dateTime", "bid.extra")
}

func lastBids(p *Pipeline) Result {
	return table(p.bids(wholeBid...).GroupBy("bid.bidder", "bid.auction").TopN("last", 1, "bid.dateTime"), wholeBid...)
}

func topBids(p *Pipeline) Result {
	return table(p.bids(wholeBid...).GroupBy("bid.auction").TopN("top", 10, "bid.price"), with(wholeBid, "rank")...)
}
