package patterns_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
	"github.com/galestream/gale/core/patterns"
)

func TestBatcher(t *testing.T) {
	start := func(t *testing.T, write func(context.Context) error) (*coretest.BoltRun, *[][]any) {
		var written [][]any
		batcher := patterns.Batcher{Size: 3, Write: func(ctx context.Context, tuples []core.Tuple) error {
			err := write(ctx)
			if err == nil {
				written = append(written, firstValues(tuples))
			}
			return err
		}}
		return coretest.StartBolt(t, coretest.Bolt{New: batcher.New, In: []string{"n"}, Config: core.Config{Logger: discard}}), &written
	}
	simulate(t, "by count, by time and at the end", func(t *testing.T) {
		run, written := start(t, context.Context.Err)
		feed(run, 1)
		run.Advance(500 * ms)
		feed(run, 2, 3, 4)
		run.Advance(999 * ms)
		expectFates(t, run.In, "[1 2 3]", "[]")
		run.Advance(ms)
		expectFates(t, run.In, "[1 2 3 4]", "[]")
		run.In.EmitUntracked(5)
		run.Stop()
		expect(t, "written", *written, "[[1 2 3] [4] [5]]")
	})
	for want, write := range map[string]func(context.Context) error{
		"refused":  func(context.Context) error { return errors.New("refused") },
		"panic":    func(context.Context) error { panic("panic") },
		"deadline": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		simulate(t, want, func(t *testing.T) {
			run, _ := start(t, write)
			feed(run, 1, 2, 3)
			run.Advance(30 * time.Second)
			expectFates(t, run.In, "[]", "[1 2 3]")
			expectErrors(t, run.Run, want)
		})
	}
}
