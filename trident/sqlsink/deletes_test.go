package sqlsink_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/pgtest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/sqlsink"
	"github.com/galestream/gale/trident/tridenttest"
)

type change struct {
	Shop    *string
	Till    *int64
	Count   int64
	Deleted bool `gale:"_deleted"`
}

func put(shop string, count int64) change { return change{Shop: &shop, Count: count} }

func gone(shop string) change { return change{Shop: &shop, Deleted: true} }

func changesBy(keys ...int) coordinator.SinkSpec {
	spec := keyed[change](keys...)
	spec.Deletes = true
	return spec
}

func TestDeletesOfKeysWithNulls(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	w := open(t, sqlsink.Postgres(db.DB, "sales"), changesBy(0, 1))
	a, b, one := new("a"), new("b"), new(int64(1))
	rows := []change{{a, one, 1, false}, {a, nil, 2, false}, {nil, one, 3, false}, {nil, nil, 4, false}, {b, nil, 5, false}, {b, one, 6, false}}
	ok(t, w.Write(t.Context(), delivery(1, rows)))
	ok(t, w.Write(t.Context(), delivery(2, []change{{a, nil, 2, true}, {nil, one, 3, true}, {b, one, 6, true}})))
	has(t, db, "SELECT * FROM sales ORDER BY count", "a,1,1", ",,4", "b,,5")
	ok(t, w.Write(t.Context(), delivery(3, []change{{nil, nil, 4, true}})))
	has(t, db, "SELECT * FROM sales ORDER BY count", "a,1,1", "b,,5")
}

func TestAKeysLastChangeInADeliveryHolds(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	w := open(t, sqlsink.Postgres(db.DB, "sales"), changesBy(0))
	ok(t, w.Write(t.Context(), delivery(1, []change{put("back", 1), put("away", 2)})))
	ok(t, w.Write(t.Context(), delivery(2,
		[]change{gone("back"), put("away", 3), put("brief", 4)},
		[]change{put("back", 5), gone("away"), gone("brief"), gone("unknown")})))
	has(t, db, "SELECT shop, count FROM sales", "back,5")
}

func TestDeleteFromATableOfOneRow(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	w := open(t, sqlsink.Postgres(db.DB, "sales"), changesBy())
	ok(t, w.Write(t.Context(), delivery(1, []change{put("a", 1)})))
	has(t, db, "SELECT count FROM sales", "1")
	ok(t, w.Write(t.Context(), delivery(2, []change{gone("a")})))
	has(t, db, "SELECT count FROM sales")
}

func TestDeletesOfKeysWithSeveralSpellings(t *testing.T) {
	t.Parallel()
	const lower = "abcdef00-0000-4000-8000-000000000001"
	upper := strings.ToUpper(lower)
	for _, keyType := range []string{"uuid", "citext"} {
		t.Run(keyType, func(t *testing.T) {
			db := pgtest.Database(t)
			db.Run("CREATE EXTENSION citext; CREATE TABLE sales (shop " + keyType + ", till int8, count int8, UNIQUE NULLS NOT DISTINCT (shop, till))")
			w := open(t, sqlsink.Postgres(db.DB, "sales"), changesBy(0, 1))
			ok(t, w.Write(t.Context(), delivery(1, []change{put(upper, 1)})))

			// Another spelling comes and goes, and does not take the first one's row with it.
			ok(t, w.Write(t.Context(), delivery(2, []change{put(lower, 2)}, []change{gone(lower)})))
			has(t, db, "SELECT count FROM sales", "1")

			ok(t, w.Write(t.Context(), delivery(3, []change{put(lower, 3), gone(upper)})))
			has(t, db, "SELECT shop, count FROM sales", lower+",3")
			says(t, w.Write(t.Context(), delivery(4, []change{put(upper, 4)})), "would replace the row of the key")

			ok(t, w.Write(t.Context(), delivery(4, []change{gone(upper), gone(lower)})))
			has(t, db, "SELECT count FROM sales")
			has(t, db, "SELECT spelling FROM gale_keys WHERE digest <> ''")
		})
	}
}

func TestDeletesNeedTheirPrivilege(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	open(t, sqlsink.Postgres(db.DB, "sales"), changesBy(0))
	run := func(statements string) { db.Run(strings.ReplaceAll(statements, "$name", db.Name)) }
	run("CREATE ROLE $name; GRANT USAGE ON SCHEMA $name TO $name; GRANT ALL ON gale_markers TO $name; GRANT SELECT, INSERT, UPDATE ON sales TO $name")
	t.Cleanup(func() { run("DROP OWNED BY $name; DROP ROLE $name") })
	sink := sqlsink.Postgres(db.Connect("role", db.Name), "sales")
	_, err := sink.Open(t.Context(), changesBy(0))
	says(t, err, "grant this role SELECT and DELETE")

	run("GRANT DELETE ON sales TO $name")
	ok(t, open(t, sink, changesBy(0)).Write(t.Context(), delivery(1, []change{put("a", 1), gone("b")})))
}

func TestDeleteThatTheServerRefusesIsNamed(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	db.Run("CREATE TABLE sales (shop text PRIMARY KEY, till int8, count int8); CREATE TABLE notes (shop text REFERENCES sales)")
	w := open(t, sqlsink.Postgres(db.DB, "sales"), changesBy(0))
	ok(t, w.Write(t.Context(), delivery(1, []change{put("a", 1), put("b", 2)})))
	db.Run("INSERT INTO notes VALUES ('b')")
	err := w.Write(t.Context(), delivery(2, []change{put("c", 3), gone("a"), gone("b")}))
	refused, named := errors.AsType[*coordinator.RefusedRow](err)
	if !named || refused.Index != 2 {
		t.Fatalf("got %v, want the third row refused", err)
	}
	has(t, db, "SELECT shop FROM sales ORDER BY shop", "a", "b")
}

func TestTableOfARankingShrinksWithIt(t *testing.T) {
	t.Parallel()
	type order struct {
		ID, Amount int64
		Shop       string
	}
	db, h, topology := pgtest.New(t), tridenttest.New(t), trident.New("best")
	orders := tridenttest.NewInput[order](h, 1)
	best := topology.Table("orders", orders.Source(), format.JSON[order](), "id").Changes().
		GroupBy("shop").PersistentAggregate("revenue", ops.Sum("amount")).TopN("best", 2, "sum")
	best.NewValues().To("values", sqlsink.Postgres(db.DB, "new_values"))
	best.Changes().To("changes", sqlsink.Postgres(db.DB, "changes"))
	h.Start(topology)
	both := func(want ...string) {
		t.Helper()
		has(t, db, "SELECT rank, shop, sum FROM new_values ORDER BY rank", want...)
		has(t, db, "SELECT rank, shop, sum FROM changes ORDER BY rank", want...)
	}

	orders.Feed(order{1, 10, "north"}, order{2, 20, "south"})
	both("1,south,20", "2,north,10")
	orders.Remove(order{ID: 2})
	both("1,north,10")
	h.Crash()
	orders.Remove(order{ID: 1})
	both()
}
