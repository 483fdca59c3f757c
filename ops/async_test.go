package ops_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
)

type (
	question struct{ V int }
	reply    struct{ Double int }
)

var errUnavailable = errors.New("503")

func TestAsyncKeepsTheOrderAndOneLimitOverAllTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rows, tasks, limit = 1000, 3, 16
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 2))
		busy, most := 0, 0
		f := ops.Async(func(_ context.Context, q question) (reply, error) {
			mu.Lock()
			busy++
			most = max(most, busy)
			wait := time.Duration(1+random.IntN(20)) * time.Millisecond
			fails := random.IntN(10) == 0
			mu.Unlock()
			time.Sleep(wait)
			mu.Lock()
			defer mu.Unlock()
			busy--
			if fails {
				return reply{-1}, errUnavailable
			}
			return reply{2 * q.V}, nil
		}, ops.MaxCalls(limit))

		var all sync.WaitGroup
		for range tasks {
			all.Go(func() {
				out := lo.Must(run(t, f, batchOf(lo.Range(rows)...)))
				equal(t, valuesOf[int](out.Columns[0]), lo.RangeWithSteps(0, 2*rows, 2))
				equal(t, out.Rows, lo.RangeFrom(int32(0), rows))
			})
		}
		all.Wait()
		equal(t, most, limit)
	})
}

func TestAsyncRetriesOnlyTheRowThatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls [6]atomic.Int32
		f := ops.Async(func(ctx context.Context, q question) (reply, error) {
			switch n := calls[q.V].Add(1); {
			case q.V == 1 && n < 3:
				return reply{}, errUnavailable
			case q.V == 2 && n == 1:
				<-ctx.Done()
				return reply{}, ctx.Err()
			case q.V == 3:
				return reply{}, ops.Reject(errors.New("404"))
			case q.V == 4:
				panic("boom")
			}
			return reply{2 * q.V}, nil
		}, ops.CallTimeout(time.Minute))

		began := time.Now()
		out := lo.Must(run(t, f, batchOf(new(0), new(1), new(2), new(3), new(4), new(5), nil)))
		equal(t, time.Since(began), time.Minute)
		equal(t, valuesOf[int](out.Columns[0]), []int{0, 2, 4, 10})
		equal(t, rejectedRows(out), []int{3, 4, 6})
		equal(t, lo.Times(len(calls), func(v int) int32 { return calls[v].Load() }), []int32{1, 3, 2, 1, 1, 1})
	})
}

func TestAsyncFailsTheBatchAndEndsTheOtherCalls(t *testing.T) {
	for cause, wantCalls := range map[error]int32{errUnavailable: 3, coordinator.Permanent(errUnavailable): 1} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int32
			f := ops.Async(func(ctx context.Context, q question) (reply, error) {
				if q.V == 2 {
					calls.Add(1)
					return reply{}, cause
				}
				<-ctx.Done()
				return reply{}, ctx.Err()
			}, ops.CallRetries(2), ops.MaxCalls(4))

			began := time.Now()
			_, err := run(t, f, batchOf(lo.Range(100)...))
			if !errors.Is(err, errUnavailable) || coordinator.IsPermanent(err) != coordinator.IsPermanent(cause) || time.Since(began) > time.Second {
				t.Errorf("got %v after %v", err, time.Since(began))
			}
			equal(t, calls.Load(), wantCalls)
		})
	}
}

func TestAsyncMakesNoRowsOnceTheJobHasEnded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	in := batchOf(1, 2, 3)
	step := lo.Must(ops.Async(func(context.Context, question) (reply, error) {
		cancel()
		return reply{}, nil
	}, ops.MaxCalls(1))(in.Schema()))
	if _, err := step.NewRunner()(ctx, in); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAsyncNamesItsMistakes(t *testing.T) {
	ask := func(context.Context, question) (reply, error) { return reply{}, nil }
	for want, f := range map[string]ops.Function{
		"MaxCalls must be":    ops.Async(ask, ops.MaxCalls(0)),
		"CallTimeout must be": ops.Async(ask, ops.CallTimeout(0)),
		"CallRetries must be": ops.Async(ask, ops.CallRetries(-1)),
		"return a struct":     ops.Async(func(context.Context, question) (int, error) { return 0, nil }),
		"the function is nil": ops.Async[question, reply](nil),
	} {
		if _, err := f(batchOf(1).Schema()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
