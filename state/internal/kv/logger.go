package kv

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
)

// logger passes on Badger's warnings and errors, and drops its chatter.
type logger struct{ log *slog.Logger }

func (l logger) Errorf(format string, args ...any)   { l.printf(slog.LevelError, format, args) }
func (l logger) Warningf(format string, args ...any) { l.printf(slog.LevelWarn, format, args) }
func (logger) Infof(string, ...any)                  {}
func (logger) Debugf(string, ...any)                 {}

func (l logger) printf(level slog.Level, format string, args []any) {
	l.log.Log(context.Background(), level, strings.TrimSpace(fmt.Sprintf(format, args...)), "from", "badger")
}
