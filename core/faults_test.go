package core_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

func TestBoltPanicFailsTheTupleAndRestartsTheTask(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		var answers, life journal
		var reported []*core.TaskError
		var logged strings.Builder
		numbers(b, spout{next: upTo(3), answers: &answers})
		fragile := cleaning(&life, func(b *bolt, in core.Tuple) error {
			if in.Value(0) == 2 {
				in.Field("m")
			}
			b.held = append(b.held, in)
			life.add("tuple %v is this instance's number %d", in.Value(0), len(b.held))
			return b.task.Context().Err()
		})
		fragile.prepare = func(*bolt) error { life.add("prepare"); return nil }
		b.BasicBolt("fragile", fragile.factory).From("numbers", core.Shuffle())
		stats := run(t, b, core.Config{
			Logger:  slog.New(slog.NewTextHandler(&logged, nil)),
			OnError: func(e *core.TaskError) { reported = append(reported, e) },
		})

		answers.expect(t, "ack 1", "fail 2", "ack 3")
		life.expect(t,
			"prepare", "tuple 1 is this instance's number 1", "cleanup fragile: task has stopped",
			"prepare", "tuple 3 is this instance's number 1", "cleanup fragile: task has stopped")
		if len(reported) != 1 || reported[0] != stats["fragile"].LastError || !strings.Contains(string(reported[0].Stack), "faults_test.go") {
			t.Fatalf("reported %+v", reported)
		}
		mentions(t, reported[0], "fragile (task 2): Execute: panic:", `no field "m"; did you mean "n"?`)
		mentions(t, errors.New(logged.String()), "topology=test component=fragile task=2", "faults_test.go")
		equal(t, "restarts", stats["fragile"].Restarts, 1)
	})
}

func TestErrorsAreAllCountedButLoggedSparingly(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var logged strings.Builder
		numbers(b, spout{next: upTo(150)})
		b.Bolt("refuse", executing(func(b *bolt, in core.Tuple) error {
			return errors.Join(slow(b, in), errors.New("no"))
		})).From("numbers", core.Shuffle())
		stats := run(t, b, core.Config{Logger: slog.New(slog.NewTextHandler(&logged, nil))})["refuse"]
		equal(t, "errors, failed, restarts", []int64{stats.Errors, stats.Failed, stats.Restarts}, []int64{150, 150, 0})
		equal(t, "lines logged", strings.Count(logged.String(), "\n"), 2)
		mentions(t, errors.New(logged.String()), "unlogged=99")
	})
}

func TestSpoutPanicAnswersItsRootsAndRestartsTheTask(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var life journal
		instance := 0
		numbers(b, spout{
			life: &life, answers: &life,
			open: func(*spout) error { instance++; return nil },
			next: func(s *spout, out *core.SpoutCollector) error {
				if s.calls == 1 {
					return out.Track(instance).Emit(0)
				}
				if instance == 1 {
					panic("broken")
				}
				return io.EOF
			},
			fail: func(id any, out *core.SpoutCollector) error { return out.Track(id).Emit(0) },
		})
		b.BasicBolt("slow", executing(slow)).From("numbers", core.Shuffle())
		stats := run(t, b, core.Config{})["numbers"]
		life.expect(t, "open", "activate", "fail 1", "deactivate", "close", "open", "activate", "ack 2", "deactivate", "close")
		equal(t, "emitted, errors, restarts", []int64{stats.Emitted, stats.Errors, stats.Restarts}, []int64{2, 1, 1})
	})
}

func TestFailingSpoutBacksOff(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: func(*spout, *core.SpoutCollector) error { return fmt.Errorf("connection lost: %w", io.EOF) }})
		job := start(t, b, core.Config{})
		advance(time.Minute)
		stats := job.Stats()["numbers"]
		if stats.Errors < 60 || stats.Errors > 70 {
			t.Errorf("%d errors in a minute; want about one a second", stats.Errors)
		}
		mentions(t, stats.LastError, "Next: connection lost")
		stop(t, job)
	})
}

func TestFailedRestartAborts(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		prepares, cleanups := 0, 0
		numbers(b, spout{next: upTo(5)})
		b.Bolt("once", bolt{
			prepare: func(*bolt) error { prepares++; return lo.Validate(prepares == 1, "gone") },
			execute: func(*bolt, core.Tuple) error { panic("broken") },
			cleanup: func(*bolt) error { cleanups++; return nil },
		}.factory).From("numbers", core.Shuffle())
		mentions(t, start(t, b, core.Config{}).Wait(), "once (task 2): Prepare: gone")
		equal(t, "cleanups", cleanups, 1)
	})
}

type unwilling struct{ core.Spout }

func (unwilling) Activate() error { return errors.New("no lease") }

func TestFailedActivateAborts(t *testing.T) {
	b := core.NewBuilder("test")
	b.Spout("s", func() core.Spout { return unwilling{} })
	mentions(t, build(t, b).Run(t.Context(), core.Config{}), "s (task 1): Activate: no lease")
}

func TestGoexitAborts(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		var cleanups journal
		numbers(b, spout{next: upTo(1)})
		b.Bolt("quit", cleaning(&cleanups, func(*bolt, core.Tuple) error {
			runtime.Goexit()
			return nil
		}).factory).From("numbers", core.Shuffle())
		mentions(t, start(t, b, core.Config{}).Wait(), "task 2", "runtime.Goexit")
		equal(t, "cleanups", len(cleanups.read()), 1)
	})
}
