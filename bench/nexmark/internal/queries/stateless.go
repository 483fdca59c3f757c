package queries

import (
	"context"
	"strings"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/file"
)

func passThrough(p *Pipeline) Result { return stream(p.bids(plainBid...), plainBid...) }

// eurosPerDollar is in thousandths.
const eurosPerDollar = 908

func toEuros() ops.Function {
	type dollars struct {
		Price int64 `gale:"bid.price"`
	}
	type euros struct {
		Price batch.Decimal `gale:"euros,scale=3"`
	}
	return ops.Row(func(_ context.Context, in dollars, emit func(euros)) error {
		emit(euros{batch.NewDecimal(in.Price*eurosPerDollar, 3)})
		return nil
	})
}

func convertCurrency(p *Pipeline) Result {
	return stream(p.bids(plainBid...).Each(toEuros()), "bid.auction", "bid.bidder", "euros", "bid.dateTime", "bid.extra")
}

func selection(p *Pipeline) Result {
	chosen := p.bids("bid.auction", "bid.price").Each(ops.Filter("bid.auction", func(id int64) bool { return id%123 == 0 }))
	return stream(chosen, "bid.auction", "bid.price")
}

func logToFiles(p *Pipeline) Result {
	p.bids(plainBid...).To("log", file.Folder(p.Folder, file.ByHour("bid.dateTime", "UTC")))
	return Result{}
}

func calculation(p *Pipeline) Result {
	bids := p.bids(plainBid...).
		Each(ops.Filter("bid.price", func(price int64) bool {
			thousandths := price * eurosPerDollar
			return thousandths > 1_000_000*1000 && thousandths < 50_000_000*1000
		})).
		Each(toEuros()).
		Each(ops.Apply("bid.dateTime", "part_of_day", partOfDay)).
		Each(ops.Apply("bid.extra", "cs", func(extra string) int { return strings.Count(extra, "c") }))
	return stream(bids, "bid.auction", "bid.bidder", "euros", "part_of_day", "bid.dateTime", "bid.extra", "cs")
}

func partOfDay(t time.Time) string {
	switch hour := t.UTC().Hour(); {
	case hour >= 8 && hour <= 18:
		return "dayTime"
	case hour <= 6 || hour >= 20:
		return "nightTime"
	default:
		return "otherTime"
	}
}

func channelIDs(p *Pipeline) Result {
	type origin struct {
		Channel string `gale:"bid.channel"`
		URL     string `gale:"bid.url"`
	}
	type identified struct {
		ID string `gale:"channel_id"`
	}
	bids := p.bids("bid.auction", "bid.bidder", "bid.price", "bid.channel", "bid.url").
		Each(ops.Row(func(_ context.Context, in origin, emit func(identified)) error {
			if id, ok := channelID(in.Channel, in.URL); ok {
				emit(identified{id})
			}
			return nil
		}))
	return stream(bids, "bid.auction", "bid.bidder", "bid.price", "bid.channel", "channel_id")
}

var knownChannels = []struct{ name, id string }{{"apple", "0"}, {"google", "1"}, {"facebook", "2"}, {"baidu", "3"}}

func channelID(channel, url string) (id string, ok bool) {
	for _, known := range knownChannels {
		if strings.EqualFold(channel, known.name) {
			return known.id, true
		}
	}
	for part := range strings.SplitSeq(url, "&") {
		if id, ok := strings.CutPrefix(part, "channel_id="); ok {
			return id, true
		}
	}
	return "", false
}

func urlDirectories(p *Pipeline) Result {
	type link struct {
		URL string `gale:"bid.url"`
	}
	type directories struct{ Dir1, Dir2, Dir3 string }
	bids := p.bids("bid.auction", "bid.bidder", "bid.price", "bid.channel", "bid.url").
		Each(ops.Row(func(_ context.Context, in link, emit func(directories)) error {
			var parts [6]string // the scheme, nothing, the host and three directories
			rest := in.URL
			for i := range parts {
				parts[i], rest, _ = strings.Cut(rest, "/")
			}
			emit(directories{parts[3], parts[4], parts[5]})
			return nil
		}))
	return stream(bids, "bid.auction", "bid.bidder", "bid.price", "bid.channel", "Dir1", "Dir2", "Dir3")
}
