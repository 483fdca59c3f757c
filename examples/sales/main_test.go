package main

import (
	"maps"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/tridenttest"
)

type best struct {
	Region  *string
	Product string
	Revenue batch.Decimal
	Rank    int
	Deleted bool `gale:"_deleted"`
}

// place is the key of the output's table.
type place struct {
	region string
	rank   int
}

// tableOf applies an output's rows as a database does.
func tableOf(rows []best) map[place]string {
	table := map[place]string{}
	for _, row := range rows {
		key := place{"none", row.Rank}
		if row.Region != nil {
			key.region = *row.Region
		}
		table[key] = row.Product + " " + row.Revenue.String()
		if row.Deleted {
			delete(table, key)
		}
	}
	return table
}

func TestRankingFollowsCancelledOrdersAndCustomersWhoMove(t *testing.T) {
	h := tridenttest.New(t)
	orders, customers := tridenttest.NewInput[string](h, 1), tridenttest.NewInput[string](h, 1)
	out := tridenttest.NewOutput[best]()
	h.Start(sales(orders.Source(), customers.Source(), out.Sink()))

	orders.Feed(
		`{"op":"c","after":{"id":1,"customer":7,"product":"mug","amount":"9.50"}}`,
		`{"op":"c","after":{"id":2,"customer":7,"product":"cap","amount":"20.25"}}`,
		`{"op":"c","after":{"id":3,"customer":8,"product":"mug","amount":"1.75"}}`)
	customers.Feed(`{"op":"r","after":{"id":7,"region":"north"}}`)
	want := map[place]string{{"north", 1}: "cap 20.25", {"north", 2}: "mug 9.50", {"none", 1}: "mug 1.75"}
	if got := tableOf(out.Rows()); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	h.Crash()
	orders.Feed(`{"op":"d","before":{"id":2}}`)
	customers.Feed(`{"op":"u","after":{"id":7,"region":"south"}}`, `{"op":"c","after":{"id":8,"region":"south"}}`)
	want = map[place]string{{"south", 1}: "mug 11.25"}
	if got := tableOf(out.Rows()); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
