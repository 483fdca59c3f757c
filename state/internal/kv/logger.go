package kv

import (
	"context"
	"fmt"
	"log/slog"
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
	if strings.HasPrefix(format, "error flushing memtable") {
		_ = l.db.Fail(fmt.Errorf("flush a memtable: %v", args)) // the next write returns it
	}
	l.printf(slog.LevelError, format, args)
}

func (l logger) Warningf(format string, args ...any) { l.printf(slog.LevelWarn, format, args) }
func (logger) Infof(string, ...any)                  {}
func (logger) Debugf(string, ...any)                 {}

func (l logger) printf(level slog.Level, format string, args []any) {
	l.log.Log(context.Background(), level, strings.TrimSpace(fmt.Sprintf(format, args...)), "from", "badger")
}
