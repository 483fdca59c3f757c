package sqlsink_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/test/pgtest"
	"github.com/galestream/gale/trident/sqlsink"
)

func decimal(s string) batch.Decimal { return lo.Must(batch.ParseDecimal(s)) }

func TestEveryType(t *testing.T) {
	type all struct {
		Bool    *bool
		Int     *int64
		Uint    *uint64
		Float   *float64
		Decimal *batch.Decimal `gale:"Decimal,scale=4"`
		String  *string
		Bytes   *[]byte
		Time    *time.Time
	}
	rows := []all{
		{},
		{new(true), new(int64(math.MinInt64)), new(uint64(math.MaxUint64)), new(math.MaxFloat64), new(decimal("-9999999999999999999999999999999999.9999")),
			new("é😀"), new([]byte{0, 255, '\\'}), new(time.Date(2261, 12, 31, 23, 59, 59, 999_999_999, time.UTC))},
		{new(false), new(int64(math.MaxInt64)), new(uint64(0)), new(5e-324), new(decimal("0.0001")),
			new(""), new([]byte{}), new(time.Date(1678, 1, 1, 0, 0, 0, 1_999, time.UTC))},
		{Float: new(math.NaN())}, {Float: new(math.Inf(1))}, {Float: new(math.Inf(-1))}, {Float: new(math.Copysign(0, -1))},
	}
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		db := pgtest.New(t)
		pool := db.Connect("default_query_exec_mode", mode, "TimeZone", "Asia/Tokyo", "DateStyle", "SQL,DMY")
		ok(t, open(t, sqlsink.Postgres(pool, "t"), appended[all]()).Write(t.Context(), delivery(1, rows)))
		has(t, db, `SELECT bool, int, uint, float, decimal, string, encode(bytes, 'hex'), time AT TIME ZONE 'UTC' FROM t`,
			",,,,,,,",
			`t,-9223372036854775808,18446744073709551615,1.7976931348623157e+308,-9999999999999999999999999999999999.9999,é😀,00ff5c,"2261-12-31 23:59:59.999999"`,
			`f,9223372036854775807,0,5e-324,0.0001,"","","1678-01-01 00:00:00.000001"`,
			",,,NaN,,,,", ",,,Infinity,,,,", ",,,-Infinity,,,,", ",,,-0,,,,")
	}
}

func TestNamesAndValuesStayText(t *testing.T) {
	db := pgtest.New(t)
	texts := []string{"NULL", `"`, `\`, `\"`, "'); DROP TABLE t; --", "{a,b}", " x ", "$1", "a\nb"}
	d := delivery(1, lo.Map(texts, func(s string, i int) sale { return sold(s, int64(i)) }))
	spec := keyed[sale](0)
	spec.Job, spec.Schema = "it's", batch.Schema{{Name: `a"; $1 %s`, Type: batch.String}, {Name: "select", Type: batch.Int}}
	ok(t, open(t, sqlsink.Postgres(db.DB, strings.ToUpper(db.Name)+`."T.""; --"`), spec).Write(t.Context(), d))
	for i, want := range texts {
		var got string
		ok(t, db.QueryRow(`SELECT "a""; $1 %s" FROM "T.""; --" WHERE "select" = $1`, i).Scan(&got))
		equal(t, got, want)
	}
}

func TestUpserts(t *testing.T) {
	for name, c := range map[string]struct {
		spec coordinator.SinkSpec
		want []string
	}{
		"by a key":   {keyed[sale](0), []string{`"",6`, "a,3", "b,7", ",8"}},
		"by no key":  {keyed[sale](), []string{",8"}},
		"by all":     {keyed[sale](1, 0), []string{`"",6`, "a,1", "a,3", "b,7", ",2", ",8"}},
		"not at all": {appended[sale](), []string{`"",6`, "a,1", "a,1", "a,3", "b,7", "b,7", ",2", ",8"}},
	} {
		t.Run(name, func(t *testing.T) {
			db := pgtest.New(t)
			sink := sqlsink.Postgres(db.DB, "excluded")
			ok(t, open(t, sink, c.spec).Write(t.Context(), delivery(1, []sale{sold("a", 1), {nil, 2}}, nil, []sale{sold("a", 1), sold("a", 3), sold("b", 7)})))
			w := open(t, sink, c.spec)
			ok(t, w.Write(t.Context(), delivery(2, []sale{sold("", 6), sold("b", 7), {nil, 8}})))
			ok(t, w.Write(t.Context(), delivery[sale](3, nil)))
			has(t, db, "SELECT * FROM excluded ORDER BY 1, 2", c.want...)
			markerIs(t, w, 3)
		})
	}
}

func refuses(t *testing.T, w coordinator.Writer, d coordinator.Delivery, index int, message string) {
	t.Helper()
	err := w.Write(t.Context(), d)
	says(t, err, message)
	refused, found := errors.AsType[*coordinator.RefusedRow](err)
	equal(t, found, true)
	equal(t, refused.Index, index)
	markerIs(t, w, d.From.Txid)
}

func TestRefusedRows(t *testing.T) {
	for message, c := range map[string]struct {
		columns, trigger string
		bad              sale
	}{
		"check constraint":        {columns: "shop text PRIMARY KEY, count int CHECK (count >= 0)", bad: sold("x", -1)},
		"not-null constraint":     {columns: "shop text PRIMARY KEY, count int", bad: sale{}},
		"0x00":                    {columns: "shop text PRIMARY KEY, count int", bad: sold("a\x00b", 1)},
		"out of range":            {columns: "shop text PRIMARY KEY, count int", bad: sold("x", 1<<40)},
		"numeric field overflow":  {columns: "shop text PRIMARY KEY, count numeric(7, 2)", bad: sold("x", 100_000)},
		"index row":               {columns: "shop text PRIMARY KEY, count int", bad: sold(strings.Join(lo.Times(400, func(int) string { return rand.Text() }), ""), 1)},
		"too long for type":       {columns: "shop short PRIMARY KEY, count int", bad: sold("123456789", 1)},
		"unique constraint":       {columns: "shop text PRIMARY KEY, count int UNIQUE INITIALLY DEFERRED", bad: sold("x", 5)},
		"that shop is closed now": {columns: "shop text PRIMARY KEY, count int", bad: sold("x", -1), trigger: "IF NEW.count < 0 THEN RAISE 'that shop is closed now'; END IF"},
	} {
		t.Run(message, func(t *testing.T) {
			db := pgtest.New(t)
			db.Run("CREATE DOMAIN short AS varchar(8); CREATE TABLE sales (" + c.columns + ")")
			if c.trigger != "" {
				onInsert(db, c.trigger)
			}
			rows := lo.Times(10_500, func(i int) sale { return sold(fmt.Sprint(i), int64(i)) })
			rows[1], rows[10_321] = rows[0], c.bad
			w := open(t, sqlsink.Postgres(db.DB, "sales"), keyed[sale](0))
			refuses(t, w, delivery(1, rows[:700], nil, rows[700:]), 10_321, message)
			has(t, db, "TABLE sales")
		})
	}
}

func TestNothingExactIsRounded(t *testing.T) {
	type row struct {
		Key, Seen, Nanos time.Time
		Amount           batch.Decimal
	}
	db := pgtest.New(t)
	db.Run("CREATE TABLE t (key timestamp(3) PRIMARY KEY, seen timestamp(0), nanos bigint, amount numeric(12, 2))")
	w := open(t, sqlsink.Postgres(db.Connect("TimeZone", "Asia/Tokyo"), "t"), keyed[row](0))
	fine := time.Unix(86_399, 999_999_999)
	good := row{time.UnixMilli(1), fine, fine, decimal("19.9")}
	refuses(t, w, delivery(1, []row{good, {Key: time.UnixMilli(2), Amount: decimal("0.125")}}), 1, "0.125 would be rounded")
	refuses(t, w, delivery(1, []row{good, {Key: time.UnixMicro(1001)}}), 1, "is finer than 1ms")
	ok(t, w.Write(t.Context(), delivery(1, []row{good})))
	has(t, db, "TABLE t", `"1970-01-01 00:00:00.001","1970-01-01 23:59:59",86399999999999,19.90`)
}

func TestTrailingSpacesAreNotCutOff(t *testing.T) {
	db := pgtest.New(t)
	db.Run("CREATE TABLE sales (shop varchar(2) PRIMARY KEY, count int)")
	w := open(t, sqlsink.Postgres(db.DB, "sales"), keyed[sale](0))
	ok(t, w.Write(t.Context(), delivery(1, []sale{sold("éé", 1)})))
	refuses(t, w, delivery(2, []sale{sold("éé ", 2)}), 0, "too long")
	has(t, db, "TABLE sales", "éé,1")
}

func TestLargestDelivery(t *testing.T) {
	db := pgtest.New(t)
	rows := lo.Times(65_536, func(i int) sale { return sold(strings.Repeat("x", lo.Ternary(i == 9, 16<<20, 800)), int64(i)) })
	ok(t, open(t, sqlsink.Postgres(db.DB, "sales"), appended[sale]()).Write(t.Context(), delivery(1, lo.Chunk(rows, 5000)...)))
	has(t, db, "SELECT count(*), sum(count), sum(length(shop)) FROM sales", fmt.Sprintf("65536,%d,%d", 65_535*65_536/2, 65_535*800+16<<20))
}

// BenchmarkWrite compares the sink with a prepared statement for each row, in one transaction.
func BenchmarkWrite(b *testing.B) {
	rows := lo.Times(20_000, func(i int) sale { return sold(fmt.Sprint("shop ", i), int64(i)) })
	report := func(b *testing.B) { b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s") }
	for name, spec := range map[string]coordinator.SinkSpec{"append": appended[sale](), "upsert": keyed[sale](0)} {
		b.Run(name, func(b *testing.B) {
			w, d := open(b, sqlsink.Postgres(pgtest.New(b).DB, "sales"), spec), delivery(1, rows)
			for b.Loop() {
				ok(b, w.Write(b.Context(), d))
				d.From, d.To = d.To, at(d.To.Txid+1)
			}
			report(b)
		})
	}
	b.Run("upsert by uuid", func(b *testing.B) {
		db := pgtest.New(b)
		db.Run("CREATE TABLE sales (shop uuid PRIMARY KEY, count bigint)")
		w := open(b, sqlsink.Postgres(db.DB, "sales"), keyed[sale](0))
		d := delivery(1, lo.Times(len(rows), func(i int) sale { return sold(fmt.Sprintf("%032x", i), int64(i)) }))
		for b.Loop() {
			ok(b, w.Write(b.Context(), d))
			d.From, d.To = d.To, at(d.To.Txid+1)
		}
		report(b)
	})
	b.Run("append row by row", func(b *testing.B) {
		db := pgtest.New(b)
		db.Run("CREATE TABLE sales (shop text, count bigint)")
		for b.Loop() {
			tx := lo.Must(db.Begin())
			for _, row := range rows {
				lo.Must(tx.Exec("INSERT INTO sales VALUES ($1, $2)", row.Shop, row.Count))
			}
			ok(b, tx.Commit())
		}
		report(b)
	})
}
