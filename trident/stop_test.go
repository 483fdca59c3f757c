package trident_test

import (
	"context"
	"sync"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/memlog"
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
