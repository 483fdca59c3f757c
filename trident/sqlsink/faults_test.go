package sqlsink_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/test/pgtest"
	"github.com/galestream/gale/trident/sqlsink"
)

func retried(t *testing.T, err error, want string) {
	t.Helper()
	says(t, err, want)
	_, refused := errors.AsType[*coordinator.RefusedRow](err)
	equal(t, refused || coordinator.IsPermanent(err), false)
}

// gate makes commits of the table sales wait until the function is called.
func gate(t *testing.T, db *pgtest.Schema) (release func()) {
	db.Run("CREATE TABLE gate ()")
	onInsert(db, "LOCK gate")
	tx := lo.Must(db.BeginTx(t.Context(), nil))
	lo.Must(tx.Exec("LOCK gate"))
	return func() { ok(t, tx.Rollback()) }
}

func waitingFor(db *pgtest.Schema, lock string) string {
	return " FROM pg_stat_activity WHERE application_name = '" + db.Name + "' AND wait_event = '" + lock + "'"
}

func TestZombieCannotWrite(t *testing.T) {
	db := pgtest.New(t)
	sink := sqlsink.Postgres(db.DB, "sales")
	zombie, heir := open(t, sink, appended[sale]()), open(t, sink, appended[sale]())
	for txid := uint64(1); txid <= 2; txid++ {
		d := delivery(txid, []sale{sold("a", int64(txid))})
		ok(t, heir.Write(t.Context(), d))
		retried(t, zombie.Write(t.Context(), d), "another writer has moved it")
	}
	stranger := delivery(3, []sale{sold("b", 3)})
	stranger.From.Incarnation = "second"
	retried(t, zombie.Write(t.Context(), stranger), "another writer has moved it")
	has(t, db, "TABLE sales", "a,1", "a,2")
}

func TestMarkerWaitsForACommitUnderWay(t *testing.T) {
	db := pgtest.New(t)
	sink := sqlsink.Postgres(db.Connect("default_transaction_isolation", "serializable"), "sales")
	zombie, heir := open(t, sink, appended[sale]()), open(t, sink, appended[sale]())
	release := gate(t, db)
	var group errgroup.Group
	var marker coordinator.Marker
	group.Go(func() error { return zombie.Write(t.Context(), delivery(1, []sale{sold("a", 1)})) })
	db.Await("SELECT" + waitingFor(db, "relation"))
	group.Go(func() (err error) {
		marker, err = heir.Marker(t.Context())
		return err
	})
	db.Await("SELECT" + waitingFor(db, "advisory"))
	release()
	ok(t, group.Wait())
	equal(t, marker, at(1))
}

func TestCommitsAreSynchronous(t *testing.T) {
	db := pgtest.New(t)
	db.Run("CREATE TABLE sales (shop text, count int, mode text DEFAULT current_setting('synchronous_commit'))")
	for i, mode := range []string{"off", "local", "remote_apply"} {
		w := open(t, sqlsink.Postgres(db.Connect("synchronous_commit", mode), "sales"), appended[sale]())
		ok(t, w.Write(t.Context(), delivery(uint64(i+1), []sale{sold(mode, 1)})))
	}
	has(t, db, "SELECT shop, mode FROM sales", "off,on", "local,on", "remote_apply,remote_apply")
}

func TestDeadlockIsNotTheRowsFault(t *testing.T) {
	db := pgtest.New(t)
	w := open(t, sqlsink.Postgres(db.DB, "sales"), appended[sale]())
	onInsert(db, "RAISE deadlock_detected")
	retried(t, w.Write(t.Context(), delivery(1, []sale{sold("a", 1)})), "40P01")
}

// severed loses all traffic from a commit on, and the close too, as a cut cable does.
type severed struct {
	net.Conn
	void  net.Conn
	armed *atomic.Bool
	cut   atomic.Bool
}

func (c *severed) Write(p []byte) (int, error) {
	if c.cut.Load() || bytes.Contains(p, []byte("commit\x00")) && c.armed.Swap(false) {
		c.cut.Store(true)
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *severed) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if !c.cut.Load() || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
			return n, err
		}
		if err != nil {
			// The server's close is lost too: from here on, only a deadline ends a read.
			return c.void.Read(p)
		}
	}
}

func (c *severed) SetDeadline(t time.Time) error {
	return errors.Join(c.Conn.SetDeadline(t), c.void.SetDeadline(t))
}

func (c *severed) Close() error {
	if c.cut.Load() {
		return nil
	}
	return c.Conn.Close()
}

func TestSilentConnectionHoldsUpNeitherSide(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	var armed atomic.Bool
	config := lo.Must(pgx.ParseConfig(db.With("sslmode", "disable")))
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		void, _ := net.Pipe()
		context.AfterFunc(t.Context(), func() { _ = errors.Join(conn.Close(), void.Close()) })
		return &severed{Conn: conn, void: void, armed: &armed}, nil
	}
	pool := stdlib.OpenDB(*config)
	defer pool.Close()
	sink, d := sqlsink.Postgres(pool, "sales", sqlsink.Timeout(2*time.Second)), delivery(1, []sale{sold("a", 1)})
	w := open(t, sink, appended[sale]())
	armed.Store(true)
	retried(t, w.Write(t.Context(), d), "did not answer in time")

	w = open(t, sink, appended[sale]())
	markerIs(t, w, 0)
	ok(t, w.Write(t.Context(), d))
	has(t, db, "TABLE sales", "a,1")
}
