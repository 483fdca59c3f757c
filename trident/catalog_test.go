package trident_test

import (
	"errors"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident"
)

// seeded returns a log of one record, and a folder in which byUser has read it.
func seeded(t *testing.T) (*memlog.Log, string) {
	log, dir := memlog.New("a", 2).Append(0, line("a", 1)), t.TempDir()
	topology, _ := byUser(log.Bounded())
	closeJob(t, run(t, topology, trident.Config{Dir: dir, Parallelism: 1}))
	return log, dir
}

func TestNewFilterAndParallelismKeepTheState(t *testing.T) {
	log, dir := seeded(t)
	log.Append(1, line("a", 2), line("a", 3))
	topology, users := byUser(log.Bounded(), ops.Filter("bytes", func(n int) bool { return n != 2 }))
	job := run(t, topology, trident.Config{Dir: dir, Parallelism: 7})
	equal(t, totals(t, users), map[string]total{"a": {2, 4}})
	equal(t, []int64{job.Stats().Records, job.RunStats().Records}, []int64{3, 2})
}

func TestChangedPipelineIsRefusedWithTheDifference(t *testing.T) {
	log, dir := seeded(t)
	log.Append(0, line("a", 2))
	type pipeline struct {
		job, stream string
		log         *memlog.Log
		key         string
		second      ops.Aggregator
	}
	for want, p := range map[string]pipeline{
		"the job's name: stored test, now other":                                      {"other", "events", log, "user", ops.Sum("bytes")},
		"input of table users: stored stream events, now stream renamed":              {"test", "renamed", log, "user", ops.Sum("bytes")},
		"input of stream events: stored log a, now log b":                             {"test", "events", memlog.New("b", 1), "user", ops.Sum("bytes")},
		"key of table users: stored (user string), now (page string)":                 {"test", "events", log, "page", ops.Sum("bytes")},
		"of table users: stored count(), sum(bytes int), now count(), max(bytes int)": {"test", "events", log, "user", ops.Max("bytes")},
	} {
		topology := trident.New(p.job)
		topology.Stream(p.stream, p.log.Bounded(), format.JSON[event]()).GroupBy(p.key).PersistentAggregate("users", ops.Count(), p.second)
		_, err := topology.Start(t.Context(), trident.Config{Dir: dir})
		equal(t, errors.Is(err, trident.ErrMismatch), true)
		contains(t, err, want, dir)
	}
	topology, users := byUser(log.Bounded())
	run(t, topology, trident.Config{Dir: dir})
	equal(t, totals(t, users), map[string]total{"a": {2, 3}})
}

func TestTableThatMissedInputIsNeverPassedOffAsComplete(t *testing.T) {
	log, dir := seeded(t)
	build := func(names ...string) (*trident.Topology, map[string]*trident.Table) {
		topology := trident.New("test")
		s := topology.Stream("events", log.Bounded(), format.JSON[event]()).GroupBy("user")
		return topology, lo.SliceToMap(names, func(name string) (string, *trident.Table) {
			return name, s.PersistentAggregate(name, ops.Count(), ops.Sum("bytes"))
		})
	}
	gaps := func(table *trident.Table) []trident.Gap {
		_, at, err := trident.Rows[total](t.Context(), table)
		lo.Must0(err)
		return at.Gaps
	}

	// "late" is added, and "users" is left out.
	log.Append(0, line("a", 2))
	topology, tables := build("late")
	_, err := topology.Start(t.Context(), trident.Config{Dir: dir})
	contains(t, err, "table late", "batches 1 to 1", "AllowGaps")
	tables["late"].AllowGaps()
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))

	stored := lo.Must(trident.Inspect(dir))
	equal(t, stored.Tables(), []string{"late", "users"})
	equal(t, totals(t, lo.Must(stored.Table("users"))), map[string]total{"a": {1, 1}})
	equal(t, gaps(lo.Must(stored.Table("users"))), []trident.Gap{{From: 2, To: 2}})
	lo.Must0(stored.Close())

	// "users" comes back. The gap of "late" is known by now, and needs no second consent.
	log.Append(0, line("a", 4))
	topology, tables = build("late", "users")
	_, err = topology.Start(t.Context(), trident.Config{Dir: dir})
	contains(t, err, "table users", "batches 2 to 2")
	tables["users"].AllowGaps()
	run(t, topology, trident.Config{Dir: dir})
	equal(t, totals(t, tables["users"]), map[string]total{"a": {2, 5}})
	equal(t, gaps(tables["users"]), []trident.Gap{{From: 2, To: 2}})
	equal(t, gaps(tables["late"]), []trident.Gap{{From: 1, To: 1}})
}

func TestNewStreamWithItsOwnTableIsComplete(t *testing.T) {
	log, dir := seeded(t)
	topology, _ := byUser(log.Bounded())
	other := topology.Stream("other", memlog.New("b", 1).Append(0, "x").Bounded(), format.Text("line")).PersistentAggregate("lines", ops.Count())
	run(t, topology, trident.Config{Dir: dir})
	row, at, err := trident.Get[struct{ Count int }](t.Context(), other)
	equal(t, []any{row.Count, at, err}, []any{1, trident.At{Txid: 2}, nil})
}

func TestSecondJobOnAFolderIsRefused(t *testing.T) {
	log, dir := seeded(t)
	first, _ := byUser(log.Follow())
	start(t, first, trident.Config{Dir: dir})
	second, _ := byUser(log.Follow())
	_, err := second.Start(t.Context(), trident.Config{Dir: dir})
	equal(t, errors.Is(err, state.ErrLocked), true)
}
