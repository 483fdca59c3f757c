package drpc_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
	"github.com/galestream/gale/core/drpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = core.Config{Logger: slog.New(slog.DiscardHandler)}

func expectResult(t *testing.T, c drpc.Caller, function, args, want string) {
	t.Helper()
	if got, err := c.Call(t.Context(), function, args); err != nil || string(got) != want {
		t.Errorf("%s(%.40q) = %s, %v; want %s", function, args, got, err, want)
	}
}

func expectError(t *testing.T, c drpc.Caller, function, args string, want error, text string) {
	t.Helper()
	if got, err := c.Call(t.Context(), function, args); !errors.Is(err, want) || !strings.Contains(err.Error(), text) || got != nil {
		t.Errorf("%s(%.40q) = %s, %v; want %q with %q", function, args, got, err, want, text)
	}
}

// A sum adds up the second field of a batch.
type sum struct{ total int }

func (s *sum) Execute(in core.Tuple, _ *core.Collector) error {
	s.total += in.Value(1).(int)
	return nil
}

func (s *sum) Finish(id any, out *core.Collector) error { return out.Emit(id, s.total) }

// A square emits n² ones.
type square struct{}

func (square) Execute(in core.Tuple, out *core.Collector) error {
	n, err := strconv.Atoi(in.Field("args").(string))
	for i := 0; i < n*n && err == nil; i++ {
		err = out.Emit(in.Field("id"), 1)
	}
	return err
}

func (square) Finish(any, *core.Collector) error { return nil }

func squareTopology(server *drpc.Server) *core.Builder {
	b := core.NewBuilder("square")
	server.Spout(b, "square").Executors(2)
	b.BatchBolt("ones", func() core.BatchBolt { return square{} }).From("square", core.Shuffle()).Output("id", "n").Executors(2)
	b.BatchBolt("parts", func() core.BatchBolt { return new(sum) }).From("ones", core.Shuffle()).Output("id", "n").Executors(3)
	b.BatchBolt("total", func() core.BatchBolt { return new(sum) }).From("parts", core.Global()).Output("id", "n")
	server.Return(b, "return").From("total", core.Shuffle()).Executors(2)
	return b
}

func TestCountInTwoStages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := drpc.NewServer(drpc.Limits{})
		run := coretest.Start(t, squareTopology(server), quiet)
		for args, want := range map[string]string{"2": "4", "10": "100", "0": "0"} {
			expectResult(t, server, "square", args, want)
		}
		expectError(t, server, "square", "two", drpc.ErrFailed, "square")
		expectError(t, server, "sqare", "2", drpc.ErrUnknownFunction, `did you mean "square"`)

		var calls sync.WaitGroup
		for n := range 30 {
			calls.Go(func() { expectResult(t, server, "square", fmt.Sprint(n), fmt.Sprint(n*n)) })
		}
		calls.Wait()
		run.Stop()
		if errs := run.Errors(); len(errs) != 1 {
			t.Errorf("got the task errors %v, want one", errs)
		}
	})
}

// obeyTopology has the function "obey", which echoes all but a few commands.
func obeyTopology(server *drpc.Server) *core.Builder {
	obey := core.BoltFunc(func(in core.Tuple, out *core.Collector) error {
		results := []any{in.Field("args")}
		switch in.Field("args") {
		case "hold":
			return nil
		case "slow":
			<-time.After(time.Second)
		case "none":
			results = nil
		case "twice":
			results = []any{1, 2}
		case "NaN":
			results = []any{math.NaN()}
		}
		for _, result := range results {
			if err := out.Anchor(in).Emit(in.Field("id"), result); err != nil {
				return err
			}
		}
		if in.Field("args") == "answer and fail" {
			<-time.After(time.Second)
			out.Fail(in)
		}
		out.Ack(in)
		return nil
	})
	b := core.NewBuilder("obey")
	server.Spout(b, "obey").MaxPending(1)
	b.Bolt("bolt", func() core.Bolt { return obey }).From("obey", core.Shuffle()).Output("id", "result")
	server.Return(b, "return").From("bolt", core.Shuffle())
	return b
}

func TestCallsThatFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := drpc.NewServer(drpc.Limits{MaxArgs: 16, Timeout: time.Hour})
		run := coretest.Start(t, obeyTopology(server), quiet)
		expectError(t, server, "obey", "none", drpc.ErrFailed, "no result")
		expectError(t, server, "obey", "twice", drpc.ErrFailed, "more than one")
		expectError(t, server, "obey", "NaN", drpc.ErrFailed, "JSON")
		expectError(t, server, "obey", "answer and fail", drpc.ErrFailed, "a bolt failed")
		expectError(t, server, "obey", "hold", drpc.ErrTimeout, "message timeout")
		expectError(t, server, "obey", strings.Repeat("x", 17), drpc.ErrTooLarge, "16 bytes")
		expectResult(t, server, "obey", "", `""`)
		if errs := run.Errors(); len(errs) != 2 {
			t.Errorf("got the task errors %v, want two", errs)
		}
	})
}

func TestACallCountsUntilItsTreeEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := drpc.NewServer(drpc.Limits{MaxCalls: 2, Timeout: time.Second})
		run := coretest.Start(t, obeyTopology(server), quiet)
		expectError(t, server, "obey", "hold", drpc.ErrTimeout, "after 1s")

		ctx, cancel := context.WithCancel(t.Context())
		queued := make(chan error)
		go func() { _, err := server.Call(ctx, "obey", "queued"); queued <- err }()
		run.Settle()
		expectError(t, server, "obey", "third", drpc.ErrBusy, "the limit is 2")
		cancel()
		if err := <-queued; !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled call returned %v", err)
		}

		run.Advance(time.Minute)
		expectResult(t, server, "obey", "again", `"again"`)
		if n := run.Job.Stats()["obey"].Emitted; n != 2 {
			t.Errorf("%d calls were emitted, want 2", n)
		}
	})
}

func TestWithoutAckers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := drpc.NewServer(drpc.Limits{MaxCalls: 1})
		coretest.Start(t, obeyTopology(server), core.Config{Ackers: core.NoAckers})
		expectError(t, server, "obey", "hold", drpc.ErrTimeout, "after 30s")
		expectResult(t, server, "obey", "slow", `"slow"`)
	})
}

func TestTheEndAnswersEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := drpc.NewServer(drpc.Limits{})
		b := obeyTopology(server)
		expectError(t, server, "obey", "early", drpc.ErrUnavailable, "")

		var calls sync.WaitGroup
		run := coretest.Start(t, b, quiet)
		calls.Go(func() { expectResult(t, server, "obey", "slow", `"slow"`) })
		run.Settle()
		calls.Go(func() { expectError(t, server, "obey", "queued", drpc.ErrUnavailable, "") })
		run.Stop()
		expectError(t, server, "obey", "late", drpc.ErrUnavailable, "")

		run = coretest.Start(t, b, quiet)
		calls.Go(func() { expectError(t, server, "obey", "hold", drpc.ErrUnavailable, "") })
		run.Settle()
		run.Job.Abort(nil)
		calls.Wait()
	})
}

func TestADeactivatedTopologyRefusesCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := drpc.NewServer(drpc.Limits{})
		run := coretest.Start(t, obeyTopology(server), quiet)
		run.Job.Deactivate()
		run.Settle()
		expectError(t, server, "obey", "paused", drpc.ErrUnavailable, "")
		run.Job.Activate()
		run.Settle()
		expectResult(t, server, "obey", "back", `"back"`)
	})
}
