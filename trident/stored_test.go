package trident_test

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// withStored opens a folder for f, and checks afterwards that it is sound.
func withStored(t *testing.T, dir string, f func(*trident.Stored)) {
	t.Helper()
	stored := lo.Must(trident.Inspect(dir))
	defer func() { lo.Must0(stored.Close()) }()
	f(stored)
	if damage, err := stored.Verify(t.Context()); len(damage) > 0 || err != nil {
		t.Fatal(damage, err)
	}
}

// restoredCopy backs a folder up, and restores it into a new one.
func restoredCopy(t *testing.T, dir string) string {
	t.Helper()
	var backup bytes.Buffer
	withStored(t, dir, func(s *trident.Stored) { lo.Must0(s.Backup(t.Context(), &backup)) })
	restored := t.TempDir()
	lo.Must0(trident.Restore(t.Context(), restored, &backup))
	return restored
}

// sinkOutage returns a function that runs a job while its sinks are down, until it
// has committed so many records in all.
func sinkOutage(t *testing.T) func(topology *trident.Topology, dir string, records int) {
	var down atomic.Bool
	steps := watchSteps(t, func(step string, _ int) error {
		return lo.Ternary(step == "sink/before-write" && down.Load(), errInjected, nil)
	})
	return func(topology *trident.Topology, dir string, records int) {
		down.Store(true)
		defer down.Store(false)
		job := start(t, topology, trident.Config{Dir: dir, BatchRows: 1})
		steps.awaitRecords(t, job, records)
		closeJob(t, job)
	}
}

func TestRestoreKeepsWindowsTimersAndDeadLetters(t *testing.T) {
	h, topology, in, s := withRows[timed](t, 1)
	s = s.EventTime("time", 0)
	table := windowed(s, ops.Tumbling(time.Minute))
	top, closed := table.TopN("top", 1, "sum"), capture[windowRow](table.Closed(), "closed")
	s.GroupBy("key").Window(ops.Session(time.Hour)).PersistentAggregate("sessions", ops.Count())
	s.GroupBy("key").Distinct("seen", time.Hour)
	s.Project("key").GroupBy("key").WindowJoin("pairs", s.Project("key", "v").GroupBy("key"), trident.InnerJoin, ops.Tumbling(time.Hour))
	h.Start(topology)
	in.Feed(append(at("a", 1, 2), at("b", 4)...)...)
	in.FeedRaw(0, "{")
	letters := h.DeadLetters()
	h.Stop()

	h.Config.Dir, h.Config.Parallelism = restoredCopy(t, h.Config.Dir), 5
	h.Start(topology)
	in.Feed(at("a", 5, 61)...)
	equal(t, cells(closed.Rows()), []cell{{"a", 0, 60, 3, 8, 5}, {"b", 0, 60, 1, 4, 4}})
	equal(t, cells(tridenttest.Rows[windowRow](h, top)), []cell{{"a", 0, 60, 3, 8, 5}, {"a", 60, 120, 1, 61, 61}})
	equal(t, h.DeadLetters(), letters)
}

func TestSinkCarriesOnFromABackupOrIsRefused(t *testing.T) {
	log, out, dir, whileDown := memlog.New("a", 1).Append(0, line("a", 0)), tridenttest.NewOutput[event](), t.TempDir(), sinkOutage(t)
	topology, _ := copying(log.Bounded(), out.Sink())
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	log.Append(0, line("a", 1), line("a", 2))
	whileDown(topology, dir, 3)
	first, second := restoredCopy(t, dir), restoredCopy(t, dir)

	// The original delivers what the backup has waiting, and a restored job is restored again.
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	log.Append(0, line("a", 3))
	whileDown(topology, first, 4)
	third := restoredCopy(t, first)
	log.Append(0, line("a", 4))
	closeJob(t, run(t, topology, trident.Config{Dir: third}))
	equal(t, numbers(out), []int64{0, 1, 2, 3, 4})

	// These catch up with the sink's txid while it is not in their pipeline.
	without, _ := byUser(log.Bounded())
	for _, rival := range []string{dir, first, second} {
		closeJob(t, run(t, without, trident.Config{Dir: rival, BatchRows: 1}))
		_, err := topology.Start(t.Context(), trident.Config{Dir: rival})
		equal(t, errors.Is(err, trident.ErrMarker), true)
	}

	older := restoredCopy(t, third)
	log.Append(0, line("a", 5))
	closeJob(t, run(t, topology, trident.Config{Dir: third}))
	_, err := topology.Start(t.Context(), trident.Config{Dir: older})
	equal(t, errors.Is(err, trident.ErrMarker), true)
	contains(t, err, "restored from a backup of txid")
	equal(t, numbers(out), []int64{0, 1, 2, 3, 4, 5})
}

func TestRestoreKeepsTheIdsOfWaitingRowsAlone(t *testing.T) {
	var ids []string
	log, dir := memlog.New("a", 1).Append(0, line("a", 0)), t.TempDir()
	topology, _ := copying(log.Bounded(), trident.Deliver(func(_ context.Context, id string, _ event) error { ids = append(ids, id); return nil }))
	sinkOutage(t)(topology, dir, 1)
	log.Append(0, line("a", 1))
	for _, dir := range []string{restoredCopy(t, dir), dir} {
		closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	}
	equal(t, []any{len(ids), ids[0] == ids[2], ids[1] == ids[3]}, []any{4, true, false})
}

func TestDroppedTableCountsAsAddedLate(t *testing.T) {
	log, dir := memlog.New("a", 1).Append(0, line("a", 1)), t.TempDir()
	topology, users := byUser(log.Bounded())
	top := users.TopN("top", 5, "count")
	users.NewValues().PersistentAggregate("changes", ops.Max("count"))
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	withStored(t, dir, func(s *trident.Stored) {
		contains(t, lo.T2(s.DropTables("user")).B, `did you mean "users"`)
		contains(t, lo.T2(s.DropTables("users")).B, "table changes is made from table users")
		contains(t, s.DropStream("events"), "count it twice")
		equal(t, lo.Must(s.DropTables("users", "changes")), []string{"changes", "top", "users"})
	})

	log.Append(0, line("b", 2))
	topology, users = byUser(log.Bounded())
	top = users.TopN(top.Name(), 5, "count")
	_, err := topology.Start(t.Context(), trident.Config{Dir: dir})
	contains(t, err, "table users", "AllowGaps")
	users.AllowGaps()
	job := run(t, topology, trident.Config{Dir: dir})
	for _, table := range []*trident.Table{users, top} {
		equal(t, []any{totals(t, table), table.Gaps()}, []any{map[string]total{"b": {1, 2}}, []trident.Gap{{From: 1, To: 2}}})
	}
	closeJob(t, job)

	withStored(t, dir, func(s *trident.Stored) {
		lo.Must(s.DropTables("users"))
		lo.Must0(s.DropStream("events"))
	})
	run(t, topology, trident.Config{Dir: dir})
	equal(t, []any{totals(t, top), len(top.Gaps())}, []any{map[string]total{"a": {1, 1}, "b": {1, 2}}, 0})
}

func TestDroppedTimersDoNotFire(t *testing.T) {
	h, topology, in, s := withRows[timed](t, 1)
	table := windowed(s.EventTime("time", 0), ops.Tumbling(time.Minute)).AllowGaps()
	table.Closed().To("closed", tridenttest.NewOutput[windowRow]().Sink())
	h.Start(topology)
	in.Feed(at("a", 1)...)
	h.Stop()
	withStored(t, h.Config.Dir, func(s *trident.Stored) {
		equal(t, lo.Must(s.Contents()).Tables[0].TimerBytes > 0, true)
		lo.Must(s.DropTables("windows"))
	})
	h.Start(topology)
	h.Stop()
	withStored(t, h.Config.Dir, func(s *trident.Stored) { equal(t, lo.Must(s.Contents()).Tables[0].TimerBytes, 0) })
}

func TestDroppedSinkGoesOnWithTheOldOutputOrANewOne(t *testing.T) {
	log, out, dir := memlog.New("a", 1).Append(0, line("a", 0)), tridenttest.NewOutput[event](), t.TempDir()
	topology, _ := copying(log.Bounded(), out.Sink())
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	log.Append(0, line("a", 1))
	sinkOutage(t)(topology, dir, 2)
	withStored(t, dir, func(s *trident.Stored) {
		equal(t, lo.Must(s.Contents()).Sinks[0].Batches, 1)
		equal(t, errors.Is(s.DropSink("copy", false), trident.ErrUndelivered), true)
		lo.Must0(s.DropSink("copy", true))
	})
	other, fresh := restoredCopy(t, dir), tridenttest.NewOutput[event]()
	log.Append(0, line("a", 2))
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	_, err := topology.Start(t.Context(), trident.Config{Dir: other})
	equal(t, errors.Is(err, trident.ErrMarker), true)
	topology, _ = copying(log.Bounded(), fresh.Sink())
	run(t, topology, trident.Config{Dir: other})
	equal(t, [][]int64{numbers(out), numbers(fresh)}, [][]int64{{0, 2}, {2}})
}

func TestVerifyNamesRowsThatDoNotDecode(t *testing.T) {
	topology, dir := trident.New("test"), t.TempDir()
	topology.Stream("events", memlog.New("a", 1).Append(0, line("a", 1)).Bounded(), format.JSON[event]()).
		GroupBy("user").PersistentAggregate("users", ops.Count())
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))

	store := lo.Must(state.Open(dir, state.Options{}))
	head, junk := store.Head(), batch.NewBuilder(batch.Bytes)
	id := state.BatchID{Txid: head.Batch.Txid + 1, Attempt: state.Attempt{Epoch: head.Epoch}}
	junk.AppendString("\xff\xff\xff")
	column, part := junk.Finish(), store.Table("users").Part(0, 1)
	lo.Must(part.Load(id, head.Batch, []state.Keys{{Keys: column, Hashes: batch.Hash(nil, column)}}))
	lo.Must(part.Stage(column))
	lo.Must0(store.Append("dead-letters", id, []byte("junk")))
	lo.Must0(errors.Join(store.Commit(id, head.Record), store.Close()))

	stored := lo.Must(trident.Inspect(dir))
	defer stored.Close()
	contains(t, lo.Must(stored.Verify(t.Context())), "the rows of table users do not decode", "txid 2 in journal dead-letters")
}
