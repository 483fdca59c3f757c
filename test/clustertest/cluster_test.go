package clustertest_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/test/clustertest"
)

// formed runs a test on the first epoch of the slots a and b.
func formed(t *testing.T, test func(t *testing.T, c *clustertest.Cluster, workers []provider.Worker, epochs []provider.Epoch)) {
	synctest.Test(t, func(t *testing.T) {
		c := clustertest.New(t, 2)
		workers := []provider.Worker{join(t, c, "a"), join(t, c, "b")}
		test(t, c, workers, next(t, workers...))
	})
}

func join(t *testing.T, c *clustertest.Cluster, slot string) provider.Worker {
	return lo.Must(c.Slot(slot).Join(t.Context(), provider.Program{Name: "test"}))
}

func next(t *testing.T, workers ...provider.Worker) []provider.Epoch {
	epochs := make([]provider.Epoch, len(workers))
	var all sync.WaitGroup
	for i, w := range workers {
		all.Go(func() { epochs[i] = lo.Must(w.Next(t.Context())) })
	}
	all.Wait()
	return epochs
}

func is(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestLinkHoldsItsSenderBackAndKeepsOrder(t *testing.T) {
	formed(t, func(t *testing.T, _ *clustertest.Cluster, _ []provider.Worker, epochs []provider.Epoch) {
		link := lo.Must(epochs[0].Dial(t.Context(), 1, "count"))
		var sent atomic.Int64
		go func() {
			for i := range 200 {
				lo.Must0(link.Send([]byte{byte(i)}))
				sent.Add(1)
			}
		}()
		synctest.Wait()
		if sent.Load() == 0 || sent.Load() == 200 {
			t.Errorf("%d messages were sent with no handler", sent.Load())
		}
		epochs[1].Handle("count", func(_ context.Context, from int, link provider.Link) error {
			for i := range 200 {
				if got := lo.Must(link.Recv()); got[0] != byte(i) || from != 0 {
					t.Errorf("message %d is %v from %d", i, got, from)
				}
			}
			return link.Send([]byte("all"))
		})
		if got := string(lo.Must(link.Recv())); got != "all" {
			t.Errorf("the answer is %q", got)
		}
		_, err := link.Recv()
		is(t, "after the handler", err, io.EOF)
	})
}

func TestZombieIsFencedAndLearnsAtHeal(t *testing.T) {
	formed(t, func(t *testing.T, c *clustertest.Cluster, workers []provider.Worker, epochs []provider.Epoch) {
		zombie, log := epochs[0], epochs[0].Storage().Log
		is(t, "append", log.Append(t.Context(), provider.Entry{Number: 1}), nil)
		var late func() error
		c.Intercept(func(_, _ string, do func() error) error { late = do; return context.DeadlineExceeded })
		is(t, "slow append", log.Append(t.Context(), provider.Entry{Number: 2}), context.DeadlineExceeded)
		c.Intercept(nil)

		link, broke := lo.Must(zombie.Dial(t.Context(), 1, "any")), make(chan error, 1)
		go func() { _, err := link.Recv(); broke <- err }()
		c.Cut("a")
		is(t, "the other's epoch", context.Cause(epochs[1].Context()), provider.ErrEpochEnded)
		again := next(t, workers[1], join(t, c, "c"))
		if again[0].Self() != 1 || again[0].Assignment().Epoch != 2 {
			t.Errorf("b is worker %d of epoch %d", again[0].Self(), again[0].Assignment().Epoch)
		}
		is(t, "late append", late(), provider.ErrEpochEnded)
		synctest.Wait()
		if zombie.Context().Err() != nil || len(broke) > 0 {
			t.Error("the zombie knows")
		}
		c.Heal("a")
		is(t, "its link", <-broke, provider.ErrEpochEnded)
	})
}

func TestFailureReachesTheOthersAfterEnd(t *testing.T) {
	formed(t, func(t *testing.T, _ *clustertest.Cluster, workers []provider.Worker, epochs []provider.Epoch) {
		epochs[0].End(errors.New("a link broke"))
		time.AfterFunc(time.Second, func() { epochs[1].Fail(errors.New("no disk")) })
		if _, err := workers[0].Next(t.Context()); err == nil || err.Error() != "no disk" {
			t.Errorf("Next returned %v", err)
		}
	})
}

func TestDrainingEpochLastsUntilItsLimit(t *testing.T) {
	formed(t, func(t *testing.T, c *clustertest.Cluster, workers []provider.Worker, epochs []provider.Epoch) {
		began := time.Now()
		c.Kill()
		<-epochs[0].Draining()
		_, err := workers[0].Next(t.Context())
		is(t, "Next", err, provider.ErrKilled)
		<-epochs[1].Context().Done()
		if time.Since(began) != clustertest.DrainLimit {
			t.Errorf("the epoch ended after %v", time.Since(began))
		}
	})
}

func TestStorageKeepsItsRules(t *testing.T) {
	ctx, s := t.Context(), clustertest.New(t, 1).Storage()
	for _, n := range []uint64{1, 2, 2, 3} {
		is(t, "append", s.Log.Append(ctx, provider.Entry{Number: n}), nil)
	}
	is(t, "checkpoint", s.Log.Checkpoint(ctx, provider.Entry{Number: 2}), nil)
	for what, err := range map[string]error{
		"a gap":              s.Log.Append(ctx, provider.Entry{Number: 5}),
		"a rival":            s.Log.Append(ctx, provider.Entry{Number: 3, Data: []byte("x")}),
		"an old checkpoint":  s.Log.Checkpoint(ctx, provider.Entry{Number: 2}),
		"a checkpoint ahead": s.Log.Checkpoint(ctx, provider.Entry{Number: 5}),
	} {
		if err == nil {
			t.Errorf("%s was stored", what)
		}
	}
	if checkpoint, entries := lo.Must2(s.Log.Read(ctx)); checkpoint.Number != 2 || len(entries) != 1 || entries[0].Number != 3 {
		t.Errorf("the log is %v, %v", checkpoint, entries)
	}

	for name, result := range map[string]error{"d/2": nil, "d/1": nil, "e": nil, "d/3": io.ErrShortWrite} {
		is(t, "put", s.Blobs.Put(ctx, name, func(io.Writer) error { return result }), result)
	}
	if names := lo.Must(s.Blobs.List(ctx, "d/")); !slices.Equal(names, []string{"d/1", "d/2"}) {
		t.Errorf("the blobs are %v", names)
	}
	_, err := s.Blobs.Open(ctx, "d/3")
	is(t, "open", err, fs.ErrNotExist)
}
