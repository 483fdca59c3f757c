package kv

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
)

// logger passes on Badger's warnings and errors, and drops its chatter.
type logger struct {
	log *slog.Logger
	db  *DB
}

// Errorf is the only way to hear that a memtable cannot be flushed. Badger
// tries that for ever, and once its memtables are full every write hangs.
func (l logger) Errorf(format string, args ...any) {
	defer l.printf(slog.LevelError, format, args)
	if !strings.HasPrefix(format, "error flushing memtable") {
		return
	}
	err := l.db.Fail(fmt.Errorf("flush a memtable: %s", fmt.Sprint(args...))) // the next write returns it
	if l.db.lastFlush.Load() {
		// This is the flusher's goroutine, and Close waits only for it to end. The
		// memtables' logs stay, as after a crash, and the next Open replays them.
		l.db.unflushed = err
		runtime.Goexit()
	}
}

// Debugf hears when Close has queued its memtable. Until then it needs the flusher to make room in the queue.
func (l logger) Debugf(format string, _ ...any) {
	if format == "pushed to flush chan\n" {
		l.db.lastFlush.Store(true)
	}
}

func (l logger) Warningf(format string, args ...any) { l.printf(slog.LevelWarn, format, args) }
func (logger) Infof(string, ...any)                  {}

func (l logger) printf(level slog.Level, format string, args []any) {
	l.log.Log(context.Background(), level, strings.TrimSpace(fmt.Sprintf(format, args...)), "from", "badger")
}
