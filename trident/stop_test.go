package trident_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
)

func TestStopDoesNotWaitForASlowSink(t *testing.T) {
	lines, _ := events(100, 3)
	log, dir := memlog.New("a", 1).Append(0, lines...), t.TempDir()
	var got []int64
	slow, reached := true, make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	// The function returns no error when its context ends, so it is the sink that has to stop calling it.
	topology, _ := copying(log.Follow(), trident.Deliver(func(ctx context.Context, _ string, e event) error {
		got = append(got, e.Bytes)
		if slow && e.Bytes == 25 {
			reach()
			<-ctx.Done()
		}
		return nil
	}))
	ctx, stop := context.WithCancel(t.Context())
	job := lo.Must(topology.Start(ctx, trident.Config{Dir: dir, BatchRows: 10}))
	<-reached
	stop()
	equal(t, job.Wait(), nil)
	closeJob(t, job)
	equal(t, got, lo.RangeFrom[int64](0, 26))

	slow = false
	lo.Must0(start(t, topology, trident.Config{Dir: dir}).Sync(t.Context()))
	equal(t, got, lo.RangeFrom[int64](0, 100))
}

func TestJobThatIsStoppedWhileCatchingUpShowsIt(t *testing.T) {
	limits.StepRows = 1
	t.Cleanup(func() { limits.StepRows = 0 })
	// The last row, in a batch of its own, makes all the others' windows due.
	const lateness = 200 * time.Hour
	input := year(5000)
	input = append(input, sighting{At: input[0].At.Add(1000 * time.Hour)})
	topology := trident.New("test")
	operatortest.Stream(topology, "in", input).EventTime("At", lateness).
		GroupBy("Key").Window(ops.Tumbling(time.Hour)).PersistentAggregate("hours", ops.Count()).
		Closed().PersistentAggregate("closed", ops.Count())
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	watchSteps(t, func(step string, n int) error {
		if step == "commit/after" && n == 2 {
			stop()
		}
		return nil
	})
	dir := t.TempDir()
	job := lo.Must(topology.Start(ctx, trident.Config{Dir: dir, Parallelism: 1, BatchRows: 5000}))
	contains(t, job.Wait(), "stopped while catching up")
	last := input[len(input)-1].At.Add(-lateness)
	equal(t, job.Stats().CatchingUp, true)
	equal(t, job.Stats().Watermark.After(input[0].At) && job.Stats().Watermark.Before(last), true)
	contains(t, getText(t, job, "/api/job"), `"catching_up":true`, `"state":"stopped"`)
	contains(t, getText(t, job, "/metrics"), `gale_catching_up{topology="test"} 1`)
	closeJob(t, job)

	limits.StepRows = 0
	stats := run(t, topology, trident.Config{Dir: dir}).Stats()
	equal(t, stats.CatchingUp, false)
	equal(t, stats.Watermark, last)
}

func TestStopNamesTheRowsThatWaitForASink(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	topology, _ := copying(memlog.New("a", 1).Append(0, line("ann", 1)).Bounded(), trident.Deliver(func(ctx context.Context, _ string, _ event) error {
		stop()
		<-ctx.Done()
		return ctx.Err()
	}))
	job := lo.Must(topology.Start(ctx, trident.Config{Dir: t.TempDir(), Parallelism: 1}))
	defer closeJob(t, job)
	contains(t, job.Wait(), "all input read", "delivered to a sink")
}
