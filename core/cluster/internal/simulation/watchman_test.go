package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/state"
)

// A watchman reads a process's log. Gale mends much by itself, with a retry or a restore,
// and a fault of its own must not pass for one of the world's.
type watchman struct{ p *process }

func (watchman) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || *tracing
}

func (m watchman) WithAttrs([]slog.Attr) slog.Handler { return m }

func (m watchman) WithGroup(string) slog.Handler { return m }

func (m watchman) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	r.Attrs(func(a slog.Attr) bool {
		line += fmt.Sprint(" ", a)
		return true
	})
	m.p.world.note(m.p.name, "logs:", line)
	m.p.suspect(line)
	if strings.HasPrefix(line, "a batch failed") && !m.p.dead && !m.p.world.explains(line) {
		m.p.world.fail("process %s retries a batch for no fault of the world's: %s", m.p.name, line)
	}
	return nil
}

// suspect fails on what a process says of damage or of a panic, as no world has either.
func (p *process) suspect(text string) {
	if !p.dead && !p.diskFailed && (strings.Contains(text, state.ErrCorrupt.Error()) || strings.Contains(text, "panic")) &&
		!strings.Contains(text, errDead.Error()) && !strings.Contains(text, errDisk.Error()) {
		p.world.fail("process %s says: %s", p.name, text)
	}
}

func (w *world) explains(failure string) bool {
	return lo.SomeBy([]error{errMishap, errDead, errDisk, context.Canceled}, func(err error) bool { return strings.Contains(failure, err.Error()) }) ||
		strings.Contains(failure, "the epoch has ended") ||
		strings.Contains(failure, "tuples of batch") && w.counts["mishap: task/lose tuple"] > 0
}
