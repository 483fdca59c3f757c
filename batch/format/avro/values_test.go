package avro_test

import (
	"encoding/binary"
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/internal/formattest"
	"github.com/galestream/gale/batch/format/registry"
	"github.com/galestream/gale/batch/format/registry/registrytest"
)

func TestNumericTimesAndTypesThatReadThemselves(t *testing.T) {
	type dated struct {
		V time.Time `gale:",unit=days"`
	}
	text := func(s string) []byte { return sized([]byte(s)...) }
	for _, c := range []struct {
		typ     string
		column  func(*registry.Client) batch.Format
		payload []byte
		want    string
	}{
		{`"long"`, into[time.Time], longs(1769860800123), `"2026-01-31T12:00:00.123Z"`},
		{`"double"`, into[time.Time], binary.LittleEndian.AppendUint64(nil, math.Float64bits(1769860800.123)), `"2026-01-31T12:00:00.123Z"`},
		{`"int"`, into[time.Time], longs(20484), `found the number 20484, which is not seconds`},
		{`"int"`, avro.Format[dated], longs(20484), `"2026-01-31T00:00:00Z"`},
		{`{"type":"long","logicalType":"timestamp-millis"}`, avro.Format[dated], longs(1000), `"1970-01-01T00:00:01Z"`},

		{`"string"`, into[formattest.Country], text("no"), `{"V":"NO"}`},
		{`"string"`, into[formattest.Country], text("!!"), "UnmarshalText of formattest.Country panicked"},
		{`"null"`, into[formattest.Country], nil, `{"V":null}`},
		{`"int"`, into[formattest.Country], longs(1), "type int, want string"},
		{`{"type":"enum","name":"E","symbols":["PAID"]}`, into[formattest.Status], longs(0), `{"V":1}`},
		{`"int"`, into[formattest.Status], longs(20), `{"V":2}`},
		{`"int"`, into[formattest.Status], longs(7), "7 is no status"},
		{`"string"`, into[formattest.Month], text("03/2026"), `{"V":"2026-03-01T00:00:00Z"}`},
		{`{"type":"int","logicalType":"date"}`, into[formattest.Month], longs(1), `{"V":"1970-01-02T00:00:00Z"}`},
		{`"string"`, into[formattest.Size], text("3x4"), `{"V.Width":3,"V.Height":4}`},
		{`"int"`, into[formattest.Size], longs(3), "want a string for the UnmarshalText"},
		{`"string"`, into[netip.Addr], text("0::1"), `{"V":"::1"}`},
	} {
		server := registrytest.Start(t, registrytest.Schema{ID: 1, Text: holding(c.typ)})
		formattest.Expect(t, c.column(server.Client), registrytest.Frame(1, c.payload...), c.want)
	}
}

func TestShortNamesMatchOnlyExactly(t *testing.T) {
	type trade struct {
		Quantity *int `json:"q"`
		Price    *int `json:"px"`
		ID       int
	}
	const schema = `{"type":"record","name":"R","fields":[{"name":"Q","type":"int"},{"name":"price","aliases":["PX"],"type":"int"},{"name":"id","type":"int"}]}`
	f := avro.Format[trade](registrytest.Start(t, registrytest.Schema{ID: 1, Text: schema}).Client)
	record := registrytest.Frame(1, longs(700, 5, 1)...)
	formattest.Expect(t, f, record, `{"q":null,"px":null,"ID":1}`)
	formattest.Expect(t, f.(batch.Revised).AsOf(1), record, `{"q":700,"px":5,"ID":1}`)
}
