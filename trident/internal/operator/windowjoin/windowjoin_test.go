package windowjoin_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

type view struct {
	At   time.Time
	User string
	View int
}

type click struct {
	At    time.Time
	User  string
	Click int
}

// pair has zero for a side that is missing.
type pair struct {
	User        string
	Start       time.Time
	View, Click int
}

type joined struct {
	User        string
	Start       time.Time `gale:"window_start"`
	View, Click *int
}

func (j joined) pair(int) pair { return pair{j.User, j.Start, lo.FromPtr(j.View), lo.FromPtr(j.Click)} }

var start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// input has, in two windows, users with many rows on both sides, on one side only, and with few.
func input() (views []view, clicks []click) {
	random := rand.New(rand.NewPCG(1, 2))
	for minute := range 2 {
		at := func() time.Time { return start.Add(time.Duration(60*minute+random.IntN(60)) * time.Second) }
		add := func(user string, viewed, clicked int) {
			for range viewed {
				views = append(views, view{at(), user, len(views) + 1})
			}
			for range clicked {
				clicks = append(clicks, click{at(), user, len(clicks) + 1})
			}
		}
		add("both", 14, 12)
		add("clicks", 0, 150)
		add("one-view", 1, 90)
		add("views", 150, 0)
		for user := range 40 {
			add(fmt.Sprint("few", user), random.IntN(4), random.IntN(4))
		}
	}
	return views, clicks
}

// bruteForce returns the pairs by window, user, view and click.
func bruteForce(views []view, clicks []click, kind trident.JoinKind) (pairs []pair) {
	matched := map[int]bool{}
	for _, v := range views {
		window := v.At.Truncate(time.Minute)
		before := len(pairs)
		for _, c := range clicks {
			if c.User == v.User && c.At.Truncate(time.Minute).Equal(window) {
				pairs = append(pairs, pair{v.User, window, v.View, c.Click})
				matched[c.Click] = true
			}
		}
		if len(pairs) == before && kind == trident.FullJoin {
			pairs = append(pairs, pair{v.User, window, v.View, 0})
		}
	}
	for _, c := range clicks {
		if !matched[c.Click] && kind == trident.FullJoin {
			pairs = append(pairs, pair{c.User, c.At.Truncate(time.Minute), 0, c.Click})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.User, b.User)) })
	return pairs
}

func TestHotKeysAreJoinedInStepsAndInOrder(t *testing.T) {
	views, clicks := input()
	for _, kind := range []trident.JoinKind{trident.InnerJoin, trident.FullJoin} {
		operatortest.Each(t, func(t *testing.T, tuning operatortest.Tuning) {
			topology, out := trident.New("join"), tridenttest.NewOutput[joined]()
			left := operatortest.Stream(topology, "views", views).EventTime("At", time.Minute).Project("User", "View")
			right := operatortest.Stream(topology, "clicks", clicks).EventTime("At", time.Minute).Project("User", "Click")
			left.GroupBy("User").WindowJoin("pairs", right.GroupBy("User"), kind, ops.Tumbling(time.Minute)).To("out", out.Sink())
			job := operatortest.Finish(t, topology, tuning)

			want := bruteForce(views, clicks, kind)
			operatortest.Equal(t, lo.Map(out.Rows(), joined.pair), want)
			if steps := int(job.Stats().Txid); tuning.StepRows > 0 && steps < len(want)/(4*tuning.StepRows) {
				t.Errorf("%d pairs were made in %d batches, with room for %d in each", len(want), steps, tuning.StepRows)
			}
		})
	}
}

// A run without the join commits a record that no longer says how far it had come.
func TestAJoinThatWasLeftOutBetweenStepsLosesNoPair(t *testing.T) {
	views, clicks := input()
	without := trident.New("join")
	operatortest.Stream(without, "views", views).To("views", tridenttest.NewOutput[view]().Sink())

	topology, out := trident.New("join"), tridenttest.NewOutput[joined]()
	left := operatortest.Stream(topology, "views", views).EventTime("At", time.Hour).Project("User", "View")
	right := operatortest.Stream(topology, "clicks", clicks).EventTime("At", time.Hour).Project("User", "Click")
	left.GroupBy("User").WindowJoin("pairs", right.GroupBy("User"), trident.FullJoin, ops.Tumbling(time.Minute)).To("out", out.Sink())
	operatortest.Finish(t, topology, operatortest.Tuning{Parallelism: 2, StepRows: 60, Crashes: []int{6}, Meanwhile: without})
	operatortest.Equal(t, lo.Map(out.Rows(), joined.pair), bruteForce(views, clicks, trident.FullJoin))
}
