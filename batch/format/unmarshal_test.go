package format_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/internal/formattest"
)

type day time.Time

func (d *day) UnmarshalText(text []byte) error {
	t, err := time.Parse("060102", string(text))
	*d = day(t)
	return err
}

// cents reads itself from a number of cents.
type cents batch.Decimal

func (c *cents) UnmarshalJSON(text []byte) error {
	d, err := batch.ParseDecimal(string(text) + "e-2")
	*c = cents(d)
	return err
}

// spelt keeps what it is given, and has both methods.
type spelt string

func (s *spelt) UnmarshalJSON(text []byte) error { *s = spelt(text); return nil }
func (s *spelt) UnmarshalText([]byte) error      { return errors.New("the wrong method") }

func checkType[V any](t *testing.T, cases map[string]string) {
	t.Helper()
	type row struct {
		V V `gale:"v"`
	}
	records := map[string]string{}
	for value, want := range cases {
		if want[0] != '!' && want[0] != '{' {
			want = `{"v":` + want + `}`
		}
		records[`{"v":`+value+`}`] = want
	}
	checkAfter(t, format.JSON[row](), `{"v":null}`, records)
}

func TestJSONCallsUnmarshalMethods(t *testing.T) {
	checkType[formattest.Country](t, map[string]string{
		`"no"`: `"NO"`, `"\u006eo"`: `"NO"`, "null": "null", "12": "!takes only a string", `"\ud800"`: "!surrogate",
		`"nor"`: `!field "v": found the string "nor" at byte 6, but UnmarshalText of formattest.Country failed: "nor" is no country`,
		`"!!"`:  "!UnmarshalText of formattest.Country panicked: a bug",
	})
	checkType[formattest.Status](t, map[string]string{`"PAID"`: "1", `"NEW"`: "0", "20": "2", "1": "!1 is no status", "null": "null"})
	checkType[*formattest.Status](t, map[string]string{`"PAID"`: "1", "null": "null"})
	checkType[formattest.Month](t, map[string]string{`"03/2026"`: `"2026-03-01T00:00:00Z"`, `"01/0001"`: "null", `"01/9999"`: "!1678 to 2261"})
	checkType[day](t, map[string]string{`"260131"`: `"2026-01-31T00:00:00Z"`, `"2026-01-31T00:00:00Z"`: "!failed"})
	checkType[cents](t, map[string]string{"1999": "19.99", "0.00000001": "!cannot hold"})
	checkType[spelt](t, map[string]string{`[1, {"a":2}]`: `"[1, {\"a\":2}]"`, `"a"`: `"\"a\""`, "null": `"null"`, "\"\xff\"": "!UTF-8"})
	checkType[*spelt](t, map[string]string{"null": "null"})
	checkType[netip.Addr](t, map[string]string{`"2001:DB8:0::1"`: `"2001:db8::1"`, `"1.2.3"`: "!failed"})
	checkType[formattest.Size](t, map[string]string{`"3x4"`: `{"v.Width":3,"v.Height":4}`, "null": `{"v.Width":null,"v.Height":null}`})
	checkType[struct{ time.Time }](t, map[string]string{`"2026-01-31T00:00:00Z"`: `{"v.Time":"2026-01-31T00:00:00Z"}`})
}

// legacy reads the whole record, to give a default and to take an old key.
type legacy struct {
	Shop string
	Qty  int
}

func (l *legacy) UnmarshalJSON(text []byte) error {
	read := struct {
		Store, Shop string
		Qty         int
	}{Qty: 1}
	err := json.Unmarshal(text, &read)
	*l = legacy{read.Store + read.Shop, read.Qty}
	return err
}

func TestARecordThatReadsItself(t *testing.T) {
	checkAfter(t, format.JSON[legacy](), `{"shop":"a"}`, map[string]string{
		` {"store":"b"} `: `{"Shop":"b","Qty":1}`,
		`{"qty":"x"}`:     "!UnmarshalJSON of format_test.legacy failed",
	})
	type extended struct {
		legacy
		Note  string
		Inner legacy
	}
	checkOutcomes(t, format.JSON[extended](), map[string]string{
		`{"store":"b","note":"n","inner":{"qty":5}}`: `{"Shop":"b","Qty":1,"Note":"n","Inner.Shop":"","Inner.Qty":5}`,
	})
	type stamped struct {
		time.Time
		Shop string
	}
	checkOutcomes(t, format.JSON[stamped](), map[string]string{`{"time":1769860800,"shop":"a"}`: `{"Time":"2026-01-31T12:00:00Z","Shop":"a"}`})
}

func TestAFunctionSeesWhatEncodingJSONMakes(t *testing.T) {
	type row struct {
		Country formattest.Country
		Status  formattest.Status
		Level   *slog.Level
		Peer    netip.Addr
		Proxy   *netip.Addr
		Host    net.IP
		Extra   json.RawMessage
		Box     struct{ Size formattest.Size }
		Order   legacy
	}
	records := []string{
		`{"country":"no","status":"PAID","level":"WARN","peer":"::1","proxy":"10.0.0.1","host":"10.0.0.2","extra":{"a":[1]},"box":{"size":"3x4"},"order":{"store":"a"}}`,
		`{"country":"Se","status":20,"level":null,"peer":"","host":"::2","extra":null,"box":{"size":"0x0"},"order":{"qty":2}}`,
	}
	want := lo.Map(records, func(record string, _ int) (r row) {
		lo.Must0(json.Unmarshal([]byte(record), &r))
		return r
	})
	check := func(rows *batch.Batch) {
		t.Helper()
		got, errs := make([]row, rows.Len()), make([]error, rows.Len())
		lo.Must(batch.NewReader[row](rows.Schema())).ReadRows(rows, 0, got, errs)
		if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
			t.Error(diff, errs)
		}
	}
	check(decode(t, format.JSON[row](), recordsOf(records...)).Rows)
	check(decode(t, format.JSON[row](), recordsOf(lo.Must(format.JSONRecords(want))...)).Rows)
	writer := lo.Must(batch.NewWriter[row](""))
	for i := range want {
		lo.Must0(writer.Write(&want[i]))
	}
	check(writer.Finish())
}

func TestTextThatItsTypeRefusesIsAnErrorForTheRow(t *testing.T) {
	rows := decode(t, format.Text("peer"), recordsOf("nowhere")).Rows
	err := lo.Must(batch.NewReader[netip.Addr](rows.Schema())).Read(rows, 0, new(netip.Addr))
	if err == nil || !strings.Contains(err.Error(), `column "peer": UnmarshalText of netip.Addr failed`) {
		t.Errorf("got %v", err)
	}
}
