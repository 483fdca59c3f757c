package trident_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// plainCopy copies a folder as cp would, so both have one incarnation.
func plainCopy(t *testing.T, dir string) string {
	twin := t.TempDir()
	lo.Must0(os.CopyFS(twin, os.DirFS(dir)))
	return twin
}

// Both copies commit txid 2. One has a row in it that the other has not read.
func TestCopyThatGaveATxidOtherRowsIsRefused(t *testing.T) {
	log, out, dir, whileDown := memlog.New("a", 1).Append(0, line("a", 0)), tridenttest.NewOutput[event](), t.TempDir(), sinkOutage(t)
	topology, _ := copying(log.Bounded(), out.Sink())
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	twin := plainCopy(t, dir)

	log.Append(0, line("a", 1))
	whileDown(topology, twin, 2)
	log.Append(0, line("a", 2))
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))

	_, err := topology.Run(t.Context(), trident.Config{Dir: twin})
	equal(t, numbers(out), []int64{0, 1, 2})
	equal(t, errors.Is(err, trident.ErrMarker), true)
	contains(t, err, "a copy of the state has written there")
}

func TestOlderOutputOfADroppedSinkIsNotBlamedOnACopyOfTheState(t *testing.T) {
	log, dir := memlog.New("a", 1).Append(0, line("a", 0)), t.TempDir()
	current, _ := copying(log.Bounded(), tridenttest.NewOutput[event]().Sink())
	older, _ := copying(log.Bounded(), tridenttest.NewOutput[event]().Sink())
	// Both outputs get txid 1 of the same run, so one stands for a backup of the other.
	sinkOutage(t)(current, dir, 1)
	closeJob(t, run(t, older, trident.Config{Dir: plainCopy(t, dir)}))
	for i := range 3 {
		log.Append(0, line("a", i+1))
		closeJob(t, run(t, current, trident.Config{Dir: dir}))
	}
	withStored(t, dir, func(s *trident.Stored) { lo.Must0(s.DropSink("copy", false)) })

	_, err := older.Run(t.Context(), trident.Config{Dir: dir})
	equal(t, errors.Is(err, trident.ErrMarker), true)
	contains(t, err, "it has rows up to txid 1, and the state expects txid 4; one of the two is an older copy")
}

func TestOfTwoCopiesThatRunAtOnceOneIsStopped(t *testing.T) {
	lines, _ := events(4, 1)
	log, out, dir := memlog.New("a", 1).Append(0, lines[0]), tridenttest.NewOutput[event](), t.TempDir()
	first, _ := copying(log.Bounded(), out.Sink())
	closeJob(t, run(t, first, trident.Config{Dir: dir}))

	// The twin has checked the marker before the first moves it, and then reads further.
	later := memlog.New("a", 1).Append(0, lines[0])
	second, _ := copying(later.Follow(), out.Sink())
	twin := start(t, second, trident.Config{Dir: plainCopy(t, dir)})
	log.Append(0, lines[1])
	closeJob(t, run(t, first, trident.Config{Dir: dir}))
	later.Append(0, lines[1:]...)
	equal(t, errors.Is(twin.Sync(t.Context()), trident.ErrMarker), true)

	log.Append(0, lines[2:]...)
	run(t, first, trident.Config{Dir: dir})
	equal(t, numbers(out), []int64{0, 1, 2, 3})
}

func TestCopyNeverGivesAnIdToAnotherRow(t *testing.T) {
	byID := map[string]int64{}
	log, dir := memlog.New("a", 1).Append(0, line("a", 0)), t.TempDir()
	topology, _ := copying(log.Bounded(), trident.Deliver(func(_ context.Context, id string, e event) error {
		if was, seen := byID[id]; seen && was != e.Bytes {
			t.Errorf("%s was row %d and is now row %d", id, was, e.Bytes)
		}
		byID[id] = e.Bytes
		return nil
	}))
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	twin := plainCopy(t, dir)
	log.Append(0, line("a", 1), line("a", 2), line("a", 3))
	closeJob(t, run(t, topology, trident.Config{Dir: dir, BatchRows: 1}))
	run(t, topology, trident.Config{Dir: twin, BatchRows: 2})
	equal(t, len(byID), 7)
}

func TestRestartsDoNotGrowTheCommitRecord(t *testing.T) {
	h, topology, in, s := withRows[event](t, 1)
	out := capture[event](s, "out")
	h.Start(topology)
	in.Feed(event{User: "a"})
	for range 5 {
		h.Crash()
	}
	h.Stop()
	equal(t, storedRuns(h.Config.Dir), 2) // the last run, and the one that the marker names

	h.Start(topology)
	in.Feed(event{User: "b"})
	equal(t, len(out.Rows()), 2)
}

func TestRestartsWhileASinkIsDownKeepOnlyTheRunsWithRows(t *testing.T) {
	retain(t, 0, 0)
	log, out, dir, whileDown := memlog.New("a", 1), tridenttest.NewOutput[event](), t.TempDir(), sinkOutage(t)
	topology := trident.New("test")
	topology.Stream("events", log.Bounded(), format.JSON[event]()).
		Each(ops.Filter("bytes", func(n int64) bool { return n%3 == 0 })).To("out", out.Sink())
	for i := range 9 {
		log.Append(0, line("a", i))
		whileDown(topology, dir, i+1)
	}
	equal(t, storedRuns(dir), 4) // those of rows 0, 3 and 6, and the last
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))

	log.Append(0, line("a", 9))
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	equal(t, numbers(out), []int64{0, 3, 6, 9})
	equal(t, storedRuns(dir), 2)
}

func storedRuns(dir string) int {
	store := lo.Must(state.Open(dir, state.Options{}))
	defer func() { lo.Must0(store.Close()) }()
	return strings.Count(string(store.Head().Record), `"after"`)
}
