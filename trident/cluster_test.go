package trident_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func counting(source coordinator.Source, functions ...ops.Function) func() (*trident.Topology, *trident.Table) {
	return func() (*trident.Topology, *trident.Table) { return byUser(source, functions...) }
}

func TestAnyNumberOfWorkersGivesTheSameTable(t *testing.T) {
	lines, want := events(5000, 700)
	log := memlog.New("a", 3).Spread(append(lines, "broken")...)
	for _, slots := range [][]string{{"a"}, {"a", "b"}, {"a", "b", "c"}} {
		c := newCrew(t, trident.Config{BatchRows: 900}, counting(log.Bounded()), slots...)
		var closing sync.WaitGroup
		for _, slot := range slots {
			equal(t, c.jobs[slot].Wait(), nil)
			equal(t, totals(t, c.tables[slot]), want)
			for _, user := range []string{"u1", "u2", "u3", "u4", "u5"} {
				equal(t, lo.T3(trident.Get[total](t.Context(), c.tables[slot], user)).A, want[user])
			}
			equal(t, errors.Is(lo.T3(trident.Get[total](t.Context(), c.tables[slot], "nobody")).C, trident.ErrNotFound), true)
			equal(t, []any{len(deadLetters(t, c.jobs[slot])), c.jobs[slot].Stats().Records, c.jobs[slot].Status().State}, []any{1, int64(5001), trident.Finished})
			contains(t, getText(t, c.jobs[slot], "/api/dead-letters"), `"record":"broken"`)

			out := httptest.NewRecorder()
			c.Routes(slot).ServeHTTP(out, httptest.NewRequest(http.MethodGet, "/api/rows/users", nil))
			equal(t, []any{strings.Count(out.Body.String(), "\n"), out.Header().Get("Gale-Txid")}, []any{len(want), fmt.Sprint(c.jobs[slot].Stats().Txid)})
			// Its shards stay readable for the workers after it.
			closing.Go(func() { closeJob(t, c.jobs[slot]) })
		}
		closing.Wait()
	}
}

func TestRandomPipelinesAgreeWithBruteForceOnACluster(t *testing.T) {
	snapshotEvery(t, 3)
	eachSeed(t, 2, func(t *testing.T, seed uint64) {
		tr, rng := newTrial(t, seed)
		source, withRankings := (*memlog.Log).Follow, true
		c := newCrew(t, trident.Config{}, func() (*trident.Topology, *trident.Table) { return tr.build(source, withRankings), nil })
		// Two of the five slots have a disk that is left over from any earlier epoch.
		begin := func(round int) []string {
			slots := []string{"a", "b", fmt.Sprint("c", round), fmt.Sprint("d", round), fmt.Sprint("e", round)}
			rng.Shuffle(len(slots), func(i, j int) { slots[i], slots[j] = slots[j], slots[i] })
			slots = slots[:1+rng.IntN(3)]
			c.config.Parallelism, c.config.BatchRows, c.config.Memory = rng.IntN(5), 10+rng.IntN(60), []int64{0, 0, 20 << 10}[rng.IntN(3)]
			c.Resize(len(slots))
			c.add(slots...)
			return slots
		}
		for round, part := range lo.Chunk(tr.facts, 110) {
			tr.feed(part)
			if round == 4 {
				break
			}
			withRankings = rng.IntN(3) > 0
			slots := begin(round)
			c.awaitState(slots[0], trident.Running)
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+rng.IntN(300))*time.Millisecond)
			if err := c.jobs[slots[0]].Sync(ctx); err != nil && ctx.Err() == nil {
				t.Fatal(err)
			}
			cancel()
			c.crash(slots...)
		}
		source, withRankings, c.config.Finish = (*memlog.Log).Bounded, true, true
		for _, slot := range begin(4) {
			equal(t, c.jobs[slot].Wait(), nil)
			tr.checkAccounts(c.jobs[slot])
		}
		for _, check := range tr.checks {
			check()
		}
	})
}

// rounds has every key once in each batch, so that a read of two batches would show two counts.
func rounds(log *memlog.Log, keys int) {
	log.Append(0, lo.Times(keys, func(i int) string { return line(fmt.Sprint("u", i), 1) })...)
}

func TestReadsOnAnyWorkerAreOfOneBatch(t *testing.T) {
	const keys = 600
	log, slots := memlog.New("a", 1), []string{"a", "b", "c"}
	c := newCrew(t, trident.Config{}, func() (*trident.Topology, *trident.Table) {
		topology, users := byUser(log.Follow())
		topology.DRPC("counts").Each(ops.Split("args", "name")).StateQuery(users, "name").Project("count").Return()
		topology.DRPC("all").StateQueryAll(users).Project("count").Return()
		return topology, users
	}, slots...)
	rounds(log, keys)
	c.sync("b")
	ctx, stop := context.WithCancel(t.Context())
	var feeder sync.WaitGroup
	defer feeder.Wait()
	defer stop()
	feeder.Go(func() {
		for ; ctx.Err() == nil; _ = c.jobs["c"].Sync(ctx) { // it fails only when the test is over
			rounds(log, keys)
		}
	})

	type counted struct{ Count int64 }
	seen := map[int64]bool{}
	oneCount := func(rows []counted, want int) {
		t.Helper()
		equal(t, []int{len(rows), len(lo.Uniq(rows))}, []int{want, 1})
		seen[rows[0].Count] = true
	}
	for i := 0; len(seen) < 30; i++ {
		slot := slots[i%3]
		oneCount(rows[counted](t, c.tables[slot]), keys)
		oneCount(lo.T3(trident.Call[counted](ctx, c.jobs[slot], "counts", "u1 u2 u3 u4 u5 u6 u7 u8")).A, 8)
		oneCount(lo.T3(trident.Call[counted](ctx, c.jobs[slot], "all", "")).A, keys)

		// Each page is asked of another worker, as behind a load balancer.
		var paged []userRow
		for page, n := (tablePage{}), i; len(paged) == 0 || page.Cursor != ""; n++ {
			page = getJSON[tablePage](t, c.jobs[slots[n%3]], "/api/tables/users?limit=130&cursor="+page.Cursor)
			paged = append(paged, page.Rows...)
		}
		equal(t, len(lo.UniqBy(paged, func(r userRow) string { return r.User })), keys)
		oneCount(lo.Map(paged, func(r userRow, _ int) counted { return counted{r.Count} }), keys)
		equal(t, getJSON[tablePage](t, c.jobs[slot], "/api/tables/users?top=2&by=count").Rows[1].User, "u1")
	}
}

func TestLookupsAndGlobalTablesOnACluster(t *testing.T) {
	type looked struct{ Count, Total *int64 }
	log, out := memlog.New("a", 2), tridenttest.NewOutput[looked]()
	c := newCrew(t, trident.Config{}, func() (*trident.Topology, *trident.Table) {
		topology := trident.New("test")
		s := topology.Stream("events", log.Follow(), format.JSON[event]())
		users, all := s.GroupBy("user").PersistentAggregate("users", ops.Count()), s.PersistentAggregate("all", ops.Count().As("total"))
		s.Each(ops.Filter("bytes", func(n int) bool { return n < 0 })).StateQuery(users, "user").Parallelism(5).StateQuery(all).To("out", out.Sink())
		return topology, all
	}, "a", "b", "c")
	lines, _ := events(400, 40)
	log.Spread(lines...)
	c.sync("a")
	log.Append(1, lo.Times(40, func(i int) string { return line(fmt.Sprint("u", i), -1) })...)
	c.sync("c")
	equal(t, out.Rows(), lo.Times(40, func(int) looked { return looked{new(int64(11)), new(int64(440))} }))
	equal(t, rows[struct{ Total int }](t, c.tables["b"]), []struct{ Total int }{{440}})
}

func TestInactiveJobReadsNothingAndAKilledOneEnds(t *testing.T) {
	log := memlog.New("a", 1).Append(0, line("a", 1))
	c := newCrew(t, trident.Config{}, counting(log.Follow()), "a", "b")
	c.sync("a")
	c.SetActive(false)
	c.await("a", "that both have paused", func(trident.Status) bool { return c.Conditions()["a"].Paused && c.Conditions()["b"].Paused })
	log.Append(0, line("a", 2))
	// The next epoch starts inactive.
	c.crash("b")
	c.awaitState("a", trident.Waiting)
	refused(t, c.jobs["a"], "/api/tables/users", http.StatusServiceUnavailable, "workers are changing")
	refused(t, c.jobs["a"], "/readyz", http.StatusServiceUnavailable)
	c.add("b")
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	equal(t, errors.Is(c.jobs["b"].Sync(ctx), context.DeadlineExceeded), true)
	equal(t, totals(t, c.tables["b"]), map[string]total{"a": {1, 1}})
	for slot, job := range c.jobs {
		c.await(slot, "that it is inactive and ready", func(s trident.Status) bool {
			return s.State == trident.Inactive && lo.T2(ask(job, http.MethodGet, "/readyz")).A == http.StatusOK
		})
	}

	c.SetActive(true)
	c.sync("b")
	c.awaitState("b", trident.Running)
	equal(t, totals(t, c.tables["a"]), map[string]total{"a": {2, 3}})
	c.Kill()
	equal(t, errors.Join(c.jobs["a"].Wait(), c.jobs["b"].Wait()), nil)
}

func TestPipelineThatDoesNotMatchIsRefusedAtItsStart(t *testing.T) {
	log := memlog.New("a", 1).Append(0, line("a", 1))
	c := newCrew(t, trident.Config{}, counting(log.Follow()), "a")
	c.sync("a")
	other := trident.New("test")
	other.Stream("events", log.Follow(), format.JSON[event]()).GroupBy("page").PersistentAggregate("users", ops.Count(), ops.Sum("bytes"))
	_, err := other.Start(t.Context(), trident.Config{Cluster: c.Slot("b")})
	equal(t, errors.Is(err, trident.ErrMismatch), true)
	contains(t, err, "the key of table users")
	equal(t, c.jobs["a"].Status().State, trident.Running)
}

func TestFailureStopsEveryWorkerWithItsCause(t *testing.T) {
	log := memlog.New("a", 2).Append(1, "not json")
	c := newCrew(t, trident.Config{}, counting(log.Bounded()), "a", "b")
	for _, job := range c.jobs {
		contains(t, job.Wait(), "the input does not fit the pipeline")
	}
}

func TestStateMovesBetweenAFolderAndACluster(t *testing.T) {
	lines, want := events(3000, 500)
	log, out, root := memlog.New("a", 1).Append(0, append(lines[:1000:1000], "broken")...), tridenttest.NewOutput[event](), t.TempDir()
	build := func() (*trident.Topology, *trident.Table) { return copying(log.Bounded(), out.Sink()) }
	inspect := func(dir string, f func(*trident.Stored) error) {
		stored := lo.Must(trident.Inspect(filepath.Join(root, dir)))
		equal(t, errors.Join(f(stored), stored.Close()), nil)
	}
	topology, _ := build()
	closeJob(t, run(t, topology, trident.Config{Dir: filepath.Join(root, "first")}))
	var backup bytes.Buffer
	inspect("first", func(s *trident.Stored) error { return s.Backup(t.Context(), &backup) })
	lo.Must0(trident.Restore(t.Context(), filepath.Join(root, "restored"), &backup))

	c := newCrew(t, trident.Config{BatchRows: 300}, build)
	equal(t, errors.Is(trident.Checkout(t.Context(), c.Storage(), filepath.Join(root, "none")), trident.ErrNoState), true)
	lo.Must0(trident.Checkin(t.Context(), c.Storage(), filepath.Join(root, "restored")))
	contains(t, trident.Checkin(t.Context(), c.Storage(), filepath.Join(root, "first")), "has other state")
	finish := func(more []string) {
		log.Append(0, more...)
		c.Resize(2)
		c.add("a", "b")
		equal(t, errors.Join(c.jobs["a"].Wait(), c.jobs["b"].Wait()), nil)
	}
	finish(lines[1000:2000])
	equal(t, len(deadLetters(t, c.jobs["b"])), 1)
	c.crash("a", "b")

	lo.Must0(trident.Checkout(t.Context(), c.Storage(), filepath.Join(root, "mended")))
	inspect("mended", func(s *trident.Stored) error { return s.DropDeadLetters() })
	lo.Must0(trident.Checkin(t.Context(), c.Storage(), filepath.Join(root, "mended")))
	equal(t, []int{len(c.objects("deltas/")), len(c.objects("snapshots/"))}, []int{0, 1})
	finish(lines[2000:])
	equal(t, []any{totals(t, c.tables["a"]), len(deadLetters(t, c.jobs["b"])), numbers(out)}, []any{want, 0, lo.RangeFrom[int64](0, 3000)})
}

func TestLatencyOnAClusterIncludesTheWaitAtAnyWorker(t *testing.T) {
	log := memlog.New("a", 2)
	c := newCrew(t, trident.Config{}, counting(log.Follow()), "a", "b")
	c.sync("a")
	// The second worker reads this partition, and the leader is asked.
	log.Add(memlog.Record{Partition: 1, Value: []byte(line("a", 1)), Time: time.Now().Add(-time.Hour).UnixNano()})
	c.await("a", "the wait", func(s trident.Status) bool { return s.Records == 1 && s.Latency >= time.Hour })
}

func TestSizeAndRetriesOutlastAnEpochAndItsLeader(t *testing.T) {
	watchSteps(t, func(step string, n int) error { return lo.Ternary(step == "source/read" && n == 1, errInjected, nil) })
	lines, _ := events(1000, 300)
	c := newCrew(t, trident.Config{}, counting(memlog.New("a", 1).Append(0, lines...).Follow()))
	c.Resize(2)
	c.add("a")
	contains(t, getText(t, c.jobs["a"], "/api/job"), `"state_bytes":null`)
	equal(t, strings.Contains(getText(t, c.jobs["a"], "/metrics"), "gale_state_bytes"), false)

	c.add("b")
	c.sync("b")
	whole := start(t, lo.T2(byUser(memlog.New("a", 1).Append(0, lines...).Bounded())).A, trident.Config{})
	equal(t, whole.Wait(), nil)
	known := func(s trident.Status) bool { return s.StateBytes == whole.Status().StateBytes && s.Retries == 1 }
	c.await("b", "the leader's figures", known)
	c.crash("a")
	equal(t, known(c.awaitState("b", trident.Waiting)), true)
	c.Resize(1)
	equal(t, known(c.awaitState("b", trident.Running)), true)
}

func TestRefusedRowNamesTheTopology(t *testing.T) {
	type narrow struct{ Bytes int8 }
	log := memlog.New("a", 1).Append(0, line("a", 1000))
	c := newCrew(t, trident.Config{}, func() (*trident.Topology, *trident.Table) {
		return copying(log.Follow(), tridenttest.NewOutput[narrow]().Sink())
	}, "a", "b")
	for _, job := range c.jobs {
		contains(t, job.Wait(), "gale state set-aside --sink copy --txid 1 --row 0 --topology test")
	}
}

func TestRowsWithNoColumnsCrossAnOddNumberOfWorkers(t *testing.T) {
	lines, _ := events(3000, 300)
	log := memlog.New("a", 2).Spread(lines...)
	c := newCrew(t, trident.Config{Parallelism: 3, BatchRows: 700}, func() (*trident.Topology, *trident.Table) {
		topology := trident.New("test")
		return topology, topology.Stream("events", log.Follow(), format.JSON[event]()).Shuffle().PersistentAggregate("all", ops.Count())
	}, "a", "b", "c", "d", "e")
	c.sync("e")
	equal(t, rows[struct{ Count int }](t, c.tables["d"]), []struct{ Count int }{{3000}})
}
