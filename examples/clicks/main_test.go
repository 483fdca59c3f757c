package main

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/samber/lo"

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

func Example() {
	dir := lo.Must(os.MkdirTemp("", "clicks"))
	defer func() { lo.Must0(os.RemoveAll(dir)) }()
	impressions, clicks := filepath.Join(dir, "impressions.jsonl"), filepath.Join(dir, "clicks.jsonl")
	lo.Must0(os.WriteFile(impressions, []byte(`{"id":"1","ad":"boots","time":"2026-03-02T09:00:00Z"}`+"\n"), 0o600))
	lo.Must0(os.WriteFile(clicks, []byte(`{"impression":"1","time":"2026-03-02T09:11:00Z"}`+"\n"), 0o600))
	lo.Must0(run(context.Background(), impressions, clicks))
	// Output: boots: 0 clicked, 1 ignored
}
