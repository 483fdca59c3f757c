package sqlsink_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/pgtest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/sqlsink"
)

func TestDatabaseThatPublishesAllTables(t *testing.T) {
	t.Parallel()
	db := pgtest.Database(t)
	// The first two are as the sink created them before it gave them an identity.
	db.Run(`CREATE TABLE old_keyed ("shop" text, "count" bigint, UNIQUE NULLS NOT DISTINCT ("shop"));
		CREATE TABLE old_single ("shop" text, "count" bigint); CREATE UNIQUE INDEX ON old_single ((true));
		CREATE TABLE by_id (shop char(1) PRIMARY KEY, count int);
		CREATE TABLE theirs (shop text NOT NULL UNIQUE, count int);
		CREATE TABLE their_single (shop text, count bigint);
		CREATE TABLE their_log (shop text, count bigint);
		CREATE PUBLICATION everything FOR ALL TABLES`)
	writeTwice := func(table string, spec coordinator.SinkSpec, want ...string) {
		t.Helper()
		for txid := uint64(1); txid <= 2; txid++ {
			ok(t, open(t, sqlsink.Postgres(db.DB, table), spec).Write(t.Context(), delivery(txid, []sale{sold("a", int64(txid))})))
		}
		has(t, db, "TABLE "+table+" ORDER BY count", want...)
	}
	for _, table := range []string{"new_keyed", "old_keyed", "by_id"} {
		writeTwice(table, keyed[sale](0), "a,2")
	}
	for _, table := range []string{"new_single", "old_single"} {
		writeTwice(table, keyed[sale](), "a,2")
	}
	for _, table := range []string{"new_log", "their_log"} {
		writeTwice(table, appended[sale](), "a,1", "a,2")
	}
	db.Run("DELETE FROM new_log")

	w := open(t, sqlsink.Postgres(db.DB, "new_keyed"), keyed[sale](0))
	ok(t, w.Write(t.Context(), delivery(3, []sale{{nil, 3}})))
	ok(t, w.Write(t.Context(), delivery(4, []sale{{nil, 4}})))
	has(t, db, "TABLE new_keyed ORDER BY count", "a,2", ",4")

	for table, spec := range map[string]coordinator.SinkSpec{"theirs": keyed[sale](0), "their_single": keyed[sale]()} {
		_, err := sqlsink.Postgres(db.DB, table).Open(t.Context(), spec)
		says(t, err, "a publication has the table")
		follow(t, db, err, "have its owner run ", ", and")
		writeTwice(table, spec, "a,2")
	}
}

// Three jobs meet one failover: one goes on writing, one is idle and one is stopped.
func TestFailoverToAReplicaThatIsBehind(t *testing.T) {
	t.Parallel()
	primary := pgtest.Private(t)
	replica := primary.Replica()
	address := lo.Must(url.Parse(primary.With("target_session_attrs", "read-write")))
	address.Host += "," + lo.Must(url.Parse(replica.URL)).Host
	pool := lo.Must(sql.Open("pgx", address.String()))
	defer pool.Close()

	type shop struct {
		log    *memlog.Log
		config trident.Config
		job    *trident.Job
		rows   int
	}
	shops := map[string]*shop{"busy": {}, "idle": {}, "stopped": {}}
	start := func(name string) {
		s, topology := shops[name], trident.New(name)
		sales := topology.Stream("sales", s.log.Follow(), format.JSON[sale]())
		sales.To("copy", sqlsink.Postgres(pool, name))
		sales.GroupBy("shop").PersistentAggregate("totals", ops.Sum("count")).NewValues().To("totals", sqlsink.Postgres(pool, name+"_totals"))
		job, err := topology.Start(context.Background(), s.config)
		ok(t, err)
		s.job = job
	}
	feed := func(s *shop) {
		for range 150 {
			s.log.Append(0, fmt.Sprintf(`{"shop":"s%d","count":%d}`, s.rows/100, s.rows))
			s.rows++
		}
		ok(t, s.job.Sync(t.Context()))
	}
	for name, s := range shops {
		s.log, s.config = memlog.New("sales", 1), folder(t.TempDir()).config("state")
		start(name)
		defer func() { ok(t, s.job.Close()) }()
		feed(s)
	}
	replica.Await("SELECT WHERE pg_last_wal_replay_lsn() >= '" + primary.Lines("SELECT pg_current_wal_flush_lsn()")[0] + "'")
	replica.Run("ALTER SYSTEM SET primary_conninfo = ''")
	replica.Run("SELECT pg_reload_conf()")
	replica.Await("SELECT WHERE NOT EXISTS (SELECT FROM pg_stat_wal_receiver)")
	for name, s := range shops {
		feed(s)
		has(t, replica.Schema, "SELECT count(*) FROM "+name, "150")
	}
	ok(t, shops["stopped"].job.Close())
	primary.Stop()
	has(t, replica.Schema, "SELECT pg_promote()", "t")

	feed(shops["busy"])
	start("stopped")
	for name, s := range shops {
		want := fmt.Sprintf("SELECT 's' || i / 100 AS shop, i FROM generate_series(0, %d) i", s.rows-1)
		replica.Await(fmt.Sprintf("SELECT FROM %s WHERE count = %d", name, s.rows-1))
		replica.Await(fmt.Sprintf("SELECT FROM %s_totals HAVING sum(sum) = %d", name, s.rows*(s.rows-1)/2))
		equal(t, replica.Lines("TABLE "+name+" ORDER BY count"), replica.Lines(want))
		equal(t, replica.Lines("TABLE "+name+"_totals ORDER BY shop"), replica.Lines("SELECT shop, sum(i) FROM ("+want+") AS want GROUP BY shop ORDER BY shop"))
	}
}
