package sqlsink

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

const connectTimeout = 10 * time.Second

// The server gives up on a silent writer in half the time that its successor waits
// for the marker. Keepalives cover one that went silent in the middle of a message.
const settings = `SELECT
	set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true),
	set_config('statement_timeout', $1, true),
	set_config('idle_in_transaction_session_timeout', $2, true),
	set_config('tcp_keepalives_idle', '10', true),
	set_config('tcp_keepalives_interval', '5', true),
	set_config('tcp_keepalives_count', '4', true)`

// transaction ends when any one of its statements takes too long. A deadline on the
// whole would shut out a large delivery for ever, and one on each statement's own
// context would not cover the commit.
type transaction struct {
	tx       *sql.Tx
	ctx      context.Context
	watchdog *time.Timer
	timeout  time.Duration
}

var errSilent = errors.New("the database did not answer in time")

// transact commits if f returns nil.
func (p *postgres) transact(ctx context.Context, f func(*transaction) error) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t := &transaction{ctx: ctx, timeout: p.timeout, watchdog: time.AfterFunc(min(connectTimeout, p.timeout), func() { cancel(errSilent) })}
	defer t.watchdog.Stop()
	defer func() {
		if err != nil && errors.Is(context.Cause(ctx), errSilent) {
			err = fmt.Errorf("%w; it is unreachable, the table is locked, or sqlsink.Timeout (%v) is too short", errSilent, p.timeout)
		}
	}()

	// At a stricter level, a read that waited for a lock would miss what its holder wrote.
	if t.tx, err = p.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted}); err != nil {
		// pgx quotes a malformed string, in which it cannot always tell what is the password.
		if strings.Contains(err.Error(), "cannot parse `") {
			return unfit("the driver cannot parse the connection string, which is not shown as it may hold a password")
		}
		return err
	}
	defer func() { _ = t.tx.Rollback() }() // the first error is the one that matters
	millis := p.timeout.Milliseconds()
	if err := t.exec(settings, strconv.FormatInt(millis, 10), strconv.FormatInt(millis/2, 10)); err != nil {
		return err
	}
	if err := f(t); err != nil {
		return err
	}
	t.watchdog.Reset(t.timeout)
	return t.tx.Commit()
}

func (t *transaction) exec(query string, args ...any) error {
	t.watchdog.Reset(t.timeout)
	_, err := t.tx.ExecContext(t.ctx, query, args...)
	return err
}

func (t *transaction) row(query string, args ...any) *sql.Row {
	t.watchdog.Reset(t.timeout)
	return t.tx.QueryRowContext(t.ctx, query, args...)
}

// decode reads the one JSON value that a query returns.
func (t *transaction) decode(into any, query string, args ...any) error {
	var text []byte
	if err := t.row(query, args...).Scan(&text); err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// lock waits for every other transaction that holds the name, also one that is
// committing. Unlike a row's lock, it works for what does not exist yet.
func (t *transaction) lock(name string) error {
	return t.exec("SELECT pg_advisory_xact_lock($1)", int64(xxh3.HashString("gale "+name)))
}

// notAllowed is the SQLSTATE of a privilege that is lacking.
const notAllowed = "42501"

// sqlState returns the server's code for an error, as pgx and lib/pq both give it.
func sqlState(err error) string {
	type coded interface {
		error
		SQLState() string
	}
	if e, ok := errors.AsType[coded](err); ok {
		return e.SQLState()
	}
	return ""
}

func quote(identifier string) string { return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"` }
