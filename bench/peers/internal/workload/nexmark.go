package workload

import (
	"cmp"
	"maps"
	"slices"

	"github.com/galestream/gale/bench/internal/digest"
)

// As in Nexmark, each round of 50 events has a person, 3 auctions and 46 bids.
const roundLen, auctionsInRound = 50, 3

// nexmark is an online auction's events. Half of the bids go to the hot one of the latest
// hundred auctions, and three in four auctions come from the hot one of the latest hundred people.
type nexmark struct{}

type auctionEvent struct {
	kind, name              string
	person, auction, amount int64 // the person is also the seller or the bidder
}

func (nexmark) event(i int64) (e auctionEvent, r random) {
	r = randomFor(i)
	recent := func(latest, among, coldOneIn int64) int64 {
		if r.below(coldOneIn) > 0 {
			return latest / 100 * 100
		}
		return latest - r.below(min(among, latest+1))
	}
	round := i / roundLen
	place := i % roundLen
	switch {
	case place == 0:
		e = auctionEvent{kind: "person", person: round}
		e.name = r.pick("Ash", "Birch", "Cedar", "Elm", "Fir", "Oak") + " " + r.pick("North", "South", "East", "West")
	case place <= auctionsInRound:
		e = auctionEvent{kind: "auction", auction: round*auctionsInRound + place - 1, person: recent(round, 1000, 4)}
	default:
		e = auctionEvent{kind: "bid", auction: recent((round+1)*auctionsInRound-1, 100, 2), person: recent(round, 1000, 4)}
	}
	e.amount = 100 + r.below(1_000_000)
	return e, r
}

// Append implements Generator.
func (n nexmark) Append(dst []byte, i int64) []byte {
	e, r := n.event(i)
	dst = number(text(dst, `{"type":"`, e.kind), `","time":`, Time(i))
	switch e.kind {
	case "person":
		dst = text(number(dst, `,"person":`, e.person), `,"name":"`, e.name)
		dst = text(number(dst, `","email":"p`, e.person), `@example.com","state":"`, r.pick("AZ", "CA", "ID", "OR", "WA"), `"`)
	case "auction":
		dst = number(number(number(dst, `,"auction":`, e.auction), `,"seller":`, e.person), `,"reserve":`, e.amount)
		dst = number(number(dst, `,"category":`, r.below(5)), `,"expires":`, Time(i)+r.below(60_000))
	default:
		dst = number(number(number(dst, `,"auction":`, e.auction), `,"bidder":`, e.person), `,"price":`, e.amount)
		dst = text(dst, `,"channel":"`, r.pick("web", "app", "phone"), `"`)
	}
	return append(dst, '}')
}

// HotItems is Nexmark's query 5.
type HotItems struct{ nexmark }

// Want gives the ten auctions with the most bids in each sliding window, and their counts.
func (h HotItems) Want(read Prefix) (digest.Digest, int64) {
	slides := map[int64]map[int64]int64{}
	for i := range read.all() {
		if e, _ := h.event(i); e.kind == "bid" {
			start := Time(i) / slideLen * slideLen
			if slides[start] == nil {
				slides[start] = map[int64]int64{}
			}
			slides[start][e.auction]++
		}
	}
	want, last := digest.Digest{}, read.lastClosed()
	for window := epoch - windowLen + slideLen; window <= last; window += slideLen {
		bids := map[int64]int64{}
		for start := window; start < window+windowLen; start += slideLen {
			for auction, count := range slides[start] {
				bids[auction] += count
			}
		}
		ranked := slices.SortedFunc(maps.Keys(bids), func(a, b int64) int {
			return cmp.Or(cmp.Compare(bids[b], bids[a]), cmp.Compare(a, b))
		})
		for _, auction := range ranked[:min(Top, len(ranked))] {
			want.Add(window, "", auction, bids[auction])
		}
	}
	return want, last
}

// NewSellers is Nexmark's query 8.
type NewSellers struct{ nexmark }

// Want gives a row for each auction whose seller registered in the same tumbling window:
// the seller's name and id, and the reserve.
func (n NewSellers) Want(read Prefix) (digest.Digest, int64) {
	want, last := digest.Digest{}, read.lastClosed()
	for i := range read.all() {
		window := Time(i) / windowLen * windowLen
		// A seller always registers before the auction.
		if e, _ := n.event(i); e.kind == "auction" && window <= last && Time(e.person*roundLen) >= window {
			seller, _ := n.event(e.person * roundLen)
			want.Add(window, seller.name, e.person, e.amount)
		}
	}
	return want, last
}
