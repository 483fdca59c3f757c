package sqlsink_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/test/pgtest"
	"github.com/galestream/gale/trident/sqlsink"
)

const (
	upperID = "ABCDEF00-0000-0000-0000-00000000000A"
	lowerID = "abcdef00-0000-0000-0000-00000000000a"
	otherID = "abcdef00-0000-0000-0000-00000000000b"
)

// follow runs the statement that an error gives after some words.
func follow(t *testing.T, db *pgtest.Schema, err error, after, until string) {
	t.Helper()
	says(t, err, after)
	_, statement, _ := strings.Cut(err.Error(), after)
	if until != "" {
		statement, _, _ = strings.Cut(statement, until)
	}
	db.Run(statement)
}

func TestKeysThatTheTableTakesForOne(t *testing.T) {
	t.Parallel()
	db := pgtest.Database(t)
	db.Run(`CREATE EXTENSION citext;
		CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE DOMAIN email AS citext; CREATE DOMAIN login AS email; CREATE DOMAIN label AS varchar(9) COLLATE caseless`)
	// write opens a writer for each delivery, as a restart would.
	write := func(t *testing.T, txid uint64, rows ...sale) error {
		return open(t, sqlsink.Postgres(db.DB, "sales"), keyed[sale](0)).Write(t.Context(), delivery(txid, rows))
	}
	table := func(definition string) { db.Run("DROP TABLE IF EXISTS sales; CREATE TABLE sales " + definition) }

	for definition, keys := range map[string][3]string{
		"(shop citext PRIMARY KEY, count int)":                                                  {"acme", "Acme", "b"},
		"(shop login PRIMARY KEY, count int)":                                                   {`é"\a`, `é"\A`, "b"},
		"(shop uuid PRIMARY KEY, count int)":                                                    {upperID, lowerID, otherID},
		"(shop uuid UNIQUE NULLS NOT DISTINCT, count int)":                                      {lowerID, "{" + lowerID + "}", otherID},
		"(shop char(4) PRIMARY KEY, count int)":                                                 {"a ", "a", "b"},
		"(shop inet PRIMARY KEY, count int)":                                                    {"0:0::1", "::1/128", "::2"},
		"(shop cidr PRIMARY KEY, count int)":                                                    {"10/8", "10.0.0.0/8", "10/9"},
		"(shop jsonb PRIMARY KEY, count int)":                                                   {`{"n":1.0}`, `{"n": 1.00}`, "null"},
		"(shop text COLLATE caseless PRIMARY KEY, count int)":                                   {"acme", "ACME", "b"},
		"(shop label PRIMARY KEY, count int)":                                                   {"\u00e9", "e\u0301", "b"},
		"(shop text NOT NULL, count int); CREATE UNIQUE INDEX ON sales (shop COLLATE caseless)": {"acme", "ACME", "b"},
		"(shop citext PRIMARY KEY, count int) PARTITION BY LIST (shop); CREATE TABLE rest PARTITION OF sales DEFAULT": {"acme", "ACME", "b"},
		`(shop citext PRIMARY KEY, count int);
			CREATE TRIGGER same BEFORE UPDATE ON sales FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()`: {"acme", "ACME", "b"},
	} {
		t.Run(definition, func(t *testing.T) {
			table(definition)
			first, second, other := keys[0], keys[1], keys[2]
			message := fmt.Sprintf("the key %+q would replace the row of the key %+q", second, first)
			w := open(t, sqlsink.Postgres(db.DB, "sales"), keyed[sale](0))
			refuses(t, w, delivery(1, []sale{sold(first, 1)}, []sale{sold(other, 2), sold(second, 3)}), 2, message)
			ok(t, write(t, 1, sold(first, 1), sold(other, 2)))
			ok(t, write(t, 2, sold(other, 2), sold(first, 4)))
			refuses(t, w, delivery(3, []sale{sold(other, 2), sold(second, 5)}), 1, message)
			has(t, db, "SELECT count FROM sales ORDER BY 1", "2", "4")
		})
	}

	t.Run("a key of several columns, and nothing else", func(t *testing.T) {
		table("(shop citext, count int, UNIQUE NULLS NOT DISTINCT (count, shop))")
		w := open(t, sqlsink.Postgres(db.DB, "sales"), keyed[sale](0, 1))
		rows := []sale{sold("acme", 1), sold("Acme", 2), {nil, 1}, sold("null", 1)}
		ok(t, w.Write(t.Context(), delivery(1, rows)))
		ok(t, w.Write(t.Context(), delivery(2, rows)))
		refuses(t, w, delivery(3, []sale{sold("Acme", 3), sold("Acme", 1)}), 1, `the row of the key "acme"`)
		has(t, db, "TABLE sales ORDER BY 2, 1", "acme,1", "null,1", ",1", "Acme,2")
	})

	t.Run("a row that someone else put there", func(t *testing.T) {
		table("(shop citext PRIMARY KEY, count int); INSERT INTO sales VALUES ('ACME', 0)")
		ok(t, write(t, 1, sold("b", 1)))
		ok(t, write(t, 2, sold("acme", 2)))
		says(t, write(t, 3, sold("ACME", 3)), `the row of the key "acme"`)
		has(t, db, "TABLE sales ORDER BY 1", "ACME,2", "b,1")
	})

	t.Run("rows from before keys were noted", func(t *testing.T) {
		table("(shop uuid PRIMARY KEY, count int)")
		ok(t, write(t, 1, sold(upperID, 1)))
		db.Run("DROP TABLE gale_keys")
		ok(t, write(t, 2, sold(upperID, 2)))
		says(t, write(t, 3, sold(lowerID, 3)), "the row of the key "+strconv.Quote(upperID))

		table("(shop citext PRIMARY KEY, count int)")
		ok(t, write(t, 1, sold("Acme", 1), sold("b", 1)))
		db.Run("DROP TABLE gale_keys")
		ok(t, write(t, 2, sold("b", 2)))
		says(t, write(t, 3, sold("acme", 3)), "update that row's key to the new spelling")
		db.Run("UPDATE sales SET shop = 'acme' WHERE shop = 'Acme'")
		ok(t, write(t, 3, sold("acme", 3)))
		has(t, db, "TABLE sales ORDER BY 1", "acme,3", "b,2")
	})

	t.Run("the ways on", func(t *testing.T) {
		table("(shop uuid PRIMARY KEY, count int)")
		ok(t, write(t, 1, sold(lowerID, 1)))
		follow(t, db, write(t, 2, sold(upperID, 2)), "that spelling, run ", "")
		ok(t, write(t, 2, sold(upperID, 2)))
		says(t, write(t, 3, sold(lowerID, 3)), "make the key plain text with a deterministic collation, and spell that row's key "+strconv.Quote(upperID))
		db.Run("ALTER TABLE sales ALTER shop TYPE text USING upper(shop::text)")
		ok(t, write(t, 3, sold(lowerID, 3)))
		has(t, db, "TABLE sales ORDER BY 2", upperID+",2", lowerID+",3")
	})

	t.Run("a new job", func(t *testing.T) {
		table("(shop uuid PRIMARY KEY, count int)")
		ok(t, write(t, 1, sold(lowerID, 1)))
		db.Run("DELETE FROM gale_markers")
		ok(t, write(t, 1, sold(upperID, 2)))
		has(t, db, "SELECT count(*) FROM gale_keys WHERE digest <> ''", "1")
	})
}

func TestNumericKeyIsNeverRounded(t *testing.T) {
	type priced struct{ Price batch.Decimal }
	db := pgtest.New(t)
	db.Run("CREATE DOMAIN price AS numeric(5, 1); CREATE TABLE t (price price PRIMARY KEY)")
	w := open(t, sqlsink.Postgres(db.DB, "t"), keyed[priced](0))
	ok(t, w.Write(t.Context(), delivery(1, []priced{{decimal("1.5")}, {decimal("1.50")}})))
	refuses(t, w, delivery(2, []priced{{decimal("1.51")}}), 0, "would be rounded")
	for _, spec := range []coordinator.SinkSpec{keyed[struct{ Price float64 }](0), keyed[struct{ Price string }](0)} {
		says(t, lo.T2(sqlsink.Postgres(db.DB, "t").Open(t.Context(), spec)).B, "cannot hold")
	}
}

func TestRoleThatMayNotCreateTheTableOfKeys(t *testing.T) {
	db := pgtest.New(t)
	db.Run("CREATE TABLE sales (shop uuid PRIMARY KEY, count int)")
	open(t, sqlsink.Postgres(db.DB, "sales"), appended[sale]())
	run := func(statements string) { db.Run(strings.ReplaceAll(statements, "@", db.Name)) }
	run("CREATE ROLE @; GRANT USAGE ON SCHEMA @ TO @; GRANT SELECT, INSERT, UPDATE, DELETE ON gale_markers, sales TO @")
	t.Cleanup(func() { run("DROP OWNED BY @; DROP ROLE @") })
	sink := sqlsink.Postgres(db.Connect("role", db.Name), "sales")
	_, err := sink.Open(t.Context(), keyed[sale](0))
	follow(t, db, err, "first run ", ": ")
	_, err = sink.Open(t.Context(), keyed[sale](0))
	says(t, err, "grant this role SELECT, INSERT, UPDATE, DELETE on it")
	run("GRANT SELECT, INSERT, UPDATE, DELETE ON gale_keys TO @")
	ok(t, open(t, sink, keyed[sale](0)).Write(t.Context(), delivery(1, []sale{sold(upperID, 1)})))
	has(t, db, "TABLE sales", lowerID+",1")
}
