package patterns_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
	"github.com/galestream/gale/core/patterns"
)

func TestRollingCounter(t *testing.T) {
	for slots, want := range map[int]string{1: "[3 2 0 0 1 0 0 0]", 2: "[3 5 2 0 1 1 0 0]", 4: "[3 5 5 5 3 1 1 1]"} {
		c := patterns.NewRollingCounter[string](slots)
		var got []int64
		for _, n := range []int64{3, 2, 0, 0, 1, 0, 0, 0} {
			c.Add("key", n)
			got = append(got, c.Count("key"))
			c.Advance()
		}
		expect(t, fmt.Sprint(slots, " slots"), got, want)
		expect(t, "keys left", maps.Collect(c.All()), "map[]")
	}
}

func TestRollingCount(t *testing.T) {
	counter := coretest.Bolt{
		New: patterns.RollingCount[string]{Field: "word", Window: 2 * time.Minute, Slots: 2}.New,
		In:  []string{"word"}, Out: []string{"word", "count"}, Config: core.Config{Logger: discard},
	}
	simulate(t, "a key that leaves gets one zero", func(t *testing.T) {
		run := coretest.StartBolt(t, counter)
		for _, n := range []int{3, 2, 0, 0, 1, 0, 0, 0, 0} {
			feed(run, slices.Repeat([]any{"a"}, n)...)
			run.Advance(time.Minute)
		}
		run.Stop()
		expect(t, "counts", run.Out.Values(), "[[a 3] [a 5] [a 2] [a 0] [a 1] [a 1] [a 0]]")
		expectFates(t, run.In, "[1 2 3 4 5 6]", "[]")
	})
	simulate(t, "the end emits the open slot", func(t *testing.T) {
		run := coretest.StartBolt(t, counter)
		feed(run, "a", 7, "a")
		run.Stop()
		expect(t, "counts", run.Out.Values(), "[[a 2]]")
		expectFates(t, run.In, "[1 3]", "[2]")
		expectErrors(t, run.Run, "of type int; want string")
	})
}

func TestRankingsEqualASort(t *testing.T) {
	for seed := range 10 {
		simulate(t, fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			n := 1 + random.IntN(5)
			b := core.NewBuilder("ranks")
			in := coretest.Feed(b, "counts", "key", "count")
			b.Bolt("ranks", patterns.Rank[int]{N: n}.New).From("counts", core.Fields("key")).Output("ranking").Executors(3)
			b.Bolt("top", patterns.MergeRanks[int]{N: n}.New).From("ranks", core.Global()).Output("ranking")
			out := coretest.Capture(b, "top")
			run := coretest.Start(t, b, core.Config{})

			counts := make([]int64, 4+4*seed)
			for step := range 100 {
				key := random.IntN(len(counts))
				counts[key] = max(0, random.Int64N(6)-2)
				in.Emit(key, counts[key])
				if step < 99 {
					run.Advance(time.Second)
				} else {
					run.Stop()
				}

				var want patterns.Ranking[int]
				for key, count := range counts {
					if count > 0 {
						want = append(want, patterns.Ranked[int]{Key: key, Count: count})
					}
				}
				slices.SortStableFunc(want, func(a, b patterns.Ranked[int]) int { return cmp.Compare(b.Count, a.Count) })
				all := out.Values()
				expect(t, "newest ranking", all[len(all)-1][0], fmt.Sprint(want[:min(n, len(want))]))
			}
			expect(t, "acked", len(in.Acked()), "100")
		})
	}
}

func TestExpiringMap(t *testing.T) {
	simulate(t, "", func(t *testing.T) {
		var expired []string
		m := patterns.NewExpiringMap(10*time.Second, func(key string, n int) { expired = append(expired, fmt.Sprint(key, n)) })
		for i, key := range []string{"a", "b", "c", "d"} {
			m.Put(key, i)
		}
		<-time.After(5 * time.Second)
		m.Put("a", 9)
		m.Delete("c")
		expect(t, "at 5 s", maps.Collect(m.All()), "map[a:9 b:1 d:3]")

		<-time.After(5 * time.Second)
		_, found := m.Get("b")
		expect(t, "at 10 s", []any{found, maps.Collect(m.All())}, "[false map[a:9]]")
		m.Put("b", 8)
		next, _ := m.NextExpiry()
		expect(t, "after a put", []any{expired, m.Len(), time.Until(next)}, "[[b1 d3] 2 5s]")

		<-time.After(time.Minute)
		m.Expire()
		_, found = m.NextExpiry()
		expect(t, "at the end", []any{expired, m.Len(), found}, "[[b1 d3 a9 b8] 0 false]")
	})
}
