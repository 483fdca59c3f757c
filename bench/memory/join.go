package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/internal/digest"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

const (
	hotKey        = "hot"
	rowsPerWindow = 3000
)

// hotJoin fills an hour with 3,000 rows on each side, and a larger scale fills more hours.
// The pairs then grow with the input, and not with its square.
func hotJoin(ctx context.Context, t *trial) error {
	rows := t.scaled(rowsPerWindow)
	timeOf := func(row int) time.Time { return epoch.Add(time.Duration(row) * (time.Hour / rowsPerWindow)) }
	for _, side := range []string{"view", "click"} {
		err := writeFile(t.path(side+"s.jsonl"), func(w io.Writer) {
			for row := range rows {
				fmt.Fprintf(w, `{"%sed":%d,"page":"%s","%s":%d}`+"\n", side, timeOf(row).UnixMilli(), hotKey, side, row)
			}
		})
		if err != nil {
			return err
		}
	}
	want := digest.Digest{}
	for first := 0; first < rows; first += rowsPerWindow {
		window := timeOf(first).UnixMilli()
		end := min(first+rowsPerWindow, rows)
		for view := first; view < end; view++ {
			for click := first; click < end; click++ {
				want.Add(window, hotKey, int64(view), int64(click))
			}
		}
	}
	return t.measureJob(ctx, t.name, jobSpec{Job: "hot-join"}, hasDigest(want))
}

func hotJoinJob(ctx context.Context, _ jobSpec) (any, error) {
	type view struct {
		Viewed time.Time
		Page   string
		View   int64
	}
	type click struct {
		Clicked time.Time
		Page    string
		Click   int64
	}
	type pair struct {
		Start       time.Time `gale:"window_start"`
		Page        string
		View, Click int64
	}
	got := digest.Digest{}
	sink := trident.Deliver(func(_ context.Context, _ string, p pair) error {
		got.Add(p.Start.UnixMilli(), p.Page, p.View, p.Click)
		return nil
	})
	t := trident.New("join")
	views := t.Stream("views", file.Lines("views.jsonl"), format.JSON[view]()).EventTime("viewed", time.Minute)
	clicks := t.Stream("clicks", file.Lines("clicks.jsonl"), format.JSON[click]()).EventTime("clicked", time.Minute)
	views.GroupBy("page").
		WindowJoin("pairs", clicks.GroupBy("page"), trident.InnerJoin, ops.Tumbling(time.Hour)).
		To("digest", sink)
	return got, finish(ctx, t)
}
