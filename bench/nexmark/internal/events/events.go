// Package events generates Nexmark's people, auctions and bids as nested JSON. Their proportions,
// sizes and distributions are the defaults of github.com/nexmark/nexmark.
package events

import (
	"strconv"
	"time"
)

// The values of event_type.
const (
	Person = iota
	Auction
	Bid
)

// Lateness is how far the watermark is behind the events.
const Lateness = 4 * time.Second

// Events come in rounds of one person, three auctions and 46 bids.
const (
	RoundLength     = 50
	auctionsInRound = 3
)

const (
	firstID       = 1000
	firstCategory = 10
	categories    = 5

	activePeople = 1000
	openAuctions = 100
	// An event may name a person or an auction that is up to idLead ahead of the newest.
	idLead = 10
	// One person and one auction in every hotEvery are hot, until the next such one comes.
	hotEvery = 100

	// Padding brings each kind's values to about so many bytes.
	personSize  = 200
	auctionSize = 500
	bidSize     = 100
)

var (
	firstNames = []string{"Deiter", "John", "Julie", "Kate", "Luke", "Paul", "Peter", "Sarah", "Saul", "Vicky", "Walter"}
	lastNames  = []string{"Abrams", "Bartels", "Jones", "Noris", "Shultz", "Smith", "Spencer", "Walton", "White"}
	cities     = []string{"Bend", "Boise", "Cheyenne", "Kent", "Los Angeles", "Phoenix", "Portland", "Redmond", "San Francisco", "Seattle"}
	states     = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}
)

// start is just before midnight, so that even a short input has two days.
var start = time.Date(2026, time.January, 14, 23, 59, 58, 0, time.UTC)

// A Generator makes each event from its number and the seed alone.
type Generator struct {
	Seed uint64
	// Gap is the event time from one event to the next.
	Gap time.Duration
}

// UsualGap gives 10,000 events a second.
const UsualGap = 100 * time.Microsecond

// Time returns the time of event i.
func (g Generator) Time(i int64) time.Time {
	return start.Add(time.Duration(i) * g.Gap).Truncate(time.Millisecond)
}

// Append appends event i, without a line end.
func (g Generator) Append(dst []byte, i int64) []byte {
	r := newRandom(g.Seed, i)
	o := object(dst)
	switch place := i % RoundLength; {
	case place == 0:
		o = append(o, `{"event_type":0,"person":{`...)
		g.person(&o, &r, i)
		return o.end(`,"auction":null,"bid":null}`)
	case place <= auctionsInRound:
		o = append(o, `{"event_type":1,"person":null,"auction":{`...)
		g.auction(&o, &r, i)
		return o.end(`,"bid":null}`)
	default:
		o = append(o, `{"event_type":2,"person":null,"auction":null,"bid":{`...)
		g.bid(&o, &r, i)
		return o.end(`}`)
	}
}

func (g Generator) person(o *object, r *random, i int64) {
	name := pick(r, firstNames) + " " + pick(r, lastNames)
	email := r.text(7, ' ') + "@" + r.text(5, ' ') + ".com"
	card := r.fourDigits() + " " + r.fourDigits() + " " + r.fourDigits() + " " + r.fourDigits()
	city := pick(r, cities)
	state := pick(r, states)
	o.number("id", firstID+newestPerson(i))
	o.text("name", name)
	o.text("emailAddress", email)
	o.text("creditCard", card)
	o.text("city", city)
	o.text("state", state)
	o.time("dateTime", g.Time(i))
	o.text("extra", r.padding(personSize-8-len(name)-len(email)-len(card)-len(city)-len(state)))
}

func (g Generator) auction(o *object, r *random, i int64) {
	name := r.text(20, ' ')
	description := r.text(100, ' ')
	initialBid := r.price()
	// On average an auction lasts until openAuctions more have begun.
	meanLength := g.Time(i + openAuctions*RoundLength/auctionsInRound).Sub(g.Time(i))
	length := time.Duration(1+r.below(max(2*meanLength.Milliseconds(), 1))) * time.Millisecond
	seller := newestPerson(i) / hotEvery * hotEvery
	if r.oneIn(4) {
		seller = r.recent(newestPerson(i), activePeople)
	}
	o.number("id", firstID+newestAuction(i))
	o.text("itemName", name)
	o.text("description", description)
	o.number("initialBid", initialBid)
	o.number("reserve", initialBid+r.price())
	o.time("dateTime", g.Time(i))
	o.time("expires", g.Time(i).Add(length))
	o.number("seller", firstID+seller)
	o.number("category", firstCategory+r.below(categories))
	o.text("extra", r.padding(auctionSize-6*8-len(name)-len(description)))
}

func (g Generator) bid(o *object, r *random, i int64) {
	auction := newestAuction(i) / hotEvery * hotEvery
	if r.oneIn(2) {
		auction = r.recent(newestAuction(i), openAuctions+1)
	}
	bidder := newestPerson(i)/hotEvery*hotEvery + 1 // the person after the hot seller
	if r.oneIn(4) {
		bidder = r.recent(newestPerson(i), activePeople)
	}
	from := pick(r, hotChannels)
	if r.oneIn(2) {
		from = pick(r, otherChannels)
	}
	o.number("auction", firstID+auction)
	o.number("bidder", firstID+bidder)
	o.number("price", r.price())
	o.text("channel", from.name)
	o.text("url", from.url)
	o.time("dateTime", g.Time(i))
	o.text("extra", r.padding(bidSize-4*8))
}

// newestPerson counts from 0, and includes event i itself. So does newestAuction.
func newestPerson(i int64) int64 { return i / RoundLength }

func newestAuction(i int64) int64 {
	return i/RoundLength*auctionsInRound + min(i%RoundLength, auctionsInRound) - 1
}

// SideInput returns the table that q13 looks up, as CSV with a header.
func SideInput() []byte {
	table := []byte("key,value\n")
	for key := range SideKeys {
		table = append(table, strconv.Itoa(key)+","+strconv.Itoa(key)+"\n"...)
	}
	return table
}

// SideKeys is the number of rows in the side input.
const SideKeys = 10_000
