package main

import (
	"testing"
	"time"

	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestImpressionIsIgnoredOnceItsTenMinutesHavePassed(t *testing.T) {
	h := tridenttest.New(t)
	impressions, clicks := tridenttest.NewInput[impression](h, 1), tridenttest.NewInput[click](h, 1)
	topology := trident.New("clicks")
	table := outcomes(topology, impressions.Source(), clicks.Source())
	h.Start(topology)
	check := func(want outcome) {
		t.Helper()
		if got, _ := tridenttest.Get[outcome](h, table, "boots"); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}

	nine := h.Now().Add(-time.Hour)
	clicks.Feed(click{"a", nine.Add(time.Second)}, click{"a", nine.Add(2 * time.Second)})
	impressions.Feed(impression{"a", "boots", nine}, impression{"b", "boots", nine})
	check(outcome{Ad: "boots", Clicked: 1})

	h.Crash()
	clicks.Feed(click{"b", nine.Add(20 * time.Minute)})
	impressions.Feed(impression{"c", "hats", nine.Add(20 * time.Minute)})
	check(outcome{Ad: "boots", Clicked: 1, Ignored: 1})
}
