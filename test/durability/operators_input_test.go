package durability

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/coordinator/memlog"
)

// The archives testdata/operators-*.zip were made from this input, so it may not change.
//
// It comes in rounds, and each round is one run of the job. A round brings ten minutes of
// event time, and the clock stands still during it.

const (
	// A specimen has committed so many rounds. The test adds the others.
	specimenRounds = 2
	allRounds      = 4

	roundLength    = 10 * time.Minute
	ordersPerRound = 120
	buyers         = 12
)

var firstRoundStart = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func roundStart(round int) time.Time { return firstRoundStart.Add(time.Duration(round) * roundLength) }

// lastTime is the latest time in a round. Every partition has a record of that time, so
// the watermark after a round is the same however the partitions took turns.
func lastTime(round int) time.Time { return roundStart(round + 1).Add(-time.Second) }

func clockIn(round int) time.Time {
	minutes := [allRounds]int{0, 10, 30, 50}[round]
	return firstRoundStart.AddDate(1, 0, 0).Add(time.Duration(minutes) * time.Minute)
}

func buyerName(buyer int) string { return fmt.Sprintf("b%02d", buyer) }

// scatter stands in for a random number, and is the same in every release of Go.
func scatter(n, below int) int {
	return int((uint64(n+1) * 0x9e3779b97f4a7c15 >> 40) * uint64(n+7) % 1009 % uint64(below))
}

type order struct {
	ID    int64     `json:"id"`
	Time  time.Time `json:"time"`
	Buyer string    `json:"buyer"`
	Shop  *string   `json:"shop"`
	// Amount differs in every order, so that MinBy and MaxBy meet no ties.
	Amount int64 `json:"amount"`
	// Price has two places, and at the default scale needs more than 64 bits.
	Price json.Number `json:"price"`
	// Weight is a multiple of a quarter, so that its sum is exact in any order.
	Weight float64 `json:"weight"`
	Note   *string `json:"note"`

	cents            int64
	round, partition int
}

// ordersIn returns a round's orders, which are up to 16 s out of order. A buyer keeps to one partition.
func ordersIn(round int) []order {
	var orders []order
	for i := range ordersPerRound {
		id := round*ordersPerRound + i
		buyer := scatter(id, buyers)
		at := roundStart(round).Add(time.Duration(5000*i-4000*(i%5)*(i%2)+i+1) * time.Millisecond)
		if fromEnd := ordersPerRound - i; fromEnd <= 2 {
			buyer = fromEnd
			at = lastTime(round)
		}
		o := order{
			ID:        int64(id),
			Time:      at,
			Buyer:     buyerName(buyer),
			Amount:    int64(1 + id*7919%10007),
			Weight:    float64(id%41-10) / 4,
			cents:     100_000_000_000_000 + int64(id*37),
			round:     round,
			partition: buyer % 2,
		}
		o.Price = json.Number(centsText(o.cents))
		if id%7 != 0 {
			o.Shop = new(fmt.Sprint("s", id%3))
		}
		if id%4 != 0 {
			o.Note = new(fmt.Sprint("n", id*13%50))
		}
		orders = append(orders, o)
	}
	return orders
}

func centsText(cents int64) string {
	text := fmt.Sprintf("%d.%02d", cents/100, cents%100)
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

// brokenOrder comes after each round's orders.
func brokenOrder(round int) string { return fmt.Sprint("broken ", round) }

type payment struct {
	Payment int64     `json:"payment"`
	Paid    time.Time `json:"paid"`
	Buyer   string    `json:"buyer"`

	late bool
}

// paymentsIn returns a round's payments. Some are of buyers who never order, and the last is late.
func paymentsIn(round int) []payment {
	const perRound = 40
	var payments []payment
	for i := range perRound {
		id := round*perRound + i
		at := roundStart(round).Add(time.Duration(i) * roundLength / perRound)
		payments = append(payments, payment{Payment: int64(id), Paid: at, Buyer: buyerName(scatter(id+1000, buyers+2))})
	}
	payments[perRound-2].Paid = lastTime(round)
	payments[perRound-1].Paid = roundStart(round)
	payments[perRound-1].late = true
	return payments
}

type ping struct {
	Device string `json:"device"`
	Round  int64  `json:"round"`
}

// idleLimit is how long a device is remembered, by the clock. What round 0 left is due in
// round 2, and what round 1 left is due in round 3.
const idleLimit = 25 * time.Minute

// pingsIn returns a round's pings. A device's name has the rounds that it pings in. None
// does so in the round in which it falls due, where the result could depend on the batches.
func pingsIn(round int) []ping {
	var pings []ping
	for i, rounds := range []string{"0", "1", "2", "3", "01", "03", "12", "23"} {
		if !strings.Contains(rounds, fmt.Sprint(round)) {
			continue
		}
		for twin := range 3 {
			p := ping{Device: fmt.Sprintf("d%d-%s", twin, rounds), Round: int64(round)}
			pings = append(pings, slices.Repeat([]ping{p}, 1+(i+twin)%4)...)
		}
	}
	return pings
}

// A subscription without a plan is sent as a tombstone.
type subscription struct {
	Buyer string `json:"buyer"`
	Plan  string `json:"plan"`
}

func subscriptionsIn(round int) []subscription {
	var subscriptions []subscription
	for buyer := range buyers {
		switch (buyer + round) % 4 {
		case 0:
			subscriptions = append(subscriptions, subscription{Buyer: buyerName(buyer)})
		case 1, 2:
			subscriptions = append(subscriptions, subscription{Buyer: buyerName(buyer), Plan: fmt.Sprint("plan", round)})
		}
	}
	return subscriptions
}

func linesIn(round int) []string {
	var lines []string
	for i := range 10 {
		lines = append(lines, fmt.Sprintf("round%d line%d of the file", round, i))
	}
	return lines
}

// upTo joins the first rounds of an input.
func upTo[T any](rounds int, in func(round int) []T) []T {
	var all []T
	for round := range rounds {
		all = append(all, in(round)...)
	}
	return all
}

// recordsUpTo counts what all the streams read. Three streams read the payments.
func recordsUpTo(rounds int) int64 {
	orders := len(upTo(rounds, ordersIn)) + rounds
	payments := len(upTo(rounds, paymentsIn))
	return int64(orders + 3*payments + len(upTo(rounds, pingsIn)) + len(upTo(rounds, subscriptionsIn)) + len(upTo(rounds, linesIn)))
}

func jsonOf(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

type logs struct{ orders, payments, pings, subscriptions *memlog.Log }

// logsUpTo returns the input as it stands in the last of some rounds.
func logsUpTo(rounds int) logs {
	newLog := func(name string, partitions int) *memlog.Log {
		log := memlog.New(name, partitions)
		log.Now = func() time.Time { return clockIn(rounds - 1) } // so no partition turns idle
		return log
	}
	l := logs{
		orders:        newLog("orders", 2),
		payments:      newLog("payments", 1),
		pings:         newLog("pings", 1),
		subscriptions: newLog("subscriptions", 1),
	}
	for round := range rounds {
		l.addOrders(ordersIn(round))
		l.orders.Append(0, brokenOrder(round))
	}
	for _, p := range upTo(rounds, paymentsIn) {
		l.payments.Append(0, jsonOf(p))
	}
	for _, p := range upTo(rounds, pingsIn) {
		l.pings.Append(0, jsonOf(p))
	}
	for _, s := range upTo(rounds, subscriptionsIn) {
		record := memlog.Record{Key: []byte(s.Buyer)}
		if s.Plan != "" {
			record.Value = []byte(jsonOf(s))
		}
		l.subscriptions.Add(record)
	}
	return l
}

// addOrders appends orders, which readers see all at once.
func (l logs) addOrders(orders []order) {
	var records []memlog.Record
	for _, o := range orders {
		records = append(records, memlog.Record{Partition: o.partition, Value: []byte(jsonOf(o))})
	}
	l.orders.Add(records...)
}
