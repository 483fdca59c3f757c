package trident_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestASmallCommitIsOneSyncedWrite(t *testing.T) {
	// A sink that has the rows trims its outbox, which is a write of the sink's and not of the commit's.
	steps := watchSteps(t, func(step string, _ int) error {
		if step == "sink/before-write" {
			return errors.New("connection refused")
		}
		return nil
	})
	lines, _ := events(400, 400)
	log := memlog.New("a", 1)
	topology := trident.New("test")
	s := topology.Stream("events", log.Follow(), format.JSON[event]())
	s.To("copy", tridenttest.NewOutput[event]().Sink())
	s.GroupBy("user").PersistentAggregate("users", ops.Count()).Expire(time.Hour).TopN("top", 3, "count")
	job := start(t, topology, trident.Config{Dir: t.TempDir(), Parallelism: 16})

	syncsBefore := trident.StoreStats(job).Syncs
	txidBefore := job.Stats().Txid
	for i := range 4 {
		log.Append(0, append(lines[100*i:][:100:100], "not JSON")...)
		steps.awaitRecords(t, job, 101*(i+1))
	}
	equal(t, trident.StoreStats(job).Syncs-syncsBefore, int64(job.Stats().Txid-txidBefore))
	equal(t, job.Stats().DeadLetters, 4)
	equal(t, job.Sinks()[0].Batches >= 4, true)
}

func TestFewRowsMayTouchFarMoreStateThanMemoryHolds(t *testing.T) {
	const keys, valueSize, memory = 600, 16 << 10, 1 << 20
	// These are the proportions of a budget that is above their least sizes.
	limits.SliceBytes = memory / 8
	limits.StagedBytes = memory / 4
	t.Cleanup(func() {
		limits.SliceBytes = 0
		limits.StagedBytes = 0
	})
	type visitor struct {
		User, First string
		Sum         int64
	}
	log := memlog.New("a", 1)
	topology := trident.New("test")
	users := topology.Stream("events", log.Bounded(), format.JSON[event]()).
		GroupBy("user").PersistentAggregate("users", ops.First("page"), ops.Sum("bytes"))
	top := users.TopN("top", 2, "sum")
	config := trident.Config{Dir: t.TempDir(), Memory: memory, Parallelism: 2}
	page := strings.Repeat("p", valueSize)
	for i := range keys {
		log.Append(0, fmt.Sprintf(`{"user":"u%d","page":%q,"bytes":%d}`, i, page, i))
	}
	closeJob(t, run(t, topology, config))

	// Every sum falls and their order turns round, so the ranking scans changes that are not in memory.
	for i := range keys {
		log.Append(0, line(fmt.Sprint("u", i), -2*i-1))
	}
	job := run(t, topology, config)
	if peak := trident.StoreStats(job).PeakMemory; peak > 3*memory {
		t.Errorf("a batch that changed %d bytes took %d, with a budget of %d", keys*valueSize, peak, memory)
	}
	all := rows[visitor](t, users)
	equal(t, len(all), keys)
	for _, v := range all {
		if v.User != fmt.Sprint("u", -v.Sum-1) || v.First != page {
			t.Fatalf("%s has the sum %d and a page of %d bytes", v.User, v.Sum, len(v.First))
		}
	}
	equal(t, rows[visitor](t, top), []visitor{{"u0", page, -1}, {"u1", page, -2}})
}
