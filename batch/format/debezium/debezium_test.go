package debezium_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/debezium"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/testenv"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestMain(m *testing.M) {
	testenv.Prepare()
	m.Run()
}

// event returns one without its schema, as the connector writes it.
func event(op, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"connector":"postgresql","table":"orders","lsn":26589880},"transaction":null,"op":%q,"ts_ms":1799076867334}`,
		before, after, op)
}

func insert(row string) string { return event("c", "null", row) }
func update(row string) string { return event("u", "null", row) }
func remove(key string) string { return event("d", key, "null") }

// withSchema wraps an event whose rows have an id and a column v of a type.
func withSchema(typ, payload string) string {
	row := `"type":"struct","optional":true,"fields":[{"type":"int32","field":"id"},{` + typ + `,"optional":true,"field":"v"}]`
	return `{"schema":{"type":"struct","fields":[{` + row + `,"field":"before"},{` + row + `,"field":"after"},{"type":"string","field":"op"}]},"payload":` + payload + `}`
}

// followed is a table of events.
type followed struct {
	*tridenttest.Input[string]
	t     *testing.T
	h     *tridenttest.Harness
	table *trident.Table
}

func follow(t *testing.T, events batch.Format) *followed {
	t.Helper()
	h, topology := tridenttest.New(t), trident.New("shop")
	h.Config.Logger = slog.New(slog.DiscardHandler)
	h.Config.SkipTrial = true
	f := &followed{Input: tridenttest.NewInput[string](h, 1), t: t, h: h}
	f.table = topology.Table("orders", f.Source(), events, "id")
	h.Start(topology)
	return f
}

// has takes the rows as JSON.
func (f *followed) has(want ...string) {
	f.t.Helper()
	var got []string
	lo.Must(f.table.Scan(f.t.Context(), func(rows *batch.Batch) error {
		for row := range rows.Len() {
			got = append(got, string(lo.Must(format.JSONEncoder().AppendRow(nil, rows, row))))
		}
		return nil
	}))
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("-want +got:\n%s\ndead letters: %q", diff, f.causes())
	}
}

func (f *followed) causes() []string {
	return lo.Map(f.h.DeadLetters(), func(l trident.DeadLetter, _ int) string { return l.Cause })
}

// refused takes a part of each dead letter's cause, in any order.
func (f *followed) refused(want ...string) {
	f.t.Helper()
	got := f.causes()
	if len(got) != len(want) || !lo.EveryBy(want, func(part string) bool { return strings.Contains(strings.Join(got, "\n"), part) }) {
		f.t.Errorf("the dead letters are %q, want %q", got, want)
	}
}

type order struct {
	ID     int64  `json:"id"`
	Shop   string `json:"shop"`
	Amount int64  `json:"amount"`
}

func TestUpdatesAndDeletesReviseTotals(t *testing.T) {
	type total struct {
		Shop       string
		Count, Sum int64
	}
	events := []string{
		event("r", "null", `{"id":1,"shop":"north","amount":10}`),
		insert(`{"id":2,"shop":"north","amount":20}`),
		update(`{"id":1,"shop":"north","amount":15}`),
		remove(`{"id":2,"shop":"","amount":0}`),
	}
	for _, size := range []int{1, 3, 8} {
		h, topology := tridenttest.New(t), trident.New("shop")
		in := tridenttest.NewInput[string](h, 1)
		totals := topology.Table("orders", in.Source(), debezium.JSON[order](), "id").
			Changes().GroupBy("shop").PersistentAggregate("totals", ops.Count(), ops.Sum("amount"))
		h.Start(topology)
		// The connector repeats events after a crash.
		for _, some := range lo.Chunk(slices.Concat(events, events), size) {
			in.Feed(some...)
		}
		if diff := cmp.Diff([]total{{"north", 1, 15}}, tridenttest.Rows[total](h, totals)); diff != "" {
			t.Errorf("in batches of %d: -want +got:\n%s", size, diff)
		}
	}
}

func TestChangedKeys(t *testing.T) {
	f := follow(t, debezium.JSON[order]())
	f.Feed(insert(`{"id":1,"shop":"a","amount":1}`), insert(`{"id":2,"shop":"b","amount":2}`), insert(`{"id":3,"shop":"c","amount":3}`))
	f.FeedRecords(
		tridenttest.Record{Key: []byte(`{"id":1}`), Value: []byte(remove(`{"id":1}`))},
		tridenttest.Record{Key: []byte(`{"id":1}`)},
		tridenttest.Record{Key: []byte(`{"id":11}`), Value: []byte(insert(`{"id":11,"shop":"a","amount":1}`))},
		tridenttest.Record{Value: []byte(event("u", `{"id":2}`, `{"id":12,"shop":"b","amount":2}`))},
		// Compaction has left only this of a delete.
		tridenttest.Record{Key: []byte(`{"schema":{"type":"struct","fields":[{"type":"int32","field":"id"}]},"payload":{"id":3}}`)},
	)
	f.has(`{"id":11,"shop":"a","amount":1}`, `{"id":12,"shop":"b","amount":2}`)
	f.refused()
}

func TestBadEventsLeaveTheTableAsItWas(t *testing.T) {
	const row = `{"id":1,"shop":"a","amount":1}`
	for bad, cause := range map[string]string{
		update(`{"shop":"b","amount":2}`):                   "key",
		update(`{"id":null,"shop":"b"}`):                    "key",
		event("u", row, "null"):                             "key",
		remove("null"):                                      "key",
		event("x", row, `{"id":1,"amount":2}`):              `operation "x" is unknown`,
		`{"id":1,"shop":"b","amount":2}`:                    "no change event",
		update(`{"id":1,"amount":"many"}`):                  `"after.amount"`,
		event("u", `{"id":1}`, `{"id":2,"amount":"a lot"}`): `"after.amount"`,
		`{"op":"d","before":{"id":1}`:                       "invalid JSON",
	} {
		t.Run(cause, func(t *testing.T) {
			f := follow(t, debezium.JSON[order]())
			f.Feed(insert(row), bad, "null", `{"schema":null,"payload":null}`)
			f.has(row)
			f.refused(cause)
		})
	}
}

func TestPlaceholdersKeepTheStoredValues(t *testing.T) {
	type large struct {
		ID    int64           `json:"id"`
		N     int64           `json:"n"`
		Text  *string         `json:"text"`
		Blob  []byte          `json:"blob"`
		Tags  []string        `json:"tags"`
		Ints  []int32         `json:"ints"`
		Sizes []float64       `json:"sizes"`
		Days  []time.Time     `json:"days" gale:",unit=days"`
		Raw   json.RawMessage `json:"raw"`
	}
	const bytes = `[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]`
	const unchanged = `"text":"__debezium_unavailable_value","blob":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==","tags":["__debezium_unavailable_value"],` +
		`"ints":` + bytes + `,"sizes":` + bytes + `,"days":` + bytes + `,"raw":` + bytes + `}`
	const values = `"text":"long","blob":"AP8=","tags":["a"],"ints":[1,2],"sizes":[3],"days":["2020-01-01T00:00:00Z"],"raw":[4]}`
	f := follow(t, debezium.JSON[large]())
	f.Feed(insert(`{"id":1,"n":1,`+values), update(`{"id":1,"n":2,`+unchanged))
	f.Feed(update(`{"id":1,"n":3,`+unchanged), insert(`{"id":2,"n":1,`+unchanged))
	f.has(`{"id":1,"n":3,` + values)
	f.refused("REPLICA IDENTITY FULL")
}

type holding[T any] struct {
	ID int64 `json:"id"`
	V  *T    `json:"v"`
}

type cents struct {
	ID int64          `json:"id"`
	V  *batch.Decimal `json:"v" gale:",scale=2"`
}

const (
	decimalType  = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	variableType = `"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`
)

func TestValues(t *testing.T) {
	type day struct {
		ID int64     `json:"id"`
		V  time.Time `json:"v" gale:",unit=days"`
	}
	type price struct {
		Net batch.Decimal `json:"net" gale:",scale=2"`
	}
	decimals, times := debezium.JSON[holding[batch.Decimal]](), debezium.JSON[holding[time.Time]]()
	for _, c := range []struct {
		name              string
		format            batch.Format
		typ, value        string
		want, wantRefusal string
	}{
		{name: "scale from the tag", format: debezium.JSON[cents](), value: `"vRLtxPQn38Xs"`, want: "-12345678901234567890.12"},
		{name: "scale from a member's tag", format: debezium.JSON[holding[price]](), value: `{"net":"B88="}`, want: `{"net":19.99}`},
		{name: "scale from the schema", format: decimals, typ: decimalType, value: `"1500"`, want: "-26467.32"},
		{name: "no scale", format: decimals, value: `"B88="`, wantRefusal: "nothing gives its scale"},
		{name: "no scale for a float", format: debezium.JSON[holding[float64]](), value: `"B88="`, wantRefusal: "nothing gives its scale"},
		{name: "its own scale", format: decimals, value: `{"scale":1,"value":"8Q=="}`, want: "-1.5"},
		{name: "its own scale and a schema", format: decimals, typ: variableType, value: `{"scale":1,"value":"8Q=="}`, want: "-1.5"},
		{name: "text", format: debezium.JSON[cents](), value: `"15.00"`, want: "15"},
		{name: "digits or base64", format: debezium.JSON[cents](), value: `"1500"`, wantRefusal: "could be digits"},
		{name: "digits by the schema", format: debezium.JSON[cents](), typ: `"type":"string"`, value: `"1500"`, want: "1500"},
		{name: "digits by the option", format: debezium.JSON[cents](debezium.DecimalsAsText()), value: `"1500"`, want: "1500"},
		{name: "base64 by the option", format: debezium.JSON[cents](debezium.DecimalsInBase64()), value: `"1500"`, want: "-26467.32"},
		{name: "NaN as text", format: decimals, value: `"NAN"`, wantRefusal: `"NAN"`},
		{name: "infinite float", format: debezium.JSON[holding[float64]](), value: `"Infinity"`, want: `"Infinity"`},
		{name: "date with a unit", format: debezium.JSON[day](), value: "-165", want: `"1969-07-20T00:00:00Z"`},
		{name: "date with a schema", format: times, typ: `"type":"int32","name":"io.debezium.time.Date"`, value: "-165", want: `"1969-07-20T00:00:00Z"`},
		{name: "date", format: times, value: "20514", wantRefusal: "unit=days"},
		{name: "infinite date", format: times, value: "2146033979", wantRefusal: "unit=days"},
		{name: "timestamp", format: times, value: "1772442900000001", want: `"2026-03-02T09:15:00.000001Z"`},
		{name: "old timestamp", format: times, value: "478760767123456", wantRefusal: "give its unit"},
		{name: "an hour after 1970 began", format: times, value: "3600000000", wantRefusal: "give the unit"},
		{name: "seconds in a bigint", format: times, typ: `"type":"int64"`, value: "1772442900", want: `"2026-03-02T09:15:00Z"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			text := insert(`{"id":1,"v":` + c.value + `}`)
			if c.typ != "" {
				text = withSchema(c.typ, text)
			}
			f := follow(t, c.format)
			// All but the first have a shape that the decoder knows.
			f.Feed(insert(`{"id":1,"v":null}`), text, text)
			if c.wantRefusal != "" {
				f.has(`{"id":1,"v":null}`)
				f.refused(c.wantRefusal, c.wantRefusal)
				return
			}
			f.has(`{"id":1,"v":` + c.want + `}`)
		})
	}
}

// sumOf runs a job on a file of events, and returns the sum of their column v.
func sumOf(t *testing.T, events batch.Format, lines ...string) (string, error) {
	path := filepath.Join(t.TempDir(), "events.jsonl")
	lo.Must0(os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	topology := trident.New("shop")
	total := topology.Table("orders", file.Lines(path), events, "id").Changes().PersistentAggregate("total", ops.Sum("v"))
	job, err := topology.Run(t.Context(), trident.Config{Temporary: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return "", err
	}
	defer job.Close()
	row, _, err := trident.Get[struct{ Sum batch.Decimal }](t.Context(), total)
	return row.Sum.Trim().String(), err
}

func TestWholeJobs(t *testing.T) {
	amounts := []string{insert(`{"id":1,"v":"B88="}`), insert(`{"id":2,"v":"AfQ="}`), insert(`{"id":3,"v":"LxI="}`), remove(`{"id":4}`)}
	wrapped := lo.Map(amounts, func(e string, _ int) string { return withSchema(decimalType, e) })
	truncated := append(slices.Clone(amounts), event("t", "null", "null"))
	type required struct{ ID, V int64 }
	for _, c := range []struct {
		format batch.Format
		lines  []string
		want   string
	}{
		{debezium.JSON[cents](), amounts, "145.49"},
		{debezium.JSON[holding[batch.Decimal]](), wrapped, "145.49"},
		{debezium.JSON[holding[batch.Decimal]](), amounts, "nothing gives its scale"},
		{debezium.JSON[cents](), []string{"[", strings.Join(amounts, ",\n"), "]"}, "145.49"},
		{debezium.JSON[cents](), []string{"[" + insert(`{"id":1,"v":"AQ=="}`) + "," + strings.Join(amounts, ",") + "]", amounts[1]}, "145.49"},
		{debezium.JSON[cents](), truncated, "events.jsonl:5 says that the database's table was truncated"},
		{debezium.JSON[cents](debezium.SkipTruncates()), truncated, "145.49"},
		{debezium.JSON[required](), []string{insert(`{"id":1,"w":1}`), remove(`{"id":2}`)}, `no record has the field "V"`},
	} {
		sum, err := sumOf(t, c.format, c.lines...)
		if sum != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("got %q and %v, want %q", sum, err, c.want)
		}
	}
}

func TestKeyThatIsNotThePrimaryKeyIsRefused(t *testing.T) {
	events := debezium.JSON[order]().(interface {
		ForKey(columns []int) (values, keys batch.Format)
	})
	byShop, _ := events.ForKey([]int{1})
	key, value := `{"id":1}`, remove(`{"id":1,"shop":"","amount":0}`)
	_, err := byShop.NewDecoder([]int{0, 1, 2, 3}).Decode(&batch.Records{Data: []byte(key + value), Items: []batch.Record{
		{Key: batch.Span{Len: int32(len(key))}, Value: batch.Span{Start: int32(len(key)), Len: int32(len(value))}},
	}})
	if err == nil || !strings.Contains(err.Error(), "has no shop") {
		t.Errorf("got %v, want an error that names the column", err)
	}
}
