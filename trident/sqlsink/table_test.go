package sqlsink_test

import (
	"database/sql"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/test/pgtest"
	"github.com/galestream/gale/trident/sqlsink"
)

func TestTableThatCannotHoldTheStream(t *testing.T) {
	for create, want := range map[string]string{
		"TABLE sales (shop text PRIMARY KEY)":                              `no column for the stream's Count; add "count" bigint`,
		"TABLE sales (shop text PRIMARY KEY, count real)":                  `column "count" is real, which cannot hold`,
		"TABLE sales (shop text PRIMARY KEY, count numeric(5, -2))":        "cannot hold",
		"TABLE sales (shop text PRIMARY KEY, count int, due int NOT NULL)": `column "due" is NOT NULL`,
		"TABLE sales (s_hop text, sh_op text, count int)":                  `could go to column "s_hop" or "sh_op"`,
		"TABLE sales (shop text, count int)":                               `ADD UNIQUE NULLS NOT DISTINCT ("shop")`,
		"TABLE sales (shop text, count int, PRIMARY KEY (shop, count))":    "no unique key",
		"TABLE sales (shop text PRIMARY KEY DEFERRABLE, count int)":        "no unique key",
		"TABLE sales (shop text UNIQUE, count int)":                        "lets a null key repeat",
		"UNLOGGED TABLE sales (shop text PRIMARY KEY, count int)":          "not an ordinary table",
		"VIEW sales AS SELECT 'a' AS shop, 1 AS count":                     "not an ordinary table",
	} {
		db := pgtest.New(t)
		db.Run("CREATE " + create)
		_, err := sqlsink.Postgres(db.DB, "sales").Open(t.Context(), keyed[sale](0))
		says(t, err, want)
		equal(t, coordinator.IsPermanent(err), true)
		has(t, db, "SELECT to_regclass('gale_markers')", "")
	}

	db := pgtest.New(t)
	db.Run("CREATE TABLE sales AS SELECT 'a' AS shop, generate_series(1, 2) AS count")
	for name, want := range map[string]string{
		"sales": "the table has several", "my-sales": "not a table's name", "": "not a table's name", "a.b.c": "not a table's name",
		strings.Repeat("n", 64): "63 bytes", "nowhere.sales": `schema "nowhere" does not exist`,
	} {
		_, err := sqlsink.Postgres(db.DB, name).Open(t.Context(), keyed[sale]())
		says(t, err, want)
	}
}

func TestTableOfTheUsersOwn(t *testing.T) {
	type order struct {
		OrderID      int
		State, Extra string
	}
	db := pgtest.New(t)
	db.Run(`CREATE TYPE state AS ENUM ('paid', 'sent');
		CREATE TABLE orders (n serial, extra jsonb, "STATE" state, note text DEFAULT 'new', order_id int, PRIMARY KEY (order_id) INCLUDE (n)) PARTITION BY RANGE (order_id);
		CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10)`)
	w := open(t, sqlsink.Postgres(db.DB, "Orders"), keyed[order](0))
	ok(t, w.Write(t.Context(), delivery(1, []order{{1, "paid", "[]"}})))
	db.Run("UPDATE orders SET note = 'seen'")
	ok(t, w.Write(t.Context(), delivery(2, []order{{1, "sent", "[1]"}})))
	has(t, db, "TABLE orders", "1,[1],sent,seen,1")
	refuses(t, w, delivery(3, []order{{2, "paid", "1"}, {3, "lost", "1"}}), 1, "invalid input value for enum")
	refuses(t, w, delivery(3, []order{{10, "paid", "1"}}), 0, "no partition")
}

func TestPartitionThatACrashEmpties(t *testing.T) {
	db := pgtest.New(t)
	db.Run(`CREATE TABLE sales (shop text, count int) PARTITION BY LIST (shop);
		CREATE TABLE rest PARTITION OF sales DEFAULT PARTITION BY LIST (count)`)
	sink := sqlsink.Postgres(db.DB, "sales")
	w := open(t, sink, appended[sale]())
	db.Run("CREATE UNLOGGED TABLE fleeting PARTITION OF rest DEFAULT")
	retried(t, w.Write(t.Context(), delivery(1, []sale{sold("a", 1)})), "must be checked again")
	_, err := sink.Open(t.Context(), appended[sale]())
	says(t, err, "unlogged or temporary table or partition")
	equal(t, coordinator.IsPermanent(err), true)

	db.Run("ALTER TABLE fleeting SET LOGGED")
	ok(t, open(t, sink, appended[sale]()).Write(t.Context(), delivery(1, []sale{sold("a", 1)})))
	has(t, db, "TABLE sales", "a,1")
}

func TestRoleThatMayOnlyWrite(t *testing.T) {
	db := pgtest.New(t)
	open(t, sqlsink.Postgres(db.DB, "sales"), appended[sale]())
	run := func(statements string) { db.Run(strings.ReplaceAll(statements, "@", db.Name)) }
	run("CREATE ROLE @; GRANT USAGE ON SCHEMA @ TO @; GRANT SELECT, INSERT, UPDATE, DELETE ON gale_markers TO @")
	t.Cleanup(func() { run("DROP OWNED BY @; DROP ROLE @") })
	sink := sqlsink.Postgres(db.Connect("role", db.Name), "sales")
	_, err := sink.Open(t.Context(), appended[sale]())
	says(t, err, "permission denied for table sales")
	run("GRANT INSERT ON sales TO @")
	ok(t, open(t, sink, appended[sale]()).Write(t.Context(), delivery(1, []sale{sold("a", 1)})))
	has(t, db, "TABLE sales", "a,1")
}

func TestWritersCreateTablesAtOnce(t *testing.T) {
	for range 5 {
		db := pgtest.New(t)
		var group errgroup.Group
		for _, table := range []string{"a", "a", "a", "b", "b", "c"} {
			group.Go(func() error {
				_, err := sqlsink.Postgres(db.DB, table).Open(t.Context(), keyed[sale](0))
				return err
			})
		}
		ok(t, group.Wait())
	}
}

func TestMarkerBelongsToOneJobSinkAndTable(t *testing.T) {
	db := pgtest.New(t)
	spec, otherJob, otherSink := appended[sale](), appended[sale](), appended[sale]()
	otherJob.Job, otherSink.Name = "other", "other"
	sink := sqlsink.Postgres(db.DB, "sales")
	w := open(t, sink, spec)
	ok(t, w.Write(t.Context(), delivery(1, []sale{sold("a", 1)})))
	markerIs(t, open(t, sink, otherJob), 0)
	markerIs(t, open(t, sink, otherSink), 0)
	markerIs(t, open(t, sqlsink.Postgres(db.DB, "other"), spec), 0)

	db.Run("ALTER TABLE sales RENAME TO old; CREATE TABLE sales (LIKE old)")
	says(t, w.Write(t.Context(), delivery(2, []sale{sold("b", 2)})), "altered or replaced")
	markerIs(t, open(t, sink, spec), 0)
	db.Run("DROP TABLE sales; ALTER TABLE old RENAME TO sales")
	db.Run("VACUUM FULL sales")
	markerIs(t, open(t, sink, spec), 1)
	db.Run("ALTER TABLE sales ALTER count TYPE real")
	says(t, w.Write(t.Context(), delivery(2, []sale{sold("b", 2)})), "altered or replaced")
}

func TestNoPasswordInErrors(t *testing.T) {
	t.Parallel()
	check := func(address, want string) {
		t.Helper()
		db := lo.Must(sql.Open("pgx", address))
		defer db.Close()
		_, err := sqlsink.Postgres(db, "t", sqlsink.Timeout(time.Second)).Open(t.Context(), appended[sale]())
		says(t, err, want)
		if strings.Contains(err.Error(), "sesame") {
			t.Fatal(err)
		}
	}
	mute := lo.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer mute.Close()
	check("postgres://u:sesame@"+mute.Addr().String()+"/db", "did not answer in time")
	check("host=127.0.0.1 port=none password = sesame", "cannot parse")

	wrong := lo.Must(url.Parse(pgtest.New(t).URL))
	wrong.User = url.UserPassword("nobody", "sesame")
	check(wrong.String(), `"nobody"`)
}
